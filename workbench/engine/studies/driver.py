"""The detached process of a study, which starts the runs that a strategy asks for and waits for them."""

import os
import signal
import time
from collections.abc import Callable
from typing import Any, Generic

from workbench.base import detached
from workbench.base.debug_log import explained
from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.json_values import decode
from workbench.base.settings import Home
from workbench.base.vocabulary import Status
from workbench.engine.planning.checks.overruling import refuse_unless_ready
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Failure, Record
from workbench.engine.runs.launch import start_run
from workbench.engine.studies.control import cancel_own_runs
from workbench.engine.studies.environments import borrow, give_back_all
from workbench.engine.studies.folder import S, StudyFolder
from workbench.engine.studies.strategy import Finish, Job, Start, Strategy
from workbench.engine.studies.variables import set_variables

_POLL_SECONDS = 0.05


def drive_study(
    kind: type[StudyFolder[S]], make_strategy: Callable[[StudyFolder[S], S], Strategy[Any]], number: str, lock: str
) -> None:
    """Drive a study until it ends or needs the user. `number` and `lock` are the arguments of the detached process."""
    recipe = decode(detached.take_over(lock), Recipe)
    folder = kind(Home(), int(number))
    signal.signal(signal.SIGINT, lambda *_: folder.cancel_request.touch())
    study = folder.study()
    study.recipe = with_secrets(recipe)
    study.pid = os.getpid()
    folder.write(study)
    set_variables(study.variables or {})
    try:
        study.status = _Driver(folder, study, make_strategy(folder, study)).run()
    except Cancelled:
        study.status = Status.CANCELLED
    except Exception as error:
        failure = explained(error)
        study.status = Status.FAILED
        study.error = Failure(failure.message, failure.fix, failure.exit_code, failure.kind)
    # While a study waits for a verdict, the user is trying the wheels of its last run.
    if study.status != Status.WAITING:
        give_back_all(folder.home, study)
    folder.write(study)


class _Driver(Generic[S, Job]):
    def __init__(self, folder: StudyFolder[S], study: S, strategy: Strategy[Job]) -> None:
        self._folder = folder
        self._study = study
        self._strategy = strategy
        # The runs whose end the strategy has yet to hear of.
        self._watched = [RunFolder(folder.home, number) for number in study.used_runs()]

    def run(self) -> Status:
        """Do what the strategy says until it finishes or the user cancels, and return the study's status."""
        while True:
            live = self._poll_runs()
            action = self._strategy.next_action(live)
            if isinstance(action, Finish):
                return action.status
            if self._folder.cancel_request.exists():
                cancel_own_runs(self._folder, self._study)
                self._poll_runs()
                return Status.CANCELLED
            if isinstance(action, Start):
                self._start(action.job)
            else:
                time.sleep(_POLL_SECONDS)

    def _poll_runs(self) -> dict[int, Record]:
        """Tell the strategy of each run that has ended, and return the records of the others."""
        live = {}
        for run in self._watched:
            record = run.read()
            if record and record.is_live:
                live[run.id] = record
            else:
                self._strategy.on_ended(run, record)
        still_watched = [run for run in self._watched if run.id in live]
        if still_watched != self._watched:
            self._watched = still_watched
            self._folder.write(self._study)
        return live

    def _start(self, job: Job) -> None:
        folder = self._folder
        try:
            plan = self._strategy.plan(job)
            refuse_unless_ready(plan)
            if borrow(folder.home, plan, folder.name):
                self._note_loan(plan.env.name)
            run = start_run(folder.home, plan, folder.name)
        except WorkbenchError as error:
            self._strategy.on_refused(job, error)
        else:
            self._watched.append(run)
            self._strategy.on_started(job, run)
        folder.write(self._study)

    def _note_loan(self, environment: str) -> None:
        """Save the loan before a run changes the environment, so that a lost study can still give it back."""
        if environment not in self._study.borrowed:
            self._study.borrowed.append(environment)
            self._folder.write(self._study)
