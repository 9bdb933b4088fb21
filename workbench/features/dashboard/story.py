"""All that Home tells about one run, beyond how it ended."""

from itertools import islice
from typing import NamedTuple

from workbench.adapters.testing.results import read_results
from workbench.base.settings import Home
from workbench.base.vocabulary import Outcome, Status
from workbench.engine.records.baselines import RECENT_RUNS, baseline_runs
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.features.compare.changes import Changes, changes_between
from workbench.features.compare.service import run_before

_RUNS_IN_TREND = 20


class Background(NamedTuple):
    # By file, the outcome of each test.
    outcomes: dict[str, list[Outcome]]
    # None for the first run.
    changes: Changes | None
    # This run and those before it that did the same work to the end, oldest first.
    alike: list[Record]


def read_background(home: Home, record: Record) -> Background:
    by_file = read_results(RunFolder(home, record.id).results).by_file()
    outcomes = {file: [result.outcome for result in results] for file, results in by_file.items()}
    before = run_before(home, record)
    changes = changes_between(home, before, record) if before else None
    recent = islice(baseline_runs(home, record.study, before=record.id + 1), RECENT_RUNS)
    alike = [other for other in recent if _did_the_same(other, record)]
    return Background(outcomes, changes, alike[:_RUNS_IN_TREND][::-1])


def _did_the_same(other: Record, record: Record) -> bool:
    has_finished = other.status in (Status.PASSED, Status.FAILED) and other.stages[-1:] == [other.current_stage]
    return has_finished and other.selection == record.selection and other.until == record.until
