"""A bisection as it is stored: its question, each trial, and how far those lead."""

import math
import statistics

import msgspec

from workbench.adapters.logs.signature import Signature
from workbench.adapters.sources.spec import PINNED, SourceSpec, parse_source
from workbench.base.text import counted, duration
from workbench.base.vocabulary import Status
from workbench.engine.recipe.model import Recipe
from workbench.engine.studies.folder import StudyFolder
from workbench.engine.studies.model import NOT_EXECUTED, Study
from workbench.features.bisect.evidence import Verdict
from workbench.features.bisect.moves import Purpose, Span
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.outcomes import USUAL_REPEATS, Flakiness
from workbench.features.bisect.points import Bounds, Change, Point
from workbench.features.bisect.releases import recipe_for_commits, recipe_of_release

_EXIT_CODES = {Status.LOST: 1, Status.CANCELLED: 130}


class Fault(msgspec.Struct, frozen=True):
    """How a test, a command or a stage failed."""

    signature: Signature
    smoke_step: str = msgspec.field(default="", name="step")

    def __str__(self) -> str:
        return f"at {self.smoke_step}: {self.signature}" if self.smoke_step else str(self.signature)


class Trial(msgspec.Struct):
    """One run of one point. The user, and the JSON, call it a step."""

    point: Point
    purpose: Purpose = msgspec.field(name="why")
    run: int | None = None
    is_done: bool = False
    # By test, or under the name of a stage: how it failed in words, or "" if it passed.
    results: dict[str, str] = msgspec.field(default_factory=dict, name="seen")
    metric_value: float | None = msgspec.field(default=None, name="number")
    # Set when it says nothing of its commits.
    skip_reason: str = msgspec.field(default="", name="skipped")
    needed_build: bool = msgspec.field(default=False, name="built")
    seconds: float = 0.0
    # The forks' commits that did not apply, as `xla:COMMIT`.
    dropped_commits: list[str] = msgspec.field(default_factory=list, name="dropped")
    verdict: Verdict = Verdict.NONE
    # It overrules the runs of the same point.
    user_verdict: Verdict = msgspec.field(default=Verdict.NONE, name="said")
    # The failures of `results`, as they are compared. None in a trial from before failures had signatures.
    faults: dict[str, Fault] | None = None
    # It was skipped for a fault of the machine or the network, and not of its commits.
    is_mishap: bool = False
    # Its module ran, and no reference could. That rules a crash out, and not a wrong result.
    was_unchecked: bool = False

    def note_pass(self, name: str) -> None:
        self.results[name] = ""

    def note_failure(self, name: str, fault: Fault) -> None:
        self.results[name] = str(fault)
        if self.faults is None:
            self.faults = {}
        self.faults[name] = fault

    def has_passed(self, name: str) -> bool:
        """Return whether the test or the stage of this name ran, and passed."""
        return self.results.get(name) == ""

    def failures(self) -> dict[str, str]:
        """Return how each test or stage failed, in words."""
        return {name: cause for name, cause in self.results.items() if cause}

    def describe(self) -> str:
        """Return what it showed, in a few words."""
        parts = []
        if self.user_verdict:
            parts.append("by you")
        if result := self._describe_result():
            parts.append(result)
        if self.dropped_commits:
            parts.append(f"{len(self.dropped_commits)} dropped")
        return ", ".join(parts)

    def _describe_result(self) -> str:
        if self.skip_reason:
            return f"not tried: {self.skip_reason}" if self.is_mishap else self.skip_reason
        if self.metric_value is not None:
            return f"{self.metric_value:.5g}"
        if failures := list(self.failures().items()):
            name, cause = failures[0]
            return f"{name.rpartition('::')[2]}: {cause}"
        return ""


