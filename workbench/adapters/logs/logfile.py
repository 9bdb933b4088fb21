"""A window on a log of any size. Places are byte offsets, so nothing must be read before the first lines show."""

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

_BLOCK = 1 << 18
_SHOWN_BYTES = 4096
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_LOWER = bytes(range(256)).lower()
_COLOUR_ALPHABET = b"\x1b[0123456789;mMkK"


class Line(NamedTuple):
    start: int
    end: int
    text: str


def without_colours(data: bytes) -> bytes:
    return _COLOUR.sub(b"", data) if b"\x1b" in data else data


def sieve(data: bytes) -> bytes:
    """Lower case, less every byte that a colour code can hold.

    Text that is in a log with its colours removed is also in the log's sieve, which is many times quicker to make.
    """
    return data.translate(_LOWER, _COLOUR_ALPHABET)


class LogFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("rb", buffering=0)
        # How many lines end before each block: eight bytes or so for every 256 kB of log.
        self._lines_before = [0]

    def close(self) -> None:
        self._file.close()

    @property
    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def _read(self, start: int, count: int) -> bytes:
        return os.pread(self._file.fileno(), count, start)

    def line_start(self, offset: int) -> int:
        """Where the line that holds `offset` starts."""
        step = 512
        while offset > 0:
            start = max(0, offset - step)
            if (found := self._read(start, offset - start).rfind(b"\n")) >= 0:
                return start + found + 1
            offset, step = start, _BLOCK
        return 0

    def line_at(self, start: int, limit: int = _SHOWN_BYTES) -> Line | None:
        data = self._read(start, limit)
        if not data:
            return None
        shown, newline, _ = data.partition(b"\n")
        end = start + len(shown) + len(newline)
        while not newline and (data := self._read(end, _BLOCK)):
            rest, newline, _ = data.partition(b"\n")
            end += len(rest) + len(newline)
        return Line(start, end, shown.decode(errors="replace").rstrip("\r").rpartition("\r")[2])

    def lines_from(self, start: int, count: int) -> list[Line]:
        lines: list[Line] = []
        while len(lines) < count and (line := self.line_at(start)):
            lines.append(line)
            start = line.end
        return lines

    def move(self, start: int, count: int) -> int:
        """The start of the line `count` lines below `start`, or above it. Stops at either end."""
        for _ in range(-count):
            start = self.line_start(max(0, start - 1))
        return lines[-1].start if count > 0 and (lines := self.lines_from(start, count + 1)) else start

    def count_lines(self, blocks: int = 1 << 40) -> bool:
        """Count on through up to `blocks` more of the file. True once all of it is counted. For one thread only."""
        for _ in range(blocks):
            data = self._read((len(self._lines_before) - 1) * _BLOCK, _BLOCK)
            if len(data) < _BLOCK:
                return True
            self._lines_before.append(self._lines_before[-1] + data.count(b"\n"))
        return False

    def line_number(self, start: int) -> int | None:
        """From 1, or None while counting has not come that far."""
        block, within = divmod(start, _BLOCK)
        if block >= len(self._lines_before):
            return None
        return self._lines_before[block] + self._read(block * _BLOCK, within).count(b"\n") + 1

    def offset_of(self, number: int) -> int:
        """Where line `number` starts, or the last line. Counting must have come that far."""
        block = max(0, bisect_right(self._lines_before, number - 2) - 1)
        skipped = max(0, number - 1 - self._lines_before[block])
        parts = self._read(block * _BLOCK, _BLOCK).split(b"\n", skipped)
        return self.line_start(min(block * _BLOCK + sum(len(part) + 1 for part in parts[:skipped]), self.size - 1))

    def chunks(
        self, start: int = 0, stop: int | None = None, *, backwards: bool = False
    ) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines with their offsets. Only a line longer than a run is split."""
        stop = self.size if stop is None else stop
        while start < stop:
            if backwards:
                begin = max(start, stop - _BLOCK)
                data = self._read(begin, stop - begin)
                skip = data.find(b"\n", 0, -1) + 1 if begin > start else 0
                yield begin + skip, data[skip:]
                stop = begin + skip
            else:
                if not (data := self._read(start, min(_BLOCK, stop - start))):
                    return
                if start + len(data) < stop:
                    data = data[: data.rfind(b"\n") + 1] or data
                yield start, data
                start += len(data)

    def search(
        self, text: str, start: int, *, backwards: bool = False, keep_going: Callable[[], bool] = lambda: True
    ) -> int | None:
        """The nearest line from `start` on, or before it, that holds `text` in any case. Wraps around."""
        needle = text.encode().lower()
        sieved = sieve(needle)
        spans = [(start, self.size), (0, start)]
        for span in reversed(spans) if backwards else spans:
            for offset, data in self.chunks(*span, backwards=backwards):
                if not keep_going():
                    return None
                if sieved not in sieve(data):
                    continue
                visible = without_colours(data).lower()
                if (found := visible.rfind(needle) if backwards else visible.find(needle)) >= 0:
                    before = visible.count(b"\n", 0, found)
                    return self.line_start(offset + sum(len(line) + 1 for line in data.split(b"\n")[:before]))
        return None
