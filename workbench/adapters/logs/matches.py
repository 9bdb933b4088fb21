"""The lines of a growing log that hold some text, to count them or to show only them."""

from array import array
from bisect import bisect_left, bisect_right
from itertools import islice

from workbench.adapters.logs.logfile import Line, LogFile, sieve, without_colours


class Matches:
    """It moves between its lines as a `LogFile` does between all of them."""

    def __init__(self, log: LogFile, text: str) -> None:
        self.text = text
        self._log = log
        self._needle = text.encode().lower()
        # The offset of each matching line.
        self._starts = array("q")
        self._scanned = 0

    def __len__(self) -> int:
        return len(self._starts)

    def scan(self, chunks: int) -> bool:
        """Look through up to that many more chunks, and return whether the end of the log was reached."""
        size = self._log.size
        for offset, data in islice(self._log.chunks(self._scanned, size), chunks):
            if sieve(self._needle) in sieve(data):
                self._add_matches(offset, data)
            self._scanned = offset + len(data)
        if self._scanned < size:
            return False
        # The last line may still be growing, so the next scan takes it again.
        self._scanned = self._log.line_start(size)
        return True

    def _add_matches(self, offset: int, data: bytes) -> None:
        # A line that is longer than a chunk begins before it.
        start = self._log.line_start(offset)
        end = offset
        for line, visible in zip(data.split(b"\n"), without_colours(data).lower().split(b"\n"), strict=True):
            is_new = not self._starts or start > self._starts[-1]
            if is_new and self._needle in visible:
                self._starts.append(start)
            end += len(line) + 1
            start = end

    def number_at(self, start: int) -> int | None:
        """Return which match, counted from 1, the line at `start` is. Return None if it is none."""
        index = bisect_left(self._starts, start)
        return index + 1 if index < len(self) and self._starts[index] == start else None

    def line_start(self, offset: int) -> int:
        """Return the start of the last match that begins at or before `offset`, or else of the first match."""
        if not self._starts:
            return offset
        return self._starts[max(bisect_right(self._starts, offset) - 1, 0)]

    def lines_from(self, start: int, count: int) -> list[Line]:
        first = bisect_left(self._starts, start)
        return [line for offset in self._starts[first : first + count] if (line := self._log.line_at(offset))]

    def move(self, start: int, count: int) -> int:
        if not self._starts:
            return start
        index = bisect_left(self._starts, start) + count
        return self._starts[min(max(index, 0), len(self) - 1)]
