"""A matrix's results: as a grid, in Markdown and as JUnit."""

from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from workbench.adapters.testing.junit import as_document, suites_of
from workbench.adapters.testing.results import Result, Results, read_results
from workbench.base.reports.markdown import as_markdown, markdown_table
from workbench.base.settings import Home
from workbench.base.text import MARKS, counted
from workbench.base.vocabulary import Outcome, Status
from workbench.engine.records.failure_kinds import is_mishap, migrate_failure
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.studies.folder import NOT_EXECUTED
from workbench.features.compare.service import compare_runs
from workbench.features.matrix.model import Cell, Matrix, short


class Entry(NamedTuple):
    cell: Cell
    record: Record | None

    @property
    def status(self) -> str:
        return self.record.status if self.record else "refused" if self.cell.refused else "pending"

    @property
    def detail(self) -> str:
        if self.record is None:
            return (
                f"{self.cell.refused.message} Fix: {self.cell.refused.fix}".removesuffix(" Fix: ")
                if self.cell.refused
                else "not started"
            )
        cause = f": {self.record.findings[0].cause}" if self.record.findings and not self.record.tests else ""
        run = f"run {self.record.id}"
        if self.cell.reused:
            run += ", from before"
        return f"{run}: {self.record.outcome()}{cause}"

    @property
    def word(self) -> str:
        """The status as it is shown. What passed offline was only compiled."""
        return "compiled" if self.record and self.status == Status.PASSED and not self.record.executed else self.status

    def __str__(self) -> str:
        stage = self.record.current_stage if self.record and self.status == Status.RUNNING else None
        return f"{self.record.mark if self.record else MARKS[self.status]} {stage.name if stage else self.word}"


class Grid:
    """The last axis that varies runs across, and the others down. An excluded cell is None."""

    def __init__(self, home: Home, matrix: Matrix) -> None:
        self.home, self.matrix = home, matrix
        self.entries = [Entry(cell, cell.record(home)) for cell in matrix.cells]
        values = {
            axis: list(dict.fromkeys(cell.values[axis] for cell in matrix.cells)) for axis in matrix.cells[0].values
        }
        self.varied = [axis for axis in values if len(values[axis]) > 1]
        across = (self.varied or list(values))[-1]
        self.columns = [f"{across} {short(value)}" for value in values[across]]
        self.rows: dict[str, list[Entry | None]] = {}
        for entry in self.entries:
            row = self.rows.setdefault(entry.cell.label(across), [None] * len(self.columns))
            row[values[across].index(entry.cell.values[across])] = entry

    def table(self) -> tuple[list[str], list[list[str]]]:
        return ["", *self.columns], [
            [label, *(str(entry or "excluded") for entry in row)] for label, row in self.rows.items()
        ]

    def title(self) -> str:
        is_only_compiled = self.matrix.status == Status.PASSED and not self.matrix.executed
        return f"Matrix {self.matrix.id} {'compiled' if is_only_compiled else self.matrix.status}"

    def summary(self) -> str:
        counts = ", ".join(f"{count} {word}" for word, count in Counter(entry.word for entry in self.entries).items())
        return counts if self.matrix.executed else f"{counts} ({NOT_EXECUTED})"

    @property
    def exit_code(self) -> int:
        if self.matrix.status == Status.CANCELLED:
            return 130
        if self.matrix.error or any(entry.status not in ("passed", "refused") for entry in self.entries):
            return 1
        return max((entry.cell.refused.exit_code for entry in self.entries if entry.cell.refused), default=0)

    def rocm_verdicts(self) -> list[str]:
        """When ROCm alone varies, what each step from one to the next did."""
        if self.varied != ["rocm"] or self.matrix.is_live:
            return []
        subject = "ROCm" if self.matrix.executed else "For compiling alone, ROCm"
        return [
            f"{subject} {short(old.cell.values['rocm'])} → {short(new.cell.values['rocm'])}: {self._change(old, new)}"
            for old, new in pairwise(self.entries)
        ]

    def _change(self, old: Entry, new: Entry) -> str:
        if not old.record or not new.record or not {old.status, new.status} <= {"passed", "failed"}:
            return "not known, since one of the two did not run."
        if mishap := next((entry for entry in (old, new) if self._had_a_mishap(entry)), None):
            return f"not known, since a run failed for another reason ({mishap.detail})."
        if old.record.tests and new.record.tests:
            comparison = compare_runs(self.home, old.record, new.record)
            if broken := comparison.newly_failing:
                return f"it breaks {counted(len(broken), 'test')}: {', '.join(broken[:5])}."
            if untested := [*comparison.no_longer_run, *comparison.newly_skipped]:
                return f"{counted(len(untested), 'test')} no longer ran: {', '.join(untested[:5])}."
        if old.status == Status.PASSED:
            return "it breaks nothing." if new.status == Status.PASSED else f"it breaks JAX ({new.detail})."
        return (
            "it mends what failed."
            if new.status == Status.PASSED
            else "both fail, and no test fails that passed before."
        )

    def _had_a_mishap(self, entry: Entry) -> bool:
        assert entry.record is not None
        migrate_failure(RunFolder(self.home, entry.record.id), entry.record, [])
        return is_mishap(entry.record)

    def markdown(self) -> str:
        details = [f"- {as_markdown(entry.cell.label())}: {as_markdown(entry.detail)}" for entry in self.entries]
        parts = [
            f"# Matrix {self.matrix.id}: {self.summary()}",
            markdown_table(*self.table()),
            *map(as_markdown, self.rocm_verdicts()),
            *map(as_markdown, self.matrix.warnings),
        ]
        return "\n\n".join([*parts, "\n".join(details)]) + "\n"

    def junit(self) -> bytes:
        """Each cell is a test case too, so that one that never reached its tests can't read as a pass."""
        suites: list[ElementTree.Element] = []
        for entry in self.entries:
            results = read_results(RunFolder(self.home, entry.cell.run).results) if entry.cell.run else Results(Path())
            outcome = Outcome(entry.status) if entry.status in (Status.PASSED, Status.FAILED) else Outcome.ERROR
            results.tests["cell::run"] = Result(
                "cell::run", outcome, entry.record.elapsed() if entry.record else 0, entry.detail
            )
            suites += suites_of(results, f"{entry.cell.label()}: ", executed=self.matrix.executed)
        return as_document(suites)
