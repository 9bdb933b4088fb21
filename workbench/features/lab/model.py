"""What the lab stores: its part of a plan, and what it has found so far."""

from pathlib import Path

import msgspec

from workbench.adapters.testing.lanes import Lane
from workbench.base.process import Step
from workbench.base.storage import Stored, load, save
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.module_result import ModuleVerdict


class Replaying(msgspec.Struct, frozen=True):
    """How modules are replayed on one build."""

    server: Step
    # Each lane has one trial at a time.
    lanes: list[Lane]
    # XLA's flags, from the shell and from the recipe.
    flags: list[str]
    # Replays a module once under the recipe's debug switches, if any is on.
    debugging: Step | None = None


class LabPlan(msgspec.Struct):
    module: Replaying | None = None


class Shrunk(msgspec.Struct):
    """`before` and `after` count instructions. `trials` leaves out those that made the shapes smaller."""

    before: int
    after: int
    trials: int
    file: str
    shape_trials: int = 0
    # The time that all trials took.
    seconds: float = 0.0


class Blame(msgspec.Struct):
    # Each pass whose removal cures it.
    passes: list[str] = []
    guilty: str | None = None
    # Why that pass is taken to be guilty, or why none is.
    evidence: str = ""
    # The fewest of the given flags that cause it.
    flags: list[str] = []
    # Flags that each avoid it.
    cures: list[str] = []
    # In a triage, those of them that also avoid it in the whole module.
    cures_whole: list[str] | None = None
    trials: int = 0


class FirstNan(msgspec.Struct):
    instruction: str | None = None
    opcode: str | None = None
    op_name: str | None = None
    source: str | None = None
    in_loop: bool = False
    # Whether the module's outputs hold a NaN.
    reaches_output: bool = False


class ReleaseVerdict(msgspec.Struct):
    version: str
    verdict: ModuleVerdict
    # None when that can't be told.
    has_fault: bool | None
    detail: str = ""


class Findings(Stored, kw_only=True):
    # Where the module came from, and XLA's flags for it.
    source: str = ""
    flags: list[str] = []
    # The module as it stands: as given, and later the smallest so far.
    file: str = ""
    # What is going on, while something is.
    doing: str = ""
    notes: list[str] = []
    shrunk: Shrunk | None = None
    blame: Blame | None = None
    nan: FirstNan | None = None
    releases: list[ReleaseVerdict] = []
    report: str | None = None

    @property
    def first_bad(self) -> str | None:
        """The release from which on all have the fault, if the one just before it is known not to."""
        others = [index for index, release in enumerate(self.releases) if not release.has_fault]
        if not others or self.releases[others[-1]].has_fault is None or others[-1] + 1 == len(self.releases):
            return None
        return self.releases[others[-1] + 1].version


def lab_folder(run: RunFolder) -> Path:
    return run.path / "lab"


def read_findings(run: RunFolder) -> Findings:
    return load(lab_folder(run) / "findings.json", Findings) or Findings()


def write_findings(run: RunFolder, findings: Findings) -> None:
    save(lab_folder(run) / "findings.json", findings)
