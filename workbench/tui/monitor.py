"""Keeping track of which runs are live, whoever started them."""

from typing import TYPE_CHECKING, NamedTuple

from workbench.settings import Home

if TYPE_CHECKING:
    from workbench.runs.record import Record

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
        self._studies: set[str] = set()

    def look(self) -> News:
        from workbench.runs.folder import RunFolder, run_numbers

        numbers, is_first = run_numbers(self._home), self._newest is None
        new = [number for number in numbers[:_FIRST_LOOK] if number > (self._newest or 0)]
        records = [record for number in sorted({*new, *self._live}) if (record := RunFolder(self._home, number).read())]
        live = [record for record in records if record.is_live]
        ended = [] if is_first else [record for record in records if not record.is_live]
        has_changed = bool(ended) or {record.id for record in live} != self._live
        self._live = {record.id for record in live}
        self._newest = max([self._newest or 0, *(record.id for record in records)])
        self._studies |= {record.study for record in (*live, *ended) if record.study}
        return News(live, ended, has_changed, self._ended_studies())

    def _ended_studies(self) -> list[str]:
        if not self._studies:
            return []
        from workbench.studies.bisect.state import BisectionFolder
        from workbench.studies.matrix.cells import MatrixFolder

        lines = []
        for name in sorted(self._studies):
            noun, number = name.split()
            study = (BisectionFolder if noun == BisectionFolder.NOUN else MatrixFolder)(self._home, int(number)).read()
            if study is None or not study.is_live:
                self._studies.remove(name)
                lines += [f"{name.capitalize()}: {study.status}"] if study and study.status != "cancelled" else []
        return lines
