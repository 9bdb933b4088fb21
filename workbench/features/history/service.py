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
        raise _no_such_log(name)
    return Path(name)


def _no_such_log(name: str) -> BadInput:
    return BadInput(f"There is no log file {name}.", "Give a file's path, a run's number, or 'last'.")


class Causes(NamedTuple):
    findings: list[Finding]
    # The run's record, if they are from there.
    record: Record | None = None
    is_log_empty: bool = False


def find_causes(home: Home, name: str) -> Causes:
    """Return what went wrong in a run or a log file. A run that reached its end has recorded that."""
    if not _names_a_run(name):
        return _causes_in_file(name)
    run = find_run(home, name)
    record = run.read()
    if record and record.status in (Status.PASSED, Status.FAILED):
        return Causes(record.findings, record)
    return Causes(diagnose(run.log))


def _causes_in_file(name: str) -> Causes:
    # Listing runs needs no unpacking.
    from workbench.features.history.log_files import STANDARD_INPUT, as_plain_file

    path = STANDARD_INPUT if name == "-" else Path(name)
    if path.is_dir():
        raise BadInput(f"{name} is a folder.", f"Name a log in it, or join them: cat {path}/* | workbench explain -")
    if not path.exists():
        raise _no_such_log(name)
    with as_plain_file(path) as log:
        return Causes(diagnose(log), is_log_empty=log.stat().st_size == 0)
