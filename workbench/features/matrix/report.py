"""A matrix's results: as reports, as JSON and as JUnit."""

from pathlib import Path
from xml.etree import ElementTree

import msgspec

from workbench.adapters.testing.junit import as_document, suites_of
from workbench.adapters.testing.results import Result, Results, read_results
from workbench.base.reports.blocks import Line, Report, Table, Title
from workbench.base.reports.markdown import render_markdown
from workbench.base.settings import Home
from workbench.base.vocabulary import Level, Outcome
from workbench.engine.records.folder import RunFolder
from workbench.engine.studies.model import StudySummary
from workbench.features.matrix.grid import CellState, Entry, Grid
from workbench.features.matrix.model import Matrix
from workbench.features.matrix.rocm_changes import rocm_changes

_JUNIT_OUTCOMES = {CellState.PASSED: Outcome.PASSED, CellState.FAILED: Outcome.FAILED}


def overview(grid: Grid) -> Report:
    """Return all but the cells, for a front end that draws those itself."""
    matrix = grid.matrix
    title = Title(f"{grid.title()}  {grid.summary()}", matrix.status, matrix.standing.mark)
    return [title, *_notes(grid), *_warnings(grid)]


def brief_report(grid: Grid) -> Report:
    """Return the grid and the cells that have not passed. The result comes last, where a terminal shows it."""
    problems = [_cell_line(entry) for entry in grid.entries if entry.state != CellState.PASSED]
    return [_table(grid), *problems, *_notes(grid), Line(f"{grid.title()}: {grid.summary()}.")]


def full_report(grid: Grid) -> Report:
    """Return the grid and a line for every cell."""
    cells = [_cell_line(entry, indent=1) for entry in grid.entries]
    return [Title(f"Matrix {grid.matrix.id}: {grid.summary()}"), _table(grid), *_notes(grid), *_warnings(grid), *cells]


def summary(home: Home, matrix: Matrix) -> StudySummary:
    grid = Grid(home, matrix)
    return StudySummary(grid.summary(), full_report(grid))


def grid_markdown(grid: Grid) -> str:
    return render_markdown(full_report(grid))


def _table(grid: Grid) -> Table:
    rows = []
    for label, entries in grid.rows.items():
        rows.append([label, *(str(entry) if entry else "excluded" for entry in entries)])
    return Table(["", *grid.columns], rows)


def _cell_line(entry: Entry, indent: int = 0) -> Line:
    return Line(f"{entry.cell.label()}: {entry.detail}", indent=indent)


def _notes(grid: Grid) -> Report:
    """Return what each step of ROCm did, and what stopped the matrix itself."""
    notes: Report = [Line(sentence) for sentence in rocm_changes(grid)]
    if grid.matrix.error:
        notes.append(Line(grid.matrix.error.message, Level.ERROR))
    return notes


def _warnings(grid: Grid) -> Report:
    return [Line(warning, Level.WARNING) for warning in grid.matrix.warnings]


def grid_records(grid: Grid) -> list[dict[str, object]]:
    """Return the fields of each run's record, with its cell's values as `cell`."""
    return [msgspec.structs.asdict(record) | {"cell": cell.values} for cell, record in grid.entries if record]


def grid_junit(grid: Grid) -> bytes:
    """Return every cell's tests. Each cell is a test case too, so that one that reached no test is no pass."""
    suites: list[ElementTree.Element] = []
    for entry in grid.entries:
        results = Results(Path())
        if entry.cell.run:
            results = read_results(RunFolder(grid.home, entry.cell.run).results)
        outcome = _JUNIT_OUTCOMES.get(entry.state, Outcome.ERROR)
        seconds = entry.record.elapsed() if entry.record else 0
        results.tests["cell::run"] = Result("cell::run", outcome, seconds, entry.detail)
        suites += suites_of(results, f"{entry.cell.label()}: ", executed=grid.matrix.executed)
    return as_document(suites)
