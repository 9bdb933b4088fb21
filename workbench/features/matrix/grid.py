"""A matrix with the present state of each cell's run, laid out in rows and columns."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from workbench.base.settings import Home
from workbench.base.text import MARKS
from workbench.base.vocabulary import Status
from workbench.engine.records.record import Record
from workbench.engine.studies.model import NOT_EXECUTED
from workbench.features.matrix.model import Cell, Matrix, short_name

# What passed offline was only compiled, and is shown so.
_COMPILED = "compiled"


class CellState(StrEnum):
    """The status of a cell's run, or why it has none."""

    PENDING = "pending"
    REFUSED = "refused"
    QUEUED = "queued"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    LOST = "lost"

    @property
    def is_final(self) -> bool:
        return self not in (CellState.PENDING, CellState.QUEUED, CellState.RUNNING)


class Entry(NamedTuple):
    """A cell, and the record of its run."""

    cell: Cell
    record: Record | None

    @property
    def state(self) -> CellState:
        if self.record:
            return CellState(self.record.status)
        return CellState.REFUSED if self.cell.refused else CellState.PENDING

    @property
    def word(self) -> str:
        """The state as it is shown."""
        if self.record and self.state == CellState.PASSED and not self.record.executed:
            return _COMPILED
        return self.state

    @property
    def detail(self) -> str:
        """The result of the cell's run in a line, or why it has no run."""
        if self.record:
            return self._describe_run(self.record)
        if refusal := self.cell.refused:
            return f"{refusal.message} Fix: {refusal.fix}" if refusal.fix else refusal.message
        return "not started"

    def _describe_run(self, record: Record) -> str:
        words = f"run {record.id}"
        if self.cell.reused:
            words += ", from before"
        words += f": {record.outcome()}"
        if record.findings and not record.tests:
            words += f": {record.findings[0].cause}"
        return words

    def __str__(self) -> str:
        """Return the text of the cell's place in the grid."""
        if self.record is None:
            return f"{MARKS[self.state]} {self.word}"
        if self.state == CellState.RUNNING and (stage := self.record.current_stage):
            return f"{self.record.mark} {stage.name}"
        return f"{self.record.mark} {self.word}"


class Grid:
    """The last axis that varies runs across, and the others down."""

    def __init__(self, home: Home, matrix: Matrix) -> None:
        self.home = home
        self.matrix = matrix
        self.entries = [Entry(cell, cell.record(home)) for cell in matrix.cells]
        axes = list(matrix.cells[0].values)
        self.varied_axes = [axis for axis in axes if len(self._values_of(axis)) > 1]
        across = (self.varied_axes or axes)[-1]
        values_across = self._values_of(across)
        self.columns = [f"{across} {short_name(value)}" for value in values_across]
        # By the row's label. An excluded cell is None.
        self.rows: dict[str, list[Entry | None]] = {}
        for entry in self.entries:
            row = self.rows.setdefault(entry.cell.label(without=across), [None] * len(self.columns))
            row[values_across.index(entry.cell.values[across])] = entry

    def _values_of(self, axis: str) -> list[str]:
        return list(dict.fromkeys(cell.values[axis] for cell in self.matrix.cells))

    def title(self) -> str:
        is_only_compiled = self.matrix.status == Status.PASSED and not self.matrix.executed
        return f"Matrix {self.matrix.id} {_COMPILED if is_only_compiled else self.matrix.status}"

    def summary(self) -> str:
        """Return how many cells are in each state."""
        counts = Counter(entry.word for entry in self.entries)
        words = ", ".join(f"{count} {word}" for word, count in counts.items())
        return words if self.matrix.executed else f"{words} ({NOT_EXECUTED})"

    @property
    def exit_code(self) -> int:
        if self.matrix.status == Status.CANCELLED:
            return 130
        states = {entry.state for entry in self.entries}
        if self.matrix.error or states - {CellState.PASSED, CellState.REFUSED}:
            return 1
        return max((cell.refused.exit_code for cell in self.matrix.cells if cell.refused), default=0)
