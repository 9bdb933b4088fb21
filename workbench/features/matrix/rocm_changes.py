"""What each step from one ROCm to the next did, in a matrix where only ROCm varies."""

from collections.abc import Sequence
from itertools import pairwise

from workbench.base.settings import Home
from workbench.base.text import counted
from workbench.engine.records.failure_kinds import is_mishap, migrate_failure
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.features.compare.service import compare_runs
from workbench.features.matrix.grid import CellState, Entry, Grid
from workbench.features.matrix.model import short_name

_TESTS_NAMED = 5


def rocm_changes(grid: Grid) -> list[str]:
    """Return a sentence for each step, once such a matrix has ended."""
    if grid.varied_axes != ["rocm"] or grid.matrix.is_live:
        return []
    subject = "ROCm" if grid.matrix.executed else "For compiling alone, ROCm"
    sentences = []
    for old, new in pairwise(grid.entries):
        step = f"{short_name(old.cell.values['rocm'])} → {short_name(new.cell.values['rocm'])}"
        sentences.append(f"{subject} {step}: {_describe_change(grid.home, old, new)}")
    return sentences


def _describe_change(home: Home, old: Entry, new: Entry) -> str:
    if not old.record or not new.record or not {old.state, new.state} <= {CellState.PASSED, CellState.FAILED}:
        return "not known, since one of the two did not run."
    for entry in (old, new):
        if entry.record and _had_a_mishap(home, entry.record):
            return f"not known, since a run failed for another reason ({entry.detail})."
    if words := _describe_changed_tests(home, old.record, new.record):
        return words
    if new.state == CellState.PASSED:
        return "it breaks nothing." if old.state == CellState.PASSED else "it mends what failed."
    if old.state == CellState.PASSED:
        return f"it breaks JAX ({new.detail})."
    return "both fail, and no test fails that passed before."


def _had_a_mishap(home: Home, record: Record) -> bool:
    migrate_failure(RunFolder(home, record.id), record, [])
    return is_mishap(record)


def _describe_changed_tests(home: Home, old: Record, new: Record) -> str:
    """Return which tests newly fail, or else which no longer run, or "" if neither."""
    if not old.tests or not new.tests:
        return ""
    comparison = compare_runs(home, old, new)
    if broken := comparison.newly_failing:
        return f"it breaks {counted(len(broken), 'test')}: {_first_few(broken)}."
    if untested := [*comparison.no_longer_run, *comparison.newly_skipped]:
        return f"{counted(len(untested), 'test')} no longer ran: {_first_few(untested)}."
    return ""


def _first_few(tests: Sequence[str]) -> str:
    return ", ".join(tests[:_TESTS_NAMED])
