"""Leading from a failed run, or from any log, to its causes."""

from pathlib import Path
from typing import NamedTuple

from workbench.adapters.logs.diagnosis import Finding, diagnose
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import Status
from workbench.engine.records.folder import find_run
from workbench.engine.records.record import Record
from workbench.features.history.log_files import STANDARD_INPUT, as_plain_file
from workbench.features.history.service import names_a_run, no_such_log


class Causes(NamedTuple):
    findings: list[Finding]
    # The run's record, if they are from there.
    record: Record | None = None
    is_log_empty: bool = False


def find_causes(home: Home, name: str) -> Causes:
    """Return what went wrong in a run or a log file. A run that reached its end has recorded that."""
    if not names_a_run(name):
        return _causes_in_file(name)
    run = find_run(home, name)
    record = run.read()
    if record and record.status in (Status.PASSED, Status.FAILED):
        return Causes(record.findings, record)
    return Causes(diagnose(run.log))


def _causes_in_file(name: str) -> Causes:
    path = STANDARD_INPUT if name == "-" else Path(name)
    if path.is_dir():
        raise BadInput(f"{name} is a folder.", f"Name a log in it, or join them: cat {path}/* | workbench explain -")
    if not path.exists():
        raise no_such_log(name)
    with as_plain_file(path) as log:
        return Causes(diagnose(log), is_log_empty=log.stat().st_size == 0)
