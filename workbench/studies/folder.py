"""A study's folder, and the detached driver that starts its runs. Like a run, it reads as lost once that is gone."""

import os
import signal
import socket
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar, Generic, Self, TypeVar

import msgspec

from workbench import detached
from workbench.errors import BadInput, Cancelled, NotReady, WorkbenchError, explained
from workbench.recipe.model import Recipe, with_secrets
from workbench.runs.record import Failure
from workbench.settings import Home
from workbench.storage import Stored, load, save, try_lock


class Study(Stored, kw_only=True):
    id: int = 0
    status: str = "running"
    recipe: Recipe
    until: str
    error: Failure | None = None
    created: float = 0.0
    host: str = ""
    pid: int | None = None

    @property
    def is_live(self) -> bool:
        return self.status == "running"


S = TypeVar("S", bound=Study)


class StudyFolder(Generic[S]):
    NOUN: ClassVar[str]
    DRIVER: ClassVar[str]
    KIND: type[S]

    def __init__(self, home: Home, number: int) -> None:
        self.home = home
        self.id = number
        self.name = f"{self.NOUN} {number}"
        self.path = self.parent(home) / str(number)
        self._file = self.path / f"{self.NOUN}.json"
        self._cancel_request = self.path / "cancel"

    @staticmethod
    def parent(home: Home) -> Path:
        raise NotImplementedError

    @classmethod
    def new(cls, home: Home) -> Self:
        home.create()
        return cls(home, detached.claim_number(cls.parent(home)))

    @classmethod
    def all(cls, home: Home) -> Iterator[S]:
        """Newest first."""
        return filter(None, (cls(home, number).read() for number in detached.numbers_in(cls.parent(home))))

    @classmethod
    def find(cls, home: Home, name: str) -> Self:
        numbers = [str(study.id) for study in cls.all(home)]
        if not numbers or name.lower() not in (*numbers, "last"):
            fix = f"Give a number up to {numbers[0]}, or 'last'." if numbers else "None has been started yet."
            raise BadInput(f"There is no {cls.NOUN} '{name}'.", fix)
        return cls(home, int(name if name in numbers else numbers[0]))

    def read(self) -> S | None:
        study = load(self._file, self.KIND)
        if study and study.is_live and not detached.is_alive(self.path, study.host):
            # The driver may have finished between the two looks.
            study = load(self._file, self.KIND)
            if study and study.is_live:
                study.status = "lost"
        return study

    def study(self) -> S:
        if (study := self.read()) is None:
            raise BadInput(f"The record of {self.name} is damaged.", f"Its other files are in {self.path}.")
        return study

    def write(self, study: S) -> None:
        save(self._file, study)

    def start(self, study: S) -> None:
        recipe, deadline = with_secrets(study.recipe, was_stored=bool(study.id)), time.monotonic() + 5
        # A reader holds it for an instant, and so does a driver that has just written its last word.
        while (lock := try_lock(self.path / detached.LOCK)) is None:
            if time.monotonic() > deadline:
                raise NotReady(f"{self.name.capitalize()} is already going.", "Wait for it, or cancel it.")
            time.sleep(0.02)
        try:
            self._cancel_request.unlink(missing_ok=True)
            study.id, study.status, study.error, study.host = self.id, "running", None, socket.gethostname()
            study.created = study.created or time.time()
            self.write(study)
            detached.spawn(self.DRIVER, self.path, lock, msgspec.json.encode(recipe), self.home.variables())
        finally:
            os.close(lock)

    def stop(self) -> S:
        """The driver cancels the runs that it has going."""
        if self.study().is_live:
            self._cancel_request.touch()
        while (study := self.study()).is_live:
            time.sleep(0.05)
        return study

    def check_cancelled(self) -> None:
        if self._cancel_request.exists():
            raise Cancelled

    @classmethod
    def drive(cls, work: Callable[[Self, S], str]) -> None:
        """The driver's whole life. `work` returns the status that the study ends with."""
        number, feed = detached.take_over()
        folder = cls(Home(), number)
        signal.signal(signal.SIGINT, lambda *_: folder._cancel_request.touch())
        study = folder.study()
        study.recipe, study.pid = with_secrets(msgspec.json.decode(feed, type=Recipe)), os.getpid()
        folder.write(study)
        try:
            study.status = work(folder, study)
        except Cancelled:
            study.status = "cancelled"
        except Exception as error:
            if not isinstance(error, WorkbenchError):
                traceback.print_exc()
            failure = explained(error, folder.path / detached.OUTPUT)
            study.status, study.error = "failed", Failure(failure.message, failure.fix, failure.exit_code)
        folder.write(study)
