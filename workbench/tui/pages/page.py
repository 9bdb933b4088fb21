"""The frame that every screen has, and the making of screens from the manifests."""

from typing import Any

from textual.app import ComposeResult
from textual.screen import Screen

from workbench.engine.features import PageSpec, all_pages, load_target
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
    page_id: str

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def reload(self) -> None:
        """Called whenever the page comes into view, and when the recipe or the theme changes under it."""

    def runs_changed(self) -> None:
        """Called when a run starts or ends."""

    def idle_actions(self) -> set[str]:
        """Return the ids of the actions that the footer leaves out just now. Their keys still give the reason."""
        return set()

    def start(self) -> None:
        """Do what r does on this page."""
        self.host.start_recipe(self.host.recipe)

    def compose(self) -> ComposeResult:
        yield Header()
        yield from self.body()
        yield from self.host.extension_panels()
        yield Footer(self.idle_actions)

    def on_screen_resume(self) -> None:
        self.reload()

    def action_added(self, action_id: str) -> None:
        self.host.actions_taken.add(action_id)
        load_target(added_actions(self.page_id)[action_id].target)(self)


def tabs() -> list[PageSpec]:
    return sorted((spec for spec in all_pages() if spec.key), key=lambda spec: spec.key)


def make_page(page_id: str, *arguments: Any) -> Page:
    spec = next(spec for spec in all_pages() if spec.id == page_id)
    page: Page = load_target(spec.target)(*arguments)
    page.page_id = page_id
    add_bindings(page, map(binding_of, added_actions(page_id).values()))
    return page
