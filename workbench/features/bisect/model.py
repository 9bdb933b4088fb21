"""A bisection as it is stored: its question, each step, and how far that leads."""

import math
import statistics

import msgspec

from workbench.adapters.logs.signature import Signature
from workbench.adapters.sources.spec import PINNED
from workbench.base.text import counted, duration
from workbench.base.vocabulary import Status
from workbench.engine.studies.folder import NOT_EXECUTED, Study, StudyFolder
from workbench.features.bisect.evidence import USUAL_REPEATS, Flakiness
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.search import Change, Point, Rev


class Fault(msgspec.Struct, frozen=True):
    """How a test, a command or a stage failed. `step` is the smoke test's."""

    signature: Signature
    step: str = ""

    def __str__(self) -> str:
        return f"at {self.step}: {self.signature}" if self.step else str(self.signature)


class Step(msgspec.Struct):
    point: Point
    why: str
    run: int | None = None
    is_done: bool = False
    # By test, or under the name of a stage: how it failed in words, or nothing if it passed.
    seen: dict[str, str] = {}
    number: float | None = None
    # Why it says nothing, if so.
    skipped: str = ""
    built: bool = False
    seconds: float = 0.0
    dropped: list[str] = []
    # good, bad or skip. `said` is the user's word, which overrules the runs of the same point.
    verdict: str = ""
    said: str = ""
    # The failures of `seen`, as they are compared. None in a step from before failures had signatures.
    faults: dict[str, Fault] | None = None
    # It was skipped for a fault of the machine or the network, and not of its commits.
    is_mishap: bool = False

    def note(self, name: str, fault: Fault | None) -> None:
        """Record that the test or the stage of this name failed so, or passed."""
        self.seen[name] = str(fault or "")
        if fault:
            if self.faults is None:
                self.faults = {}
            self.faults[name] = fault

    def label(self) -> str:
        return label_of(self.point)

    def detail(self) -> str:
        parts = []
        if self.said:
            parts.append("by you")
        if result := self._result():
            parts.append(result)
        if self.dropped:
            parts.append(f"{len(self.dropped)} dropped")
        return ", ".join(parts)

    def _result(self) -> str:
        if self.skipped:
            return f"not tried: {self.skipped}" if self.is_mishap else self.skipped
        if self.number is not None:
            return f"{self.number:.5g}"
        return next((f"{name.rpartition('::')[2]}: {cause}" for name, cause in self.seen.items() if cause), "")


def label_of(point: Point) -> str:
    def short(rev: Rev | None) -> str:
        return PINNED if rev is None else rev.commit[:7] + (f"+{len(rev.replays)}" if rev.replays else "")

    return f"jax {short(point.jax)}  xla {short(point.xla)}"


class Bisection(Study, kw_only=True):
    """`status` may also be `waiting` for a verdict. It has `passed` when it has a culprit, or a range."""

    old: Point
    new: Point
    finds_fix: bool = False
    # The question as it was asked, by which the same command finds it again.
    identity: str = ""
    steps: list[Step] = []
    culprit: Change | None = None
    candidates: list[Change] = []
    builds: int = 0
    span: tuple[int, int, int] = (0, 1, 1)
    bounds: tuple[Point, Point] | None = None
    subject: str = ""
    # Set once a commit has both passed and failed.
    flakiness: Flakiness | None = None

    def used_runs(self) -> list[int]:
        return [step.run for step in self.steps if step.run]

    @property
    def good_and_bad(self) -> tuple[Point, Point]:
        return (self.new, self.old) if self.finds_fix else (self.old, self.new)

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else {"lost": 1, "cancelled": 130}.get(self.status, 0)

    def steps_left(self) -> int:
        """Of the search, without the repeats that confirm its answer."""
        return math.ceil(math.log2(max(self.span[1] - self.span[0], 1)))

    def time_left(self) -> float | None:
        builds, repeats = (
            [step.seconds for step in self.steps if step.is_done and step.built == built] for built in (True, False)
        )
        if not builds + repeats:
            return None
        confirming = sum(step.why == "confirm" for step in self.steps)
        passes = (
            self.flakiness.passes_to_confirm if self.flakiness else self.recipe[BisectOptions].repeats or USUAL_REPEATS
        )
        to_repeat = 0.0 if self.recipe[BisectOptions].manual else max(passes - confirming, 1)
        if self.flakiness:
            # A bad commit takes runs / failures tries on average, and a good one about twice that.
            to_repeat += self.steps_left() * 1.5 * self.flakiness.runs / self.flakiness.failures
        build_seconds, repeat_seconds = statistics.median(builds or repeats), statistics.median(repeats or builds)
        return self.steps_left() * build_seconds + to_repeat * repeat_seconds

    def outcome(self) -> str:
        """The answer, or how far it is, in a line."""
        # First, since a narrow screen cuts the end off.
        return self._outcome() if self.executed else f"({NOT_EXECUTED}) {self._outcome()}"

    def _outcome(self) -> str:
        if self.culprit:
            verb = "Fixed" if self.finds_fix else "Broken"
            commit = f"{'losing ' * self.culprit.is_lost}{self.culprit.source} {self.culprit.commit[:10]}"
            return f"{verb} by {commit}: {self.subject}"
        if self.status == Status.PASSED:
            return f"It is one of {counted(len(self.candidates), 'commit')}, which can't be told apart."
        if self.error:
            return self.error.message
        if self.status == Status.WAITING:
            return f"Waiting for your verdict on {self.steps[-1].label()}"
        left = f"{counted(self.span[1] - self.span[0], 'candidate')} left"
        if not self.is_live:
            return left
        if not self.steps:
            return "reading the histories"
        time = f", {duration(seconds)}" if (seconds := self.time_left()) else ""
        return (
            f"{left}: about {counted(self.steps_left(), 'step')}{time}"
            if self.steps_left()
            else f"confirming the answer{time}"
        )


class BisectionFolder(StudyFolder[Bisection]):
    NOUN = "bisection"
    PLURAL = "bisections"
    DRIVER = "workbench.features.bisect.driver:drive"
    KIND = Bisection
