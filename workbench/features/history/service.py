"""Finding runs and logs, and leading from a failure to its cause."""

import re
import sys
from itertools import islice
from pathlib import Path

from workbench.adapters.logs.diagnosis import Finding, Location, diagnose, location_in
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import Status
from workbench.engine.records.folder import find_run, recorded_runs
from workbench.engine.records.record import Record
from workbench.features.history.model import ListedRun

# What a compiler under Bazel puts before a path in the workspace.
_WORKSPACE_PREFIX = re.compile(r"^(.*/execroot/[^/]+/|/proc/self/cwd/|\./)")
_EXTERNAL_PATH = re.compile(r"(?:.*/)?external/(?P<repository>xla|jax)[~+]?/(?P<path>.*)")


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


def find_causes(home: Home, name: str) -> list[Finding]:
    """Return what went wrong in a run or a log file. A run that reached its end has recorded that."""
    record = find_run(home, name).read() if _names_a_run(name) else None
    if record and record.status in (Status.PASSED, Status.FAILED):
        return record.findings
    return diagnose(find_log(home, name))


def first_error_in_source(record: Record) -> Location | None:
    """Return where the first compile error is in the user's own checkout."""
    for finding in record.findings:
        location = location_in(finding.text) if finding.id == "compile-error" else None
        if location and (file := _file_in_checkout(record, location.path)):
            return location._replace(path=str(file))
    return None


def _file_in_checkout(record: Record, compiled_path: str) -> Path | None:
    """Return the user's file for a path that the compiler named."""
    path = _WORKSPACE_PREFIX.sub("", compiled_path)
    source_names = ["jax", "plugin_repo"]
    if external := _EXTERNAL_PATH.match(path):
        path = external["path"]
        source_names = [external["repository"]]
    for name in source_names:
        source = record.sources.get(name)
        if not source or not source.path:
            continue
        for file in (Path(source.path, path), Path(source.path, "jax_rocm_plugin", path)):
            if file.is_file():
                return file
    return None
