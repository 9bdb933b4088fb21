"""`workbench view`: one log, full screen."""

from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import Static

from workbench.base.settings import Home
from workbench.tui.base import BaseApp
from workbench.tui.state import load_state
from workbench.tui.widgets.footer import Footer
from workbench.tui.widgets.log_panel import LogPanel


class ViewerApp(BaseApp):
    AUTO_FOCUS = "LogView, Pane, Input"

    def __init__(self, home: Home, path: Path) -> None:
        super().__init__(home, load_state(home))
        self._log_path = path

    def compose(self) -> ComposeResult:
        yield Static(self.paint((f" {self._log_path}", "heading")), classes="title")
        yield LogPanel(self._log_path, follow=False)
        yield Footer()
