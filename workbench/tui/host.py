"""What widgets and pages may ask of the app that shows them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.widget import Widget

from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.record import Record
from workbench.tui.painter import Painter
from workbench.tui.state import AppState
from workbench.tui.terminal import Terminal

if TYPE_CHECKING:
    from workbench.engine.records.plan import Plan

T = TypeVar("T")


class Host(Painter, Protocol):
    """What both the workbench and the log viewer give to any widget."""

    home: Home

    def tell(self, message: str) -> None:
        """Show a short notice. Any thread may call this."""

    def report(self, error: WorkbenchError) -> None: ...

    def copy(self, text: str, what: str) -> None: ...

    def show(self, screen: Screen[T], on_answer: Callable[[T], object] | None = None) -> None:
        """Put a dialog or a page on top. `on_answer` is not called if the user backs out."""

    def in_background(
        self,
        owner: MessagePump,
        work: Callable[[], T],
        then: Callable[[T], object],
        *,
        failed: Callable[[WorkbenchError], object] | None = None,
        only_latest: str = "",
        holds_keys: bool = False,
    ) -> None:
        """Do `work` on a thread, and then call `then` or `failed` on the UI thread, unless `owner` has closed.

        Of an owner's calls with the same `only_latest`, only the newest is heard from. Quick work that changes what
        the next key means `holds_keys`, so that keys wait for it, though never for long. The app itself can't
        own such work, since it is what waits.
        """


class Workbench(Host, Protocol):
    """What the workbench also gives to its pages, and to the features' actions and extensions."""

    state: AppState
    # The ids of the actions that the user has taken, for a walkthrough to wait for.
    actions_taken: set[str]

    @property
    def recipe(self) -> Recipe: ...

    @property
    def page_id(self) -> str | None:
        """The id of the page on top, or None under a dialog."""

    @property
    def tab(self) -> MessagePump:
        """The current tab's own screen. It never closes, so it can own work that outlives the page on top."""

    @property
    def current_mode(self) -> str:
        """The id of the current tab."""

    def remember(self, **changes: Any) -> None:
        """Change fields of `state`, and save it."""

    def use_recipe(self, recipe: Recipe) -> None:
        """Make this the recipe of the next run. The user can undo that."""

    def go_to_tab(self, page_id: str) -> None:
        """Show a tab as it was left, or its top if it is the current one."""

    def open_tab_top(self, page_id: str) -> None:
        """Show a tab, and close whatever lies on top of it."""

    def press_on_tab(self, page_id: str, key: str) -> None:
        """Show a tab's top, and press one of its keys for the user."""

    def open_run(self, number: int) -> None:
        """Show a run's page in the tab that lists the runs."""

    def show_run(self, record: Record) -> None:
        """Show a run's page on top of the current one, so that Esc leads back."""

    def start_run(self, make_plan: Callable[[], "Plan"]) -> None: ...

    def start_recipe(self, recipe: Recipe, until: StageName | None = None) -> None:
        """Start a run, by default up to the stage that the user has chosen."""

    def launch(self, noun: str, begin: Callable[[], T], then: Callable[[T], object]) -> None:
        """Start a run or a study in the background, one at a time. A failure is shown in a dialog."""

    def show_progress(self, message: str) -> None:
        """Show a message in the header until the calling thread's background work ends."""

    def look_at_machine(self) -> None: ...

    def request_fetch(self, repo: str) -> None: ...

    def consume_fetch_request(self, repo: str) -> bool:
        """Return whether the user asked to fetch `repo`, and clear that request."""

    def on_terminal(self, work: Callable[[Terminal], int], *, pause: bool = False) -> None:
        """Suspend the app while `work` uses the terminal. With `pause`, or after a failure, wait for Enter."""

    def extension(self, kind: type[T]) -> T: ...

    def extension_panels(self) -> list[Widget]: ...


class Hosted(MessagePump):
    """Gives a widget its `Host`."""

    @property
    def host(self) -> Host:
        return cast(Host, self.app)


class InWorkbench(Hosted):
    """Gives a page, or a widget that only pages have, the `Workbench`."""

    @property
    def host(self) -> Workbench:
        return cast(Workbench, self.app)
