"""A matrix as it is stored."""

from pathlib import Path
from typing import ClassVar

import msgspec

from workbench.adapters.sources.spec import parse_source
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.base.vocabulary import Level
from workbench.engine.planning.checks.overruling import ChecksFailed
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Resolved
from workbench.engine.records.record import Failure, Record
from workbench.engine.studies.folder import StudyFolder
from workbench.engine.studies.model import Study


class Cell(msgspec.Struct):
    # By axis.
    values: dict[str, str]
    run: int | None = None
    # The run is an earlier one that had already done just this.
    reused: bool = False
    refused: Failure | None = None
    # The trees as they were at the start, so that a branch that moves can't split the matrix.
    resolved: Resolved | None = None

    @property
    def is_pending(self) -> bool:
        return self.run is None and self.refused is None

    def refuse(self, error: WorkbenchError) -> None:
        """Note why the cell can't run. Of several checks that failed, the first is enough."""
        if isinstance(error, ChecksFailed):
            first = next(check for check in error.checks if check.level == Level.ERROR)
            self.refused = Failure(first.message, first.fix, error.exit_code)
        else:
            self.refused = Failure(error.message, error.fix, error.exit_code)

    def label(self, *, without: str = "") -> str:
        """Return the cell's values in short, apart from that of the axis `without`."""
        return ", ".join(f"{axis} {short_name(value)}" for axis, value in self.values.items() if axis != without)

    def record(self, home: Home) -> Record | None:
        return RunFolder(home, self.run).read() if self.run else None


def short_name(value: str) -> str:
    """Return the ref of a source, the last part of a path, or else the value itself."""
    if "@" in value and (ref := parse_source(value).ref):
        return ref
    return Path(value).name if value.startswith("/") else value


class Matrix(Study, kw_only=True):
    REUSES_RUNS: ClassVar[bool] = True

    cells: list[Cell]

    def used_runs(self) -> list[int]:
        return [cell.run for cell in self.cells if cell.run]


class MatrixFolder(StudyFolder[Matrix]):
    NOUN = "matrix"
    PLURAL = "matrices"
    DRIVER = "workbench.features.matrix.strategy:drive"
    KIND = Matrix
