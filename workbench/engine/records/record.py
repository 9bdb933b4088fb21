"""The record of a run: what `show --json` prints, and what the screens draw."""

import time

import msgspec

from workbench.adapters.bazel.stats import BuildStats
from workbench.adapters.logs.finding import Finding
from workbench.adapters.offline.compiled import COMPILED_MARK, NOTHING_RAN, Compiled
from workbench.adapters.sources.source import Source
from workbench.adapters.testing.results import Counts
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.errors import FailureKind
from workbench.base.measure.training import Training
from workbench.base.process import describe_exit
from workbench.base.storage import Stored
from workbench.base.text import MARKS
from workbench.base.vocabulary import StageName, Status
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.labels import stage_label
from workbench.engine.records.module_result import ModuleResult
from workbench.engine.records.peaks import Peaks
from workbench.engine.records.ranks import Rank

LIVE = (Status.QUEUED, Status.RUNNING)
EXIT_CODES = {Status.FAILED: 1, Status.LOST: 1, Status.CANCELLED: 130}
# What a run has shown by passing its last stage.
_REACHED = {
    StageName.SOURCES: "sources fetched",
    StageName.BUILD: "built",
    StageName.INSTALL: "installed",
    StageName.SMOKE: "installed, and it loads",
    StageName.TEST: "done",
}
# Before this share of a stage is done, its pace says too little.
_TELLING_SHARE = 0.05


def status_mark(status: Status, *, executed: bool) -> str:
    """Return the status of a run or a study as one sign. An offline pass has its own, since it proves less."""
    return COMPILED_MARK if status == Status.PASSED and not executed else MARKS[status]


class Progress(msgspec.Struct):
    """What is going on right now. `done` of `total` counts Bazel's actions, or tests."""

    done: int = 0
    total: int = 0
    lines: list[str] = []


class Stage(msgspec.Struct):
    name: StageName
    status: Status = Status.PENDING
    seconds: float = 0.0
    started: float | None = None
    # From earlier runs of the same `kind`.
    expected_seconds: float | None = None
    kind: str = ""
    log_offset: int = 0

    def elapsed(self) -> float:
        return time.time() - self.started if self.status == Status.RUNNING and self.started else self.seconds

    def time_left(self, progress: Progress | None) -> float | None:
        """Return what earlier runs let one expect. Once that time is up, go by the pace so far."""
        elapsed = self.elapsed()
        if self.expected_seconds is not None and self.expected_seconds > elapsed:
            return self.expected_seconds - elapsed
        if progress and progress.total and progress.done > progress.total * _TELLING_SHARE:
            return max(elapsed * (progress.total - progress.done) / progress.done, 0)
        return None if self.expected_seconds is None else 0


class EnvName(msgspec.Struct):
    name: str
    python: str


class CommandResult(msgspec.Struct):
    """`exit_code` is negative for a signal, and None while the command runs or when it ran out of time."""

    argv: list[str]
    exit_code: int | None = None
    timed_out: bool = False
    training: Training | None = None
    could_not_start: bool = False
    # It ran out of time because no training step came.
    stalled: bool = False
    # Empty unless it ran as several processes. Then `exit_code` is that of the rank that failed first.
    ranks: list[Rank] = []
    failed_rank: int | None = None

    def summary(self) -> str:
        if self.could_not_start:
            return "the command could not be started"
        if self.timed_out:
            return "the command stalled" if self.stalled else "the command ran out of time"
        has_failed = bool(self.exit_code) or self.failed_rank is not None
        if self.training and (not has_failed or self.training.nan_step is not None):
            return self.training.summary()
        if self.failed_rank is not None:
            return f"rank {self.failed_rank} failed first"
        if self.exit_code is None:
            return "the command runs"
        return f"the command ended with {describe_exit(self.exit_code)}"


class Failure(msgspec.Struct):
    message: str
    fix: str
    exit_code: int = 1
    # None in a record from before failures had kinds.
    kind: FailureKind | None = None
    step: str = ""