class Bisection(Study, kw_only=True):
    """`status` may also be `waiting` for a verdict. It has `passed` when it has a culprit, or a range."""

    old: Point
    new: Point
    finds_fix: bool = False
    # A digest of the question as it was asked, by which the same command finds it again.
    identity: str = ""
    trials: list[Trial] = msgspec.field(default_factory=list, name="steps")
    culprit: Change | None = None
    candidates: list[Change] = []
    builds: int = 0
    span: Span = Span()
    bounds: Bounds | None = None
    culprit_subject: str = msgspec.field(default="", name="subject")
    # Set once a commit has both passed and failed.
    flakiness: Flakiness | None = None
    # In a search among releases: all from one end to the other, and at last the two on either side of the answer.
    releases: list[str] = []
    last_releases: tuple[Change, Change] | None = None
    # True in one from version 0.1.0, whose later numbers must be measured as its first were.
    shares_caches: bool = True

    def used_runs(self) -> list[int]:
        return [trial.run for trial in self.trials if trial.run]

    def trials_of(self, point: Point) -> list[Trial]:
        return [trial for trial in self.trials if trial.point == point]

    @property
    def options(self) -> BisectOptions:
        return self.recipe[BisectOptions]

    @property
    def good_end(self) -> Point:
        return self.new if self.finds_fix else self.old

    @property
    def bad_end(self) -> Point:
        return self.old if self.finds_fix else self.new

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else _EXIT_CODES.get(self.status, 0)

    def search_of_commits(self) -> Recipe | None:
        """Return the search that goes on between the two releases that this one has ended with."""
        if self.last_releases is None or self.status != Status.PASSED:
            return None
        old, new = self.last_releases
        return recipe_for_commits(self.recipe, *((new, old) if self.finds_fix else (old, new)))

    def halvings_left(self) -> int:
        """Return how many more points the search needs, without the repeats that confirm its answer."""
        return math.ceil(math.log2(max(self.span.width, 1)))

    def time_left(self) -> float | None:
        """Return an estimate in seconds from the trials so far, or None before the first has ended."""
        done = [trial for trial in self.trials if trial.is_done]
        if not done:
            return None
        with_build = [trial.seconds for trial in done if trial.needed_build]
        without_build = [trial.seconds for trial in done if not trial.needed_build]
        build_seconds = statistics.median(with_build or without_build)
        repeat_seconds = statistics.median(without_build or with_build)
        return self.halvings_left() * build_seconds + self._repeats_left() * repeat_seconds

    def _repeats_left(self) -> float:
        passes_to_confirm = self.options.repeats or USUAL_REPEATS
        repeats = 0.0
        if flakiness := self.flakiness:
            passes_to_confirm = flakiness.passes_to_confirm
            # A bad commit takes runs / failures tries on average, and a good one about twice that.
            repeats += self.halvings_left() * 1.5 * flakiness.runs / flakiness.failures
        if not self.options.manual:
            confirmed = sum(trial.purpose == Purpose.CONFIRM for trial in self.trials)
            repeats += max(passes_to_confirm - confirmed, 1)
        return repeats

    def outcome(self) -> str:
        """Return the answer, or how far off it is, in a line."""
        # The note comes first, since a narrow screen cuts the end off.
        return self._outcome() if self.executed else f"({NOT_EXECUTED}) {self._outcome()}"

    def _outcome(self) -> str:
        if self.culprit:
            verb = "Fixed" if self.finds_fix else "Broken"
            return f"{verb} by {self.culprit.label(10, with_source=True)}: {self.culprit_subject}".rstrip(": ")
        if self.status == Status.PASSED:
            noun = "release" if self.releases else "commit"
            return f"It is one of {counted(len(self.candidates), noun)}, which can't be told apart."
        if self.error:
            return self.error.message
        if self.status == Status.WAITING:
            return f"Waiting for your verdict on {self.trials[-1].point.label()}"
        return self._progress()

    def _progress(self) -> str:
        left = f"{counted(self.span.width, 'candidate')} left"
        if not self.is_live:
            return left
        if not self.trials:
            return "reading the histories"
        words = "confirming the answer"
        if halvings := self.halvings_left():
            words = f"{left}: about {counted(halvings, 'step')}"
        if seconds := self.time_left():
            words += f", {duration(seconds)}"
        return words


class BisectionFolder(StudyFolder[Bisection]):
    NOUN = "bisection"
    PLURAL = "bisections"
    DRIVER = "workbench.features.bisect.strategy:drive"
    KIND = Bisection


def recipe_at(recipe: Recipe, point: Point) -> Recipe:
    """Return the recipe of a run that builds `point`."""
    if point.jax.version:
        return recipe_of_release(recipe, point.jax.version)
    jax = SourceSpec(point.jax.repo, point.jax.commit)
    xla = parse_source(recipe.xla)._replace(ref=PINNED)
    replays = [f"jax:{commit}" for commit in point.jax.replays]
    if point.xla:
        xla = SourceSpec(point.xla.repo, point.xla.commit)
        replays += [f"xla:{commit}" for commit in point.xla.replays]
    return recipe.only_for("run").replace(jax=str(jax), xla=str(xla), replay=[*replays, *recipe.replay])
