"""Keeping track of which runs are live, whoever started them."""

from typing import NamedTuple

from workbench.base.settings import Home
from workbench.base.vocabulary import Status
from workbench.engine.features import find_study, load_target
from workbench.engine.records.folder import RunFolder, run_numbers
from workbench.engine.records.record import Record

# On the first look, a live run is taken to be among this many of the newest.
_FIRST_LOOK = 50


class News(NamedTuple):
    live: list[Record]
    ended: list[Record]
    has_changed: bool
    # A line for each study that has ended, or that waits for the user.
    studies: list[str]


class Monitor:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._has_looked = False
        self._newest = 0
        self._live: set[int] = set()
        # The runs that are just starting, or whose records can't be read for now.
        self._unread: set[int] = set()
        # The names of the studies that have had a run, and whose end is still to be told.
        self._studies: set[str] = set()

    def look(self) -> News:
        """Return what has happened since the last look."""
        new = {number for number in run_numbers(self._home)[:_FIRST_LOOK] if number > self._newest}
        records, unread = self._read(new | self._live | self._unread)
        live = [record for record in records if record.is_live]
        ended = [record for record in records if not record.is_live and self._has_looked]
        self._studies |= {record.study for record in (*live, *ended) if record.study}
        study_lines = self._take_ended_studies()
        live_numbers = {record.id for record in live}
        has_changed = bool(ended) or live_numbers != self._live or unread != self._unread
        # Nothing is noted as seen until all of the look has worked, so that an error loses no news.
        self._has_looked = True
        self._newest = max(new, default=self._newest)
        self._live = live_numbers
        self._unread = unread
        return News(live, ended, has_changed, study_lines)

    def _read(self, numbers: set[int]) -> tuple[list[Record], set[int]]:
        """Return these runs' records, and the numbers of those that have a folder but no readable record."""
        records = []
        unread = set()
        for number in sorted(numbers):
            folder = RunFolder(self._home, number)
            if record := folder.read():
                records.append(record)
            elif folder.path.exists():
                unread.add(number)
        return records, unread

    def _take_ended_studies(self) -> list[str]:
        """Forget the studies that are no longer going, and return a line for each that the user should hear of."""
        going = set()
        lines = []
        for name in sorted(self._studies):
            if (found := find_study(name)) is None:
                continue
            spec, number = found
            study = load_target(spec.folder)(self._home, number).read()
            if study is None or study.status == Status.CANCELLED:
                continue
            if study.is_live:
                going.add(name)
            else:
                lines.append(f"{name.capitalize()}: {load_target(spec.summary)(self._home, study).line}")
        self._studies = going
        return lines


def describe_live_runs(records: list[Record]) -> str:
    """Return the header's few words on what is running."""
    if not records:
        return ""
    first, *others = records
    words = [f"● run {first.id}"]
    if first.current_stage and first.status == Status.RUNNING:
        words.append(first.label_of(first.current_stage))
        if first.progress and first.progress.total:
            words.append(f"{first.progress.done / first.progress.total:.0%}")
    else:
        words.append("queued")
    if others:
        words.append(f"+{len(others)}")
    return " ".join(words)
