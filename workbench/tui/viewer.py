"""`workbench view`: one log, full screen."""

from pathlib import Path

from textual.app import ComposeResult

from workbench.base.settings import Home
from workbench.tui.base import BaseApp
from workbench.tui.state import load_state
from workbench.tui.widgets.footer import Footer
from workbench.tui.widgets.log_panel import LogPanel
from workbench.tui.widgets.log_view import LogView


class ViewerApp(BaseApp):
    AUTO_FOCUS = "LogView, Pane, Input"

    def __init__(self, home: Home, path: Path) -> None:
        super().__init__(home, load_state(home))
        self._log_path = path

    def compose(self) -> ComposeResult:
        yield LogPanel(str(self._log_path), LogView(self._log_path, follow=False))
        yield Footer()
