"""Keeping track of which runs are live, whoever started them."""

from typing import TYPE_CHECKING, NamedTuple

from workbench.base.settings import Home
from workbench.base.vocabulary import Status

if TYPE_CHECKING:
    from workbench.engine.records.record import Record

# On the first look, a live run is taken to be among this many of the newest.
_FIRST_LOOK = 50


class News(NamedTuple):
    live: list["Record"]
    ended: list["Record"]
    has_changed: bool
    # A line for each bisection and matrix that has ended, or that waits for the user.
    studies: list[str]


class Monitor:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._newest: int | None = None
        self._live: set[int] = set()
        self._unread: set[int] = set()
        self._studies: set[str] = set()

    def look(self) -> News:
        from workbench.engine.records.folder import RunFolder, run_numbers

        is_first = self._newest is None
        new = [number for number in run_numbers(self._home)[:_FIRST_LOOK] if number > (self._newest or 0)]
        folders = [RunFolder(self._home, number) for number in sorted({*new, *self._live, *self._unread})]
        found = {folder.id: folder.read() for folder in folders}
        live = [record for record in found.values() if record and record.is_live]
        ended = [record for record in found.values() if record and not record.is_live and not is_first]
        # A run that is just starting, or whose record can't be read for now, is looked at again.
        unread = {folder.id for folder in folders if found[folder.id] is None and folder.path.exists()}
        live_numbers = {record.id for record in live}
        self._studies |= {record.study for record in (*live, *ended) if record.study}
        studies = self._ended_studies()
        has_changed = bool(ended) or live_numbers != self._live or unread != self._unread
        # Nothing is noted as seen until all of the look has worked, so that an error loses no news.
        self._live, self._unread = live_numbers, unread
        self._newest = max([self._newest or 0, *found])
        return News(live, ended, has_changed, studies)

    def _ended_studies(self) -> list[str]:
        if not self._studies:
            return []
        from workbench.features.bisect.model import BisectionFolder
        from workbench.features.matrix.model import MatrixFolder

        lines = []
        for name in sorted(self._studies):
            noun, _, number = name.partition(" ")
            if not number.isdecimal():
                continue
            study = (BisectionFolder if noun == BisectionFolder.NOUN else MatrixFolder)(self._home, int(number)).read()
            if study is None or not study.is_live:
                self._studies.remove(name)
                lines += [f"{name.capitalize()}: {study.status}"] if study and study.status != Status.CANCELLED else []
        return lines
