"""Starting, stopping, resuming and cancelling a study, from outside its driver."""

import os
import socket
import time

from workbench.base import detached
from workbench.base.errors import NotReady
from workbench.base.json_values import encode
from workbench.base.storage import try_lock
from workbench.base.vocabulary import Status
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.folder import RunFolder
from workbench.engine.runs.launch import cancel_run
from workbench.engine.studies.environments import give_back_all
from workbench.engine.studies.folder import S, StudyFolder
from workbench.engine.studies.variables import current_variables

_LOCK_PATIENCE_SECONDS = 5


def start_driver(folder: StudyFolder[S], study: S) -> None:
    """Save a new or stopped study as running, and start its detached driver."""
    recipe = with_secrets(study.recipe, was_stored=bool(study.id))
    lock = _take_lock(folder)
    try:
        folder.cancel_request.unlink(missing_ok=True)
        study.id = folder.id
        study.status = Status.RUNNING
        study.error = None
        study.warnings = []
        study.host = socket.gethostname()
        study.executed = not recipe.is_offline
        study.created = study.created or time.time()
        if study.variables is None:
            study.variables = current_variables()
        folder.write(study)
        detached.spawn(folder.DRIVER, folder.path, lock, encode(recipe), folder.home.variables())
    finally:
        os.close(lock)


def _take_lock(folder: StudyFolder[S]) -> int:
    deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
    # A reader holds the lock for an instant, and so does a driver that has just saved its last status.
    while (lock := try_lock(folder.lock)) is None:
        if time.monotonic() > deadline:
            raise NotReady(f"{folder.name.capitalize()} is already going.", "Wait for it, or cancel it.")
        time.sleep(0.02)
    return lock


def stop_driver(folder: StudyFolder[S]) -> S:
    """Have the driver, if there is one, cancel its runs and end. Return the study once it has."""
    if folder.study().is_live:
        folder.cancel_request.touch()
    while (study := folder.study()).is_live:
        time.sleep(0.05)
    return study


def resume_study(folder: StudyFolder[S]) -> None:
    """Start a new driver, unless the study has one."""
    study = folder.study()
    if not study.is_live:
        start_driver(folder, study)


def cancel_study(folder: StudyFolder[S]) -> S:
    """Cancel the study and its runs, give its environments back, and return it."""
    study = stop_driver(folder)
    # These two have no driver that would do it.
    if study.status in (Status.LOST, Status.WAITING):
        cancel_own_runs(folder, study)
        study.status = Status.CANCELLED
        give_back_all(folder.home, study)
        folder.write(study)
    return study


def cancel_own_runs(folder: StudyFolder[S], study: S) -> None:
    """Cancel the runs that the study started. One that it only reuses is someone else's, and goes on."""
    for number in study.used_runs():
        run = RunFolder(folder.home, number)
        record = run.read()
        if record and record.study == folder.name:
            cancel_run(run)
