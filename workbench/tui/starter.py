"""Starting runs from the app, where a key that is pressed twice must not queue the same run twice."""

from typing import TYPE_CHECKING, NamedTuple

from workbench.base.settings import Home
from workbench.engine.records.folder import RunFolder

if TYPE_CHECKING:
    from workbench.engine.records.plan import Plan


class Started(NamedTuple):
    run: int
    is_new: bool


def _does_the_same(one: "Plan", other: "Plan") -> bool:
    return one.recipe == other.recipe and one.until == other.until and one.sources == other.sources


class Starter:
    def __init__(self, home: Home) -> None:
        self._home = home
        # By run, the plans of the runs that were started here and may still be live.
        self._plans: dict[int, Plan] = {}

    def start(self, plan: "Plan") -> Started:
        """Start a run, unless one with the same recipe and the same sources is still going."""
        # It brings the planner, which the app's start-up does without.
        from workbench.engine.runs.launch import start_run

        self._plans = {run: earlier for run, earlier in self._plans.items() if self._is_going(run)}
        for run, earlier in self._plans.items():
            if _does_the_same(earlier, plan):
                return Started(run, is_new=False)
        run = start_run(self._home, plan).id
        self._plans[run] = plan
        return Started(run, is_new=True)

    def _is_going(self, run: int) -> bool:
        folder = RunFolder(self._home, run)
        record = folder.read()
        return record is not None and record.is_live and not folder.cancel_request.exists()
