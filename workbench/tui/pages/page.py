"""The frame that every screen has."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.screen import Screen

from workbench.features.tour.screens.panel import TourPanel
from workbench.tui.widgets.footer import Footer
from workbench.tui.widgets.header import Header

if TYPE_CHECKING:
    from workbench.tui.app import WorkbenchApp


class Page(Screen[None]):
    app: "WorkbenchApp"
    AUTO_FOCUS = "Rows, LogView, Pane"

    @property
    def place(self) -> str:
        """Its name in a walkthrough."""
        return type(self).__name__.removesuffix("Screen").lower()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def reload(self) -> None:
        """Called whenever the screen comes into view, and when the recipe or the theme changes under it."""

    def runs_changed(self) -> None:
        """Called when a run starts or ends."""

    def idle_actions(self) -> set[str]:
        """Those that the footer leaves out just now. Their keys still answer, with the reason."""
        return set()

    def start(self) -> None:
        """What r does here."""
        self.app.start(self.app.plan)

    def compose(self) -> ComposeResult:
        yield Header()
        yield from self.body()
        yield TourPanel()
        yield Footer()

    def on_screen_resume(self) -> None:
        self.query_one(TourPanel).show_step()
        self.reload()
