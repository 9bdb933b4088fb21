"""The lines of a run's log that are worth jumping to: its commands, errors, warnings and failed tests."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.logs.logfile import LogFile
from workbench.base.text import one_line

# A build can warn ten thousand times. The log's search finds the rest.
_MOST_OF_A_KIND = 100
# A command's program comes after its variables, which are long.
_LONGEST_TEXT = 4000


class Kind(StrEnum):
    COMMAND = "command"
    FAILED_TEST = "failed test"
    ERROR = "error"
    WARNING = "warning"


# A line is of the first kind whose sign it holds. The first two are as the console and the test recorder write them.
_SIGNS = {
    Kind.COMMAND: (b"\x1b[2m$ ",),
    Kind.FAILED_TEST: (b"FAILED\x1b[0m ", b"CRASHED\x1b[0m ", b"TIMED_OUT\x1b[0m ", b"ERROR\x1b[0m "),
    Kind.ERROR: (b"error: ", b"ERROR: "),
    Kind.WARNING: (b"warning: ", b"WARNING: "),
}


class Landmark(NamedTuple):
    # The offset at which its line starts.
    start: int
    kind: Kind
    text: str


class Landmarks:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._found: dict[int, Landmark] = {}
        self._counts: Counter[Kind] = Counter()
        self._scanned = 0

    def read(self) -> list[Landmark]:
        """Look through the lines that are new, and return all landmarks so far in the log's order."""
        with closing(LogFile(self._path)) as log:
            for offset, data in log.chunks(self._scanned, log.line_start(log.size)):
                for kind in Kind:
                    self._add(kind, offset, data)
                self._scanned = offset + len(data)
        return sorted(self._found.values())

    def _add(self, kind: Kind, offset: int, data: bytes) -> None:
        for start, line in _lines_holding(_SIGNS[kind], data):
            if self._counts[kind] >= _MOST_OF_A_KIND:
                return
            if offset + start not in self._found:
                text = one_line(line[:_LONGEST_TEXT].decode(errors="replace"))
                self._found[offset + start] = Landmark(offset + start, kind, text)
                self._counts[kind] += 1


def _lines_holding(signs: tuple[bytes, ...], data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each such line after its position in `data`."""
    for sign in signs:
        position = data.find(sign)
        while position >= 0:
            start = data.rfind(b"\n", 0, position) + 1
            end = data.find(b"\n", position)
            if end < 0:
                end = len(data)
            yield start, data[start:end]
            position = data.find(sign, end)
