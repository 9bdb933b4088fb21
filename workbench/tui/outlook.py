"""The next run's plan in words: reading it for a page, and saying whether it is ready."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.text import Text

from workbench.base.checks import Check, first_fixable, problems_in
from workbench.base.errors import WorkbenchError
from workbench.base.preview import NEEDS_FETCH
from workbench.base.text import duration, one_line
from workbench.base.vocabulary import Level
from workbench.tui.drawing import Hint
from workbench.tui.host import InWorkbench
from workbench.tui.painter import Painter
from workbench.tui.poller import PreviewPoller

if TYPE_CHECKING:
    from workbench.engine.planning.outlook import Outlook


class OutlookWatch:
    """`outlook` and `failure` are about the current recipe. Both are None while it is first being planned."""

    def __init__(self, page: InWorkbench, on_change: Callable[[], object]) -> None:
        self.outlook: Outlook | None = None
        self.failure: WorkbenchError | None = None
        self._page = page
        self._on_change = on_change
        self._asked_for: object = None
        self._poller = PreviewPoller(page, self._read, self._take_outlook, self._take_failure)

    def forget_other_recipe(self) -> None:
        """Drop what was found if the recipe has changed since."""
        host = self._page.host
        question = (host.recipe, host.state.until)
        if question != self._asked_for:
            self._asked_for = question
            self.outlook = None
            self.failure = None
            self._poller.drop_reading()
        self._on_change()

    def plan_again(self) -> None:
        self.forget_other_recipe()
        if self._page.host.state.recipe is not None:
            self._poller.restart()

    def _read(self) -> "Outlook":
        # They bring the planner, which the first screen does without.
        from workbench.engine.planning.outlook import outlook_of
        from workbench.engine.planning.planner import make_plan

        host = self._page.host
        return outlook_of(host.home, make_plan(host.home, host.recipe, host.state.until, host.show_progress))

    def _take_outlook(self, outlook: "Outlook") -> None:
        self.outlook = outlook
        self.failure = None
        self._on_change()

    def _take_failure(self, failure: WorkbenchError) -> None:
        self.outlook = None
        self.failure = failure
        self._on_change()

    @property
    def checks(self) -> list[Check]:
        return self.outlook.plan.checks if self.outlook else []

    def resolved(self, key: str) -> str:
        return self.outlook.resolved.get(key, "") if self.outlook else ""

    def verdict(self, painter: Painter) -> Text:
        """Return one line that says whether r would start the run, and how long that took last time."""
        messages = [self.failure.message] if self.failure else []
        messages += [check.message for check in self.checks if check.level == Level.ERROR]
        if errors := [message for message in messages if not message.endswith(NEEDS_FETCH)]:
            count = f"{len(errors)} problems. " if len(errors) > 1 else ""
            return painter.paint((f"✗ {count}{one_line(errors[0])}", "error"))
        if messages:
            return painter.paint((f"! {one_line(messages[0])} r does that.", "warning"))
        if self.outlook is None:
            return painter.paint(("Planning…", "muted"))
        if warnings := problems_in(self.checks):
            seconds = self.outlook.expected_seconds
            ready = f"Ready, and lately took {duration(seconds)}" if seconds else "Ready"
            return painter.paint((f"! {ready}. ", "warning"), one_line(warnings[0].message))
        return painter.paint(("✓ Ready. ", "success"), self.outlook.time_in_words())

    def fix_hints(self) -> list[Hint]:
        return [Hint("f", "Fix")] if first_fixable(self.checks) else []