class Record(Stored, kw_only=True):
    id: int
    status: Status
    recipe: Recipe
    until: StageName
    sources: dict[str, Source | None]
    stages: list[Stage]
    wheels: list[Wheel] = []
    env: EnvName | None = None
    tests: Counts | None = None
    command: CommandResult | None = None
    module: ModuleResult | None = None
    findings: list[Finding] = []
    error: Failure | None = None
    warnings: list[str] = []
    targets: list[str] = []
    rocm: str = ""
    build: BuildStats | None = None
    progress: Progress | None = None
    waiting_for: str = ""
    # Runs with the same value chose the same tests on the same backend, and can be compared.
    selection: str = ""
    created: float = 0.0
    finished: float | None = None
    host: str = ""
    pid: int | None = None
    folder: str = ""
    # The study that started it, by its kind and number.
    study: str = ""
    # False under the offline backend, where programs are compiled for a GPU and none runs.
    executed: bool = True
    # The inherited variables that steer JAX, XLA and ROCm. None in a record from before they were kept.
    variables: dict[str, str] | None = None
    compiled: list[Compiled] | None = None
    # None for a run that was too short to be measured.
    peaks: Peaks | None = None

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    @property
    def exit_code(self) -> int:
        if self.status == Status.FAILED and self.error:
            return self.error.exit_code
        return EXIT_CODES.get(self.status, 0)

    @property
    def current_stage(self) -> Stage | None:
        return next((stage for stage in reversed(self.stages) if stage.status != Status.PENDING), None)

    @property
    def ranks(self) -> list[Rank]:
        return self.command.ranks if self.command else []

    def label_of(self, stage: Stage) -> str:
        return stage_label(self.recipe, stage.name)

    def has_passed(self, stage_name: StageName) -> bool:
        return any(stage.name == stage_name and stage.status == Status.PASSED for stage in self.stages)

    def elapsed(self) -> float:
        if self.is_live:
            return time.time() - self.created
        return self.finished - self.created if self.finished else sum(stage.seconds for stage in self.stages)

    def time_left(self) -> float | None:
        """Return the seconds that the run is expected to need yet, or None when nothing says."""
        ahead = [stage for stage in self.stages if stage.status in (Status.PENDING, Status.RUNNING)]
        if not self.is_live or not ahead:
            return None
        current, *later = ahead
        left = current.time_left(self.progress)
        return None if left is None else left + sum(stage.expected_seconds or 0 for stage in later)

    def sources_label(self) -> str:
        labels = [f"{name} {source.label()}" for name, source in self.sources.items() if source]
        return "  ".join(labels) or "prebuilt wheels"

    @property
    def own_xla(self) -> Source | None:
        """Its XLA, unless that is simply the one that JAX pins."""
        xla = self.sources.get("xla")
        return xla if xla and (xla.edited or not xla.pinned) else None

    @property
    def telling_source(self) -> Source | None:
        """The source that best tells it from other runs. A run of prebuilt wheels alone has none."""
        return self.own_xla or self.sources.get("jax")

    @property
    def telling_commit(self) -> str:
        source = self.telling_source
        return source.commit if source else ""

    @property
    def sized_programs(self) -> list[Compiled]:
        """The programs that the workload compiled only to learn whether they fit."""
        return [program for program in self.compiled or () if program.batch is not None]

    def outcome(self) -> str:
        """Return the result in a few words."""
        words = self._what_happened()
        return words if self.executed else f"offline, {NOTHING_RAN}: {words}"

    @property
    def mark(self) -> str:
        return status_mark(self.status, executed=self.executed)

    def _what_happened(self) -> str:
        stage = self.current_stage
        if self.status == Status.QUEUED:
            return f"waiting for {self.waiting_for}" if self.waiting_for else "starting"
        if self.tests:
            return f"{self.tests.summary()} on {self.tests.backend}"
        if self.status in (Status.RUNNING, Status.PASSED, Status.FAILED) and (result := self._result_of_program()):
            return result
        if self.status == Status.PASSED and self.compiled:
            return f"compiled for {', '.join(program.target for program in self.compiled)}"
        if self.status == Status.PASSED:
            return _REACHED[self.until]
        if stage is None:
            return ""
        return f"in {self.label_of(stage)}" if self.is_live else f"at {self.label_of(stage)}"

    def _result_of_program(self) -> str:
        if self.command:
            return self.command.summary()
        if self.module:
            return self.module.outcome(has_passed=self.status == Status.PASSED)
        return self.fit_verdicts()

    def fit_verdicts(self) -> str:
        return ", ".join(program.verdict() for program in self.sized_programs)
