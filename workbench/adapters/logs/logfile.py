"""A window on a log of any size. Places are byte offsets, so nothing must be read before the first lines show."""

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.logs.fold import last_overwrite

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
    """Return `data` in lower case, without any byte that a colour code can hold.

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
        """Return the offset at which the line that holds `offset` starts."""
        # Most lines are short, so the first read is too.
        read_size = 512
        while offset > 0:
            start = max(0, offset - read_size)
            newline = self._read(start, offset - start).rfind(b"\n")
            if newline >= 0:
                return start + newline + 1
            offset = start
            read_size = _BLOCK
        return 0

    def line_at(self, start: int, limit: int = _SHOWN_BYTES) -> Line | None:
        """Return the line that starts at `start`, with at most `limit` bytes of its text, or None at the end."""
        data = self._read(start, limit)
        if not data:
            return None
        shown, newline, _ = data.partition(b"\n")
        end = start + len(shown) + len(newline)
        while not newline and (data := self._read(end, _BLOCK)):
            rest, newline, _ = data.partition(b"\n")
            end += len(rest) + len(newline)
        return Line(start, end, last_overwrite(shown.decode(errors="replace")))

    def lines_from(self, start: int, count: int) -> list[Line]:
        lines: list[Line] = []
        while len(lines) < count and (line := self.line_at(start)):
            lines.append(line)
            start = line.end
        return lines

    def move(self, start: int, count: int) -> int:
        """Return the start of the line `count` lines below `start`, or above it if negative. Stop at either end."""
        if count > 0:
            lines = self.lines_from(start, count + 1)
            return lines[-1].start if lines else start
        for _ in range(-count):
            start = self.line_start(max(0, start - 1))
        return start

    def count_lines(self, blocks: int = 1 << 40) -> bool:
        """Count the lines of up to `blocks` more blocks, and return whether all are counted. For one thread only."""
        for _ in range(blocks):
            data = self._read((len(self._lines_before) - 1) * _BLOCK, _BLOCK)
            if len(data) < _BLOCK:
                return True
            self._lines_before.append(self._lines_before[-1] + data.count(b"\n"))
        return False

    def line_number(self, start: int) -> int | None:
        """Return the number, from 1, of the line at `start`, or None while `count_lines` has not come that far."""
        block, within = divmod(start, _BLOCK)
        if block >= len(self._lines_before):
            return None
        return self._lines_before[block] + self._read(block * _BLOCK, within).count(b"\n") + 1

    def offset_of(self, number: int) -> int:
        """Return the start of line `number`, or of the last line. `count_lines` must have come that far."""
        newlines_before = number - 1
        # This finds the block that holds the last of those newlines.
        block = max(0, bisect_left(self._lines_before, newlines_before) - 1)
        block_start = block * _BLOCK
        lines_to_skip = max(0, newlines_before - self._lines_before[block])
        offset = block_start + _length_of_lines(self._read(block_start, _BLOCK), lines_to_skip)
        return self.line_start(min(offset, self.size - 1))

    def chunks(
        self, start: int = 0, stop: int | None = None, *, backwards: bool = False
    ) -> Iterator[tuple[int, bytes]]:
        """Yield the log in chunks of whole lines, each after its offset. Only a line longer than a chunk is split."""
        if stop is None:
            stop = self.size
        return self._chunks_backwards(start, stop) if backwards else self._chunks_forwards(start, stop)

    def _chunks_forwards(self, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        while start < stop and (data := self._read(start, min(_BLOCK, stop - start))):
            is_last = start + len(data) >= stop
            if not is_last and b"\n" in data:
                data = data[: data.rfind(b"\n") + 1]
            yield start, data
            start += len(data)

    def _chunks_backwards(self, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        while start < stop:
            offset = max(start, stop - _BLOCK)
            data = self._read(offset, stop - offset)
            if offset > start:
                # The first line may have begun earlier, so it is left to the next chunk.
                first_line_end = data.find(b"\n", 0, -1) + 1
                data = data[first_line_end:]
                offset += first_line_end
            yield offset, data
            stop = offset

    def search(
        self, text: str, start: int, *, backwards: bool = False, keep_going: Callable[[], bool] = lambda: True
    ) -> int | None:
        """Return the start of the nearest line that holds `text` in any case, or None. The search wraps around."""
        needle = text.encode().lower()
        sieved_needle = sieve(needle)
        above = self.chunks(0, start, backwards=backwards)
        below = self.chunks(start, backwards=backwards)
        for offset, data in chain(above, below) if backwards else chain(below, above):
            if not keep_going():
                return None
            if sieved_needle not in sieve(data):
                continue
            visible = without_colours(data).lower()
            position = visible.rfind(needle) if backwards else visible.find(needle)
            if position >= 0:
                # Removing the colours moves the offsets, but not the lines.
                lines_before = visible.count(b"\n", 0, position)
                return self.line_start(offset + _length_of_lines(data, lines_before))
        return None


def _length_of_lines(data: bytes, count: int) -> int:
    """Return the number of bytes in the first `count` lines of `data`, with their newlines."""
    return sum(len(line) + 1 for line in data.split(b"\n", count)[:count])
