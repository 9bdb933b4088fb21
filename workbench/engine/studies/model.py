"""What is stored about every kind of study."""

from typing import ClassVar, NamedTuple

from workbench.base.reports.blocks import Report
from workbench.base.storage import Stored
from workbench.base.vocabulary import Level, StageName, Status
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.record import Failure, status_mark

NOT_EXECUTED = "compiled offline, nothing ran on a GPU"


class Standing(NamedTuple):
    """A study's status as lists show it. `state` gives the colour."""

    mark: str
    word: str
    state: Status | Level

    def __str__(self) -> str:
        return f"{self.mark} {self.word}"


class Study(Stored, kw_only=True):
    """Each kind of study adds its own question, its runs and its answer."""

    # Whether an earlier run may stand in for one of its own.
    REUSES_RUNS: ClassVar[bool] = False

    id: int = 0
    status: Status = Status.RUNNING
    recipe: Recipe
    until: StageName
    error: Failure | None = None
    created: float = 0.0
    # Where its driver runs.
    host: str = ""
    pid: int | None = None
    # False under the offline backend, as in a run's record.
    executed: bool = True
    # The inherited variables that steer JAX, XLA and ROCm, which all its runs get. None if they were not kept.
    variables: dict[str, str] | None = None
    # The user's environments that its runs have changed, and that it has yet to give back.
    borrowed: list[str] = []
    warnings: list[str] = []

    @property
    def is_live(self) -> bool:
        return self.status == Status.RUNNING

    @property
    def standing(self) -> Standing:
        return Standing(status_mark(self.status, executed=self.executed), self.status, self.status)

    def used_runs(self) -> list[int]:
        """Return the numbers of the runs that its answer rests on, finished or not."""
        raise NotImplementedError

    def runs_with_needed_wheels(self) -> list[int]:
        """Return the finished runs whose wheels it will install again, now or when it is resumed."""
        return []


class StudySummary(NamedTuple):
    # Its answer, or how far it is, in a few words.
    line: str
    report: Report
