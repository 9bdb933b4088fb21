"""A study's folder. Its driver writes it, and the study reads as lost once that process is gone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from workbench.base import detached
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.settings import Home
from workbench.base.storage import load, load_problem, save
from workbench.base.vocabulary import Status
from workbench.engine.features import all_studies, load_target
from workbench.engine.studies.model import Study

S = TypeVar("S", bound=Study)


class StudyFolder(Generic[S]):
    """Each kind of study has a subclass, which sets the four constants."""

    # Its name in a sentence, which also names its record, and the folder that holds all of its kind.
    NOUN: ClassVar[str]
    PLURAL: ClassVar[str]
    # The `module:function` that its detached process calls.
    DRIVER: ClassVar[str]
    KIND: type[S]

    def __init__(self, home: Home, number: int) -> None:
        self.home = home
        self.id = number
        self.name = f"{self.NOUN} {number}"
        self.path = self.parent(home) / str(number)
        self.record_file = self.path / f"{self.NOUN}.json"
        self.cancel_request = self.path / detached.CANCEL_REQUEST
        self.lock = self.path / detached.LOCK

    @classmethod
    def parent(cls, home: Home) -> Path:
        return home.data / cls.PLURAL

    @classmethod
    def new(cls, home: Home) -> Self:
        home.create()
        return cls(home, detached.claim_number(cls.parent(home)))

    @classmethod
    def folders(cls, home: Home) -> list[Self]:
        """Return the folders of this kind, newest first."""
        return [cls(home, number) for number in detached.numbers_in(cls.parent(home))]

    @classmethod
    def all(cls, home: Home) -> Iterator[S]:
        """Yield the studies of this kind that can be read, newest first."""
        for folder in cls.folders(home):
            if study := folder.read():
                yield study

    @classmethod
    def unreadable(cls, home: Home) -> dict[int, WorkbenchError]:
        """Return, by number, why each study that `all` leaves out can't be read."""
        return {folder.id: problem for folder in cls.folders(home) if (problem := folder.problem())}

    @classmethod
    def find(cls, home: Home, name: str) -> Self:
        """Return the folder that the user named by its number, or as 'last'."""
        folders = [folder for folder in cls.folders(home) if folder.record_file.exists()]
        for folder in folders:
            if name.lower() in ("last", str(folder.id)):
                return folder
        fix = f"Give a number up to {folders[0].id}, or 'last'." if folders else "None has been started yet."
        raise BadInput(f"There is no {cls.NOUN} '{name}'.", fix)

    def read(self) -> S | None:
        """Return the study, or None when there is none or it can't be read. `problem` says which."""
        study = load(self.record_file, self.KIND)
        if study and study.is_live and not detached.is_alive(self.path, study.host):
            # The driver may have finished between the two looks.
            study = load(self.record_file, self.KIND)
            if study and study.is_live:
                study.status = Status.LOST
        return study

    def problem(self) -> WorkbenchError | None:
        """Return why the record can't be read, or None when it can be or when there is none."""
        return load_problem(self.record_file, self.KIND)

    def study(self) -> S:
        """Return the study, or raise why it can't be read."""
        if (study := self.read()) is None:
            gone = BadInput(f"The record of {self.name} is gone.", f"Its other files are in {self.path}.")
            raise self.problem() or gone
        return study

    def write(self, study: S) -> None:
        save(self.record_file, study)


def study_kinds() -> list[type[StudyFolder[Any]]]:
    """Return the folder class of each kind of study that the features declare."""
    return [load_target(spec.folder) for spec in all_studies()]
