"""The frame that every screen has."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.screen import Screen

from workbench.tui.widgets.footer import Footer
from workbench.tui.widgets.header import Header

if TYPE_CHECKING:
    from workbench.tui.app import WorkbenchApp


class Page(Screen[None]):
    app: "WorkbenchApp"
    AUTO_FOCUS = "Rows, LogView, Pane"

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def reload(self) -> None:
        """Called whenever the screen comes into view, and when the recipe or the theme changes under it."""

    def runs_changed(self) -> None:
        """Called when a run starts or ends."""

    def compose(self) -> ComposeResult:
        yield Header()
        yield from self.body()
        yield Footer()

    def on_screen_resume(self) -> None:
        self.reload()
