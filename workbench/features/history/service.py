"""Finding runs and their logs."""

import sys
from itertools import islice
from pathlib import Path

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.engine.records.folder import RunFolder, find_run, run_numbers
from workbench.features.history.model import ListedRun


def newest_runs(home: Home, limit: int | None) -> list[ListedRun]:
    """Return up to `limit` runs, newest first. With 0 or None, return all."""
    count = min(limit, sys.maxsize) if limit else None
    folders = (RunFolder(home, number) for number in run_numbers(home))
    runs = (ListedRun(folder, folder.read()) for folder in folders)
    # A run that is just starting has neither a record nor a problem.
    return list(islice((run for run in runs if run.record or run.folder.problem()), count))


def names_a_run(name: str) -> bool:
    return name.isdecimal() or name == "last"


def find_log(home: Home, name: str) -> Path:
    """Return the log that `name` means: a run's, or any file."""
    if names_a_run(name):
        return find_run(home, name).log
    if not Path(name).is_file():
        raise no_such_log(name)
    return Path(name)


def no_such_log(name: str) -> BadInput:
    return BadInput(f"There is no log file {name}.", "Give a file's path, a run's number, or 'last'.")
