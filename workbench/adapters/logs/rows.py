"""A log as rows, and what one process printed around one of them.

A row ends at a newline or at a carriage return. A terminal writes over the latter kind, but it may hold the error.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from workbench.adapters.logs.lines import LogLine, read_line
from workbench.adapters.logs.logfile import LogFile

_ROW = re.compile(rb"[^\r\n]+")
# In bytes: how far to look around a row. Other ranks' lines lie between a process's own.
_AROUND = 1 << 17
_END = 1 << 18
# What every rank of a training prints for as long as it is well.
_STEP = b"completed step: "


class Row(NamedTuple):
    offset: int
    # The number of its line, from 1.
    number: int
    raw: bytes

    def read(self) -> LogLine:
        return read_line(self.raw.decode(errors="replace"))


class Excerpts:
    """Reads small parts of a log, none of them before the byte `start`."""

    def __init__(self, log: LogFile, start: int) -> None:
        self._log = log
        self._start = start
        self._size = log.size
        # Where the log's last part starts.
        self.end_offset = max(start, self._size - _END)
        self._last_matches: dict[str, int] = {}

    def _read(self, start: int, stop: int) -> bytes:
        return b"".join(data for _, data in self._log.chunks(max(start, self._start), min(stop, self._size)))

    def before(self, row: Row, rank: str) -> Iterator[LogLine]:
        """Yield the lines that `rank` printed before `row`, nearest first."""
        for raw in reversed(_ROW.findall(self._read(row.offset - _AROUND, row.offset))):
            line = read_line(raw.decode(errors="replace"))
            if line.rank == rank and line.text:
                yield line

    def after(self, row: Row, rank: str) -> Iterator[tuple[Row, LogLine]]:
        """Yield the rows that `rank` printed after `row`, nearest first."""
        start = row.offset + len(row.raw)
        data = self._read(start, start + _AROUND)
        number, counted_to = row.number, 0
        for found in _ROW.finditer(data):
            number += data.count(b"\n", counted_to, found.start())
            counted_to = found.start()
            later = Row(start + found.start(), number, found[0])
            line = later.read()
            if line.rank == rank and line.text:
                yield later, line

    @cached_property
    def _end(self) -> bytes:
        return self._read(self.end_offset, self._size)

    def both_ends(self) -> str:
        """Return the log's first and last parts, which are where a program says what it is."""
        beginning = self._read(self._start, min(self._start + _AROUND, self.end_offset))
        return (beginning + self._end).decode(errors="replace")

    def is_last_word(self, row: Row, going_on: str) -> bool:
        """Return whether `row` is near the log's end, and nothing after it matches the pattern `going_on`."""
        if going_on not in self._last_matches:
            offsets = (found.start() for found in re.finditer(going_on.encode(), self._end))
            self._last_matches[going_on] = self.end_offset + max(offsets, default=0)
        return row.offset >= self._last_matches[going_on]

    @cached_property
    def last_steps(self) -> dict[str, int]:
        """By rank, the offset of its last training step, if that is near the log's end."""
        steps = (found for found in _ROW.finditer(self._end) if _STEP in found[0])
        return {read_line(found[0].decode(errors="replace")).rank: self.end_offset + found.start() for found in steps}
