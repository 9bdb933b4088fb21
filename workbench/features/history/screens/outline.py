"""A run's stages and the landmarks of its log, as a list whose cursor takes the log along."""

import re
from typing import NamedTuple

from rich.text import Text

from workbench.adapters.logs.landmarks import Kind, Landmark
from workbench.base.text import MARKS
from workbench.base.vocabulary import Status
from workbench.engine.records.record import Record
from workbench.tui.host import Hosted
from workbench.tui.widgets.rows import Rows

_SIGNS = {
    Kind.COMMAND: ("$", "muted"),
    Kind.FAILED_TEST: ("✗", "error"),
    Kind.ERROR: ("✗", "error"),
    Kind.WARNING: ("!", "warning"),
}
_FOLDERS = re.compile(r"(?<!\S)\S*/")
# All that a command line has before its program, and the words that an entry's sign already says.
_LEAD = re.compile(
    r"^\$ (?:\(?cd \S+ && )?(?:env )?(?:-u \w+ |\w+=(?:'[^']*'|\S*) )*|^[A-Z_]+ \S+::|(?:WARNING|ERROR|warning|error): "
)


class Entry(NamedTuple):
    # Its offset in the log, which a stage has only once it has begun.
    start: int | None
    sign: str
    role: str
    words: str
    is_stage: bool = False


def outline_of(record: Record, landmarks: list[Landmark]) -> list[Entry]:
    begun = [Entry(mark.start, *_SIGNS[mark.kind], _FOLDERS.sub("", _LEAD.sub("", mark.text))) for mark in landmarks]
    to_come = []
    for stage in record.stages:
        entry = Entry(stage.log_offset, MARKS[stage.status], stage.status, record.label_of(stage), is_stage=True)
        if stage.status == Status.PENDING:
            to_come.append(entry._replace(start=None))
        else:
            begun.append(entry)
    return sorted(begun, key=lambda entry: entry.start or 0) + to_come


class Outline(Hosted, Rows[Entry]):
    def __init__(self) -> None:
        super().__init__(self._draw_entry, id="outline", classes="box")
        self.border_title = "Outline"

    def is_stop(self, entry: Entry) -> bool:
        return entry.start is not None

    def _draw_entry(self, entry: Entry, _width: int) -> Text:
        if entry.is_stage:
            return self.host.paint((f" {entry.sign} {entry.words}", entry.role))
        return self.host.paint(
            (f"   {entry.sign} ", entry.role), (entry.words, "muted" if entry.role == "muted" else "")
        )

    def point_at(self, offset: int) -> None:
        """Move the cursor to the last entry at or above this place in the log."""
        above = [index for index, entry in enumerate(self.items) if entry.start is not None and entry.start <= offset]
        if above and above[-1] != self.cursor:
            self.go_to(above[-1])

    def neighbour_of(self, offset: int, direction: int) -> int | None:
        """Return the offset of the nearest entry below this place in the log, or with -1 above it."""
        starts = [entry.start for entry in self.items if entry.start is not None]
        if direction > 0:
            return min((start for start in starts if start > offset), default=None)
        return max((start for start in starts if start < offset), default=None)
