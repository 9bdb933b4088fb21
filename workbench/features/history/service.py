"""Finding runs and logs, and leading from a failure to its cause."""

import sys
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.logs.diagnosis import Finding, diagnose
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import Status
from workbench.engine.records.folder import find_run, recorded_runs
from workbench.engine.records.record import Record
from workbench.features.history.model import ListedRun


def newest_runs(home: Home, limit: int | None) -> list[ListedRun]:
    """Return up to `limit` runs, newest first. With 0 or None, return all."""
    count = min(limit, sys.maxsize) if limit else None
    return [ListedRun(folder, folder.read()) for folder in islice(recorded_runs(home), count)]


def _names_a_run(name: str) -> bool:
    return name.isdecimal() or name == "last"


def find_log(home: Home, name: str) -> Path:
    """Return the log that `name` means: a run's, or any file."""
    if _names_a_run(name):
        return find_run(home, name).log
    if not Path(name).is_file():
        raise BadInput(f"There is no log file {name}.", "Give a file's path, a run's number, or 'last'.")
    return Path(name)


class Causes(NamedTuple):
    findings: list[Finding]
    # The run's record, if they are from there.
    record: Record | None = None


def find_causes(home: Home, name: str) -> Causes:
    """Return what went wrong in a run or a log file. A run that reached its end has recorded that."""
    record = find_run(home, name).read() if _names_a_run(name) else None
    if record and record.status in (Status.PASSED, Status.FAILED):
        return Causes(record.findings, record)
    return Causes(diagnose(find_log(home, name)))
