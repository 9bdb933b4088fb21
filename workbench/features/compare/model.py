"""A comparison of two runs: what `compare --json` prints."""

from enum import StrEnum

import msgspec

from workbench.base.measure.training import Training
from workbench.base.vocabulary import Outcome, Status
from workbench.engine.recipe.keys import KEYS
from workbench.engine.records.module_result import ModuleResult
from workbench.engine.records.record import CommandResult
from workbench.features.hlo.model import DumpComparison
from workbench.features.trace.model import ProfileComparison


class Change(StrEnum):
    """How a test changed from one run to the next, in the order in which a report lists them."""

    NEWLY_FAILING = "newly failing"
    NO_LONGER_RUN = "no longer run"
    FIXED = "fixed"
    NEWLY_SKIPPED = "newly skipped"
    # One run each can't tell whether the test has become slower.
    TOOK_LONGER = "took longer this time"
    OTHER_OUTCOME = "with another outcome"


class Difference(msgspec.Struct):
    what: str
    before: str
    after: str

    @property
    def label(self) -> str:
        """What a form calls it, if it is one of the recipe's keys."""
        key = KEYS.get(self.what.removeprefix("recipe "))
        return key.label if key else self.what

    def __str__(self) -> str:
        return f"{self.label}: {self.before} → {self.after}"


class Programs(msgspec.Struct):
    """Two runs' profiles and dumps, side by side."""

    profile: ProfileComparison | None = None
    hlo: DumpComparison | None = None
    # Why a part is missing.
    notes: list[str] = []


class Comparison(msgspec.Struct):
    """`before` and `after` are the runs' numbers. Each pair has the value for `before` first."""

    before: int
    after: int
    newly_failing: list[str]
    fixed: list[str]
    newly_skipped: list[str]
    slower: list[str]
    # In what the runs were made from.
    differences: list[Difference]
    # The two times of each slower test.
    seconds: dict[str, tuple[float, float]]
    # For runs of a command: how each one ended, with its step times.
    commands: tuple[CommandResult, CommandResult] | None
    # Tests that ran before, and that the later run did not reach or does not have.
    no_longer_run: list[str]
    # Any other change, such as from passed to flaky: by test, its two outcomes.
    other_outcomes: dict[str, tuple[Outcome, Outcome]]
    statuses: tuple[Status, Status]
    # The runs that only compiled.
    offline: list[int]
    # The runs whose records are too old to hold their variables.
    variables_unknown: list[int]
    # For runs of an HLO module: how each replay ended.
    modules: tuple[ModuleResult, ModuleResult] | None = None
    # None unless they were asked for, since reading them takes a while.
    programs: Programs | None = None

    @property
    def trainings(self) -> tuple[Training, Training] | None:
        """Both runs' training steps, if their speeds can be compared. An offline run's times are not a GPU's."""
        if self.commands is None or self.offline:
            return None
        old, new = self.commands
        return (old.training, new.training) if old.training and new.training else None

    def tests_by_change(self) -> dict[Change, list[str]]:
        """Return the tests under each change that any test had."""
        tests = {
            Change.NEWLY_FAILING: self.newly_failing,
            Change.NO_LONGER_RUN: self.no_longer_run,
            Change.FIXED: self.fixed,
            Change.NEWLY_SKIPPED: self.newly_skipped,
            Change.TOOK_LONGER: self.slower,
            Change.OTHER_OUTCOME: list(self.other_outcomes),
        }
        return {change: ids for change, ids in tests.items() if ids}
