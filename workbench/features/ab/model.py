"""An experiment as it is stored: its two sides, each run, the answer, and the reasons for it."""

from enum import StrEnum
from pathlib import Path

import msgspec

from workbench.adapters.sources.kept import ChangedFile
from workbench.base.measure.intervals import Speed
from workbench.base.storage import Stored, load, load_problem
from workbench.base.text import MARKS
from workbench.base.vocabulary import Level, Status
from workbench.engine.records.plan import Resolved
from workbench.engine.records.record import EXIT_CODES
from workbench.engine.studies.folder import StudyFolder
from workbench.engine.studies.model import Standing, Study
from workbench.features.ab.options import AbOptions
from workbench.features.compare.model import Change, Difference, Programs


class SideName(StrEnum):
    A = "a"
    B = "b"


class Purpose(StrEnum):
    """What a run is for, in the order in which they come."""

    # It builds and installs, and needs no GPU.
    BUILD = "build"
    # It shows whether the side works, warms the machine's files up, and has the profiler and the dumps on.
    FIRST = "first"
    # It confirms what failed in a first run.
    REPEAT = "repeat"
    TIMED = "timed"


class Measure(StrEnum):
    """What is timed."""

    METRIC = "metric"
    MODULE = "module"
    STEPS = "steps"
    WHOLE = "whole"


class Side(msgspec.Struct):
    label: str
    # Every run has these very trees, whatever is edited meanwhile.
    resolved: Resolved
    # KEY=VALUE, for what the workbench has chosen on top of the user's --a or --b.
    implied: list[str] = []
    # Whether it installs into an environment that is kept for experiments.
    has_own_environment: bool = True
    # The site-packages of the user's environment, whose other packages that one can import.
    lent_packages: str = ""


class Trial(msgspec.Struct):
    """One run of one side."""

    side: SideName
    purpose: Purpose
    run: int = 0
    is_done: bool = False
    # How it ended, in words.
    outcome: str = ""
    # The stage that failed, by its label. A failed test is none.
    failed_stage: str = ""
    # A repeat would take long and end the same, as for a build or for a program that is too large.
    fails_for_certain: bool = False
    # Seconds, or the metric.
    value: float | None = None
    compile_seconds: float | None = None
    device_bytes: int | None = None
    host_bytes: int | None = None


class Changed(msgspec.Struct):
    """A test or a stage whose outcome differs. `is_confirmed` is None until it has been repeated."""

    name: str
    change: Change
    is_confirmed: bool | None = None


class Experiment(Study, kw_only=True):
    """It has `failed` without an `error` when B is slower or newly fails."""

    sides: dict[SideName, Side]
    # Whether both sides need the same wheels and packages.
    shares_environment: bool = False
    # A digest of the question, by which the same command finds it again.
    identity: str = ""
    # The hashes of the user's scripts at the start, by their paths.
    program_files: dict[str, str] = {}
    trials: list[Trial] = []
    # The GPUs that `any:N` came to, and the scheduler's nodes that the first run got.
    gpus: list[str] = []
    nodes: str = ""
    waiting_for: str = ""
    changed: list[Changed] = []
    newly_failing: list[str] = []
    fixed: list[str] = []
    # None while nothing can be timed.
    measure: Measure | None = None
    verdict: Speed | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    pairs: int = 0
    # Offline, the bytes that A's and B's largest program needs on each GPU.
    compiled_memory: tuple[int, int] | None = None
    diverges_at: int | None = None
    # How many runs of each side had losses to compare, at least.
    runs_with_losses: int = 0

    def used_runs(self) -> list[int]:
        return [trial.run for trial in self.trials]

    def runs_with_needed_wheels(self) -> list[int]:
        return [] if self.has_answer else [trial.run for trial in self.trials if trial.purpose != Purpose.TIMED]

    @property
    def has_answer(self) -> bool:
        return self.status in (Status.PASSED, Status.FAILED) and not self.error

    @property
    def standing(self) -> Standing:
        usual = super().standing
        if not self.has_answer or self.verdict is None:
            return usual
        if self.status == Status.PASSED and self.verdict == Speed.UNKNOWN:
            return Standing(MARKS[Level.WARNING], self.verdict, Level.WARNING)
        return usual._replace(word=self.verdict)

    @property
    def options(self) -> AbOptions:
        return self.recipe[AbOptions]

    @property
    def same_within(self) -> float:
        return float(self.options.same_within) / 100

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else EXIT_CODES.get(self.status, 0)

    def done(self, *purposes: Purpose) -> list[Trial]:
        return [trial for trial in self.trials if trial.is_done and trial.purpose in purposes]

    def latest(self, *purposes: Purpose) -> dict[SideName, Trial]:
        """Return the last finished trial of each side that has had one for these purposes, with A's first."""
        trials = {trial.side: trial for trial in self.done(*purposes)}
        return {side: trials[side] for side in SideName if side in trials}

    def timed_pairs(self) -> list[tuple[Trial, Trial]]:
        """Return A's and B's trial of each pair in which both gave a number."""
        timed = self.done(Purpose.TIMED)
        of_a, of_b = ([trial for trial in timed if trial.side == side] for side in SideName)
        return [(a, b) for a, b in zip(of_a, of_b, strict=False) if a.value and b.value]


class Explanation(Stored, kw_only=True):
    """What the two first runs differ in. It can be large, so it has a file of its own."""

    differences: list[Difference] = []
    files: list[ChangedFile] = []
    programs: Programs = msgspec.field(default_factory=Programs)

    def peak_memory(self) -> tuple[int, int] | None:
        """Return the bytes that each side's largest program needs, if the dumps tell."""
        hlo = self.programs.hlo
        if hlo is None:
            return None
        a, b = ([each.memory.total for each in side if each.memory] for side in (hlo.a, hlo.b))
        return (max(a), max(b)) if a and b else None


def whole_answer(experiment: Experiment, explanation: Explanation) -> dict[str, object]:
    """Return what `ab --json` prints."""
    programs = explanation.programs
    return msgspec.structs.asdict(experiment) | {
        "differences": explanation.differences,
        "kernels": programs.profile.kernels if programs.profile else [],
        "hlo": programs.hlo,
        "notes": programs.notes,
    }


class ExperimentFolder(StudyFolder[Experiment]):
    NOUN = "experiment"
    PLURAL = "experiments"
    DRIVER = "workbench.features.ab.strategy:drive"
    KIND = Experiment

    @property
    def explanation_file(self) -> Path:
        return self.path / "explanation.json"

    def explanation(self) -> Explanation:
        if explanation := load(self.explanation_file, Explanation):
            return explanation
        problem = load_problem(self.explanation_file, Explanation)
        return Explanation(programs=Programs(notes=[problem.message] if problem else []))
