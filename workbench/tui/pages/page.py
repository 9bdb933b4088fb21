"""The frame that every screen has, and the making of screens from the manifests."""

from collections.abc import Sequence
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget

from workbench.base.checks import Check
from workbench.engine.features import PageSpec, all_pages, load_target
from workbench.engine.records.record import Record
from workbench.tui.bindings import add_bindings, added_actions, binding_of
from workbench.tui.host import InWorkbench
from workbench.tui.widgets.footer import Footer
from workbench.tui.widgets.header import Header

# The ids of the pages that the app leads to when a run starts. The second is made from the run's `Record`.
RUNS_TAB = "runs"
RUN_PAGE = "run"


class Page(InWorkbench, Screen[None]):
    """Make one with `make_page`, which gives it its id and the actions that other features add."""

    AUTO_FOCUS = "Rows, LogView, Pane"
    # The classes of its widgets that have actions of their own, for the palette to list.
    WIDGETS_WITH_KEYS: ClassVar[Sequence[type[Widget]]] = ()
    page_id: str
    _is_in_view = False

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def reload(self) -> None:
        """Called whenever the page comes into view, and when the recipe or the theme changes under it."""

    def runs_changed(self) -> None:
        """Called when a run starts or ends, and when the user comes back to the terminal."""

    def idle_actions(self) -> set[str]:
        """Return the ids of the actions that the footer leaves out just now. Their keys still give the reason."""
        return set()

    def checks(self) -> list[Check]:
        """Return the checks of the next run, if the page shows them."""
        return []

    def holds_key(self, _key: events.Key) -> bool:
        """Return whether the page keeps this key for later, as it can't answer it yet."""
        return False

    def run_in_header(self) -> Record | None:
        """Return the run whose recipe r would start here. With None, r starts the next run's recipe."""
        return None

    def start(self) -> None:
        """Do what r does on this page."""
        if record := self.run_in_header():
            self.host.start_recipe(record.recipe, record.until)
        else:
            self.host.start_recipe(self.host.recipe)

    def compose(self) -> ComposeResult:
        yield Header()
        yield from self.body()
        yield from self.host.extension_panels()
        yield Footer(self.idle_actions)

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # A new theme or size restyles the page by itself, and doing it again here would delay the next key.
        event.refresh_styles = False
        # Textual resumes a new tab twice.
        if not self._is_in_view:
            self._is_in_view = True
            self.query(Header).refresh()
            self.reload()

    def on_screen_suspend(self) -> None:
        self._is_in_view = False

    def action_added(self, action_id: str) -> None:
        self.host.actions_taken.add(action_id)
        load_target(added_actions(self.page_id)[action_id].target)(self)


def tabs() -> list[PageSpec]:
    return sorted((spec for spec in all_pages() if spec.key), key=lambda spec: spec.key)


def make_page(page_id: str, *arguments: Any) -> Page:
    spec = next(spec for spec in all_pages() if spec.id == page_id)
    page: Page = load_target(spec.target)(*arguments)
    page.page_id = page_id
    # Textual would take a new screen's styles for outdated, and parse every style sheet twice more.
    page._css_update_count = page.app._css_update_count
    add_bindings(page, map(binding_of, added_actions(page_id).values()))
    # With the classes for its size from the start, it is styled once.
    width, height = page.app.size
    for length, breakpoints in ((width, page.app.HORIZONTAL_BREAKPOINTS), (height, page.app.VERTICAL_BREAKPOINTS)):
        page.add_class(*page._get_breakpoint_classes(length, breakpoints or []), update=False)
    return page
