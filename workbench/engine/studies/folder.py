"""A study's folder, and the detached driver that starts its runs. Like a run, it reads as lost once that is gone."""

import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from workbench.adapters.host.variables import repeatable, steering_variables
from workbench.base import detached
from workbench.base.debug_log import explained
from workbench.base.errors import BadInput, Cancelled, NotReady, WorkbenchError
from workbench.base.json_values import decode, encode
from workbench.base.settings import Home
from workbench.base.storage import Stored, load, load_problem, save, try_lock
from workbench.base.vocabulary import StageName, Status
from workbench.engine.features import installed_features, load_target
from workbench.engine.planning.checks.overruling import refuse_unless_ready
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Failure
from workbench.engine.runs.launch import start_run
from workbench.engine.studies.environments import borrow, give_back

NOT_EXECUTED = "compiled offline, nothing ran on a GPU"


class Study(Stored, kw_only=True):
    """What is stored about every kind of study."""

    # Whether an earlier run may stand in for one of its own.
    REUSES_RUNS: ClassVar[bool] = False

    id: int = 0
    status: Status = Status.RUNNING
    recipe: Recipe
    until: StageName
    error: Failure | None = None
    created: float = 0.0
    host: str = ""
    pid: int | None = None
    # False under the offline backend, as in a run's record.
    executed: bool = True
    # The inherited variables that steer JAX, XLA and ROCm, which all its runs get. None if they were not kept.
    variables: dict[str, str] | None = None
    # The user's environments that its runs have changed, and that it has yet to give back.
    borrowed: list[str] = []
    warnings: list[str] = []

    @property
    def is_live(self) -> bool:
        return self.status == Status.RUNNING

    def used_runs(self) -> list[int]:
        """Return the numbers of the runs that its answer rests on, finished or not."""
        raise NotImplementedError


S = TypeVar("S", bound=Study)


def current_variables() -> dict[str, str]:
    """Return this process's variables that can change a result, without its secrets and its place on the machine."""
    return repeatable(steering_variables(os.environ))


def _set_variables(variables: dict[str, str]) -> None:
    """Make these the only such variables, so that a study that is resumed from another shell asks the same question."""
    for name in current_variables():
        del os.environ[name]
    os.environ.update(repeatable(variables))


class StudyFolder(Generic[S]):
    NOUN: ClassVar[str]
    PLURAL: ClassVar[str]
    DRIVER: ClassVar[str]
    KIND: type[S]

    def __init__(self, home: Home, number: int) -> None:
        self.home = home
        self.id = number
        self.name = f"{self.NOUN} {number}"
        self.path = self.parent(home) / str(number)
        self.record_file = self.path / f"{self.NOUN}.json"
        self._cancel_request = self.path / "cancel"

    @classmethod
    def parent(cls, home: Home) -> Path:
        return home.data / cls.PLURAL

    @classmethod
    def new(cls, home: Home) -> Self:
        home.create()
        return cls(home, detached.claim_number(cls.parent(home)))

    @classmethod
    def all(cls, home: Home) -> Iterator[S]:
        """Newest first."""
        return filter(None, (cls(home, number).read() for number in detached.numbers_in(cls.parent(home))))

    @classmethod
    def unreadable(cls, home: Home) -> dict[int, WorkbenchError]:
        """Return, by number, why each study that `all` leaves out can't be read."""
        folders = [cls(home, number) for number in detached.numbers_in(cls.parent(home))]
        return {folder.id: problem for folder in folders if (problem := load_problem(folder.record_file, cls.KIND))}

    @classmethod
    def find(cls, home: Home, name: str) -> Self:
        numbers = [
            str(number) for number in detached.numbers_in(cls.parent(home)) if cls(home, number).record_file.exists()
        ]
        if not numbers or name.lower() not in (*numbers, "last"):
            fix = f"Give a number up to {numbers[0]}, or 'last'." if numbers else "None has been started yet."
            raise BadInput(f"There is no {cls.NOUN} '{name}'.", fix)
        return cls(home, int(name if name in numbers else numbers[0]))

    def read(self) -> S | None:
        study = load(self.record_file, self.KIND)
        if study and study.is_live and not detached.is_alive(self.path, study.host):
            # The driver may have finished between the two looks.
            study = load(self.record_file, self.KIND)
            if study and study.is_live:
                study.status = Status.LOST
        return study

    def study(self) -> S:
        if (study := self.read()) is None:
            gone = BadInput(f"The record of {self.name} is gone.", f"Its other files are in {self.path}.")
            raise load_problem(self.record_file, self.KIND) or gone
        return study

    def write(self, study: S) -> None:
        save(self.record_file, study)

    def start(self, study: S) -> None:
        recipe, deadline = with_secrets(study.recipe, was_stored=bool(study.id)), time.monotonic() + 5
        # A reader holds it for an instant, and so does a driver that has just written its last word.
        while (lock := try_lock(self.path / detached.LOCK)) is None:
            if time.monotonic() > deadline:
                raise NotReady(f"{self.name.capitalize()} is already going.", "Wait for it, or cancel it.")
            time.sleep(0.02)
        try:
            self._cancel_request.unlink(missing_ok=True)
            study.id, study.status, study.error, study.host = self.id, Status.RUNNING, None, socket.gethostname()
            study.executed = not recipe.is_offline
            study.warnings = []
            if study.variables is None:
                study.variables = current_variables()
            study.created = study.created or time.time()
            self.write(study)
            detached.spawn(self.DRIVER, self.path, lock, encode(recipe), self.home.variables())
        finally:
            os.close(lock)

    def stop(self) -> S:
        """The driver cancels the runs that it has going."""
        if self.study().is_live:
            self._cancel_request.touch()
        while (study := self.study()).is_live:
            time.sleep(0.05)
        return study

    def start_run(self, study: S, plan: Plan) -> int:
        """Start one of the study's runs, and return its number."""
        refuse_unless_ready(plan)
        if borrow(self.home, plan, self.name) and plan.env.name not in study.borrowed:
            study.borrowed.append(plan.env.name)
            self.write(study)
        return start_run(self.home, plan, self.name).id

    def give_back_environments(self, study: S) -> None:
        study.warnings += filter(None, [give_back(self.home, name) for name in study.borrowed])
        study.borrowed = []

    def check_cancelled(self) -> None:
        if self._cancel_request.exists():
            raise Cancelled

    @classmethod
    def drive(cls, number: str, lock: str, work: Callable[[Self, S], Status]) -> None:
        """The driver's whole life. `work` returns the status that the study ends with."""
        feed = detached.take_over(lock)
        folder = cls(Home(), int(number))
        signal.signal(signal.SIGINT, lambda *_: folder._cancel_request.touch())
        study = folder.study()
        study.recipe, study.pid = with_secrets(decode(feed, Recipe)), os.getpid()
        folder.write(study)
        _set_variables(study.variables or {})
        try:
            study.status = work(folder, study)
        except Cancelled:
            study.status = Status.CANCELLED
        except Exception as error:
            failure = explained(error)
            study.status, study.error = (
                Status.FAILED,
                Failure(failure.message, failure.fix, failure.exit_code, failure.kind),
            )
        # While it waits for a verdict, the user is trying the step's wheels.
        if study.status != Status.WAITING:
            folder.give_back_environments(study)
        folder.write(study)


def study_kinds() -> list[type[StudyFolder[Any]]]:
    """Return the folder class of each kind of study that the features declare."""
    return [load_target(target) for feature in installed_features() for target in feature.studies]
