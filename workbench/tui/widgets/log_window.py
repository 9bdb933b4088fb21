"""The part of a log that is on screen, and the ways to move it. It reads the file, so it is used off the UI thread."""

import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from workbench.adapters.logs.logfile import Line, LogFile
from workbench.base.text import plain

# About 8 MB, which takes a few milliseconds, so that counting never delays a key.
_BLOCKS_AT_ONCE = 32
_COPY_LIMIT = 1_000_000


class Copied(NamedTuple):
    lines: list[str]
    is_cut_short: bool


class Frame(NamedTuple):
    """All that a view needs to draw. `cursor` and `mark` are the offsets at which lines start."""

    lines: list[Line]
    cursor: int = 0
    mark: int | None = None
    is_following: bool = False
    position: str = ""
    is_counted: bool = True
    copied: Copied | None = None


class LogWindow:
    """Any thread may `queue` one of the moves. They are made, in their order, by the next call of `next_frame`."""

    def __init__(self, path: Path, *, follow: bool) -> None:
        self.height = 1
        self._path = path
        self._moves: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._lock = threading.Lock()
        self._opened: LogFile | None = None
        self._is_closed = False
        self._is_following = follow
        self._top = 0
        self._cursor = 0
        self._mark: int | None = None
        self._lines: list[Line] = []
        self._copied: Copied | None = None
        self._is_counted = False
        self._wanted_line: int | None = None
        # The file's size and the window's height in the last frame.
        self._drawn_for: tuple[int, int] | None = None

    @property
    def _file(self) -> LogFile:
        if self._opened is None:
            self._opened = LogFile(self._path)
        return self._opened

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._opened:
                self._opened.close()

    def queue(self, move: Callable[[], None]) -> None:
        self._moves.put(move)

    def next_frame(self) -> Frame | None:
        """Make the queued moves and take in new lines. Return None if nothing has changed."""
        with self._lock:
            if self._is_closed:
                return None
            shape = (self._file.size, self.height)
            if shape == self._drawn_for and self._is_counted and self._moves.empty():
                return None
            # After an error of the filesystem, the next call starts over.
            self._drawn_for = None
            self._is_counted = self._file.count_lines(_BLOCKS_AT_ONCE)
            self._catch_up()
            while not self._moves.empty():
                self._moves.get()()
                self._catch_up()
            self._drawn_for = shape
            return self._take_frame()

    def _take_frame(self) -> Frame:
        copied = self._copied
        self._copied = None
        number = self._file.line_number(self._cursor)
        line = f"line {number:,}" if number else "counting lines"
        place = "following" if self._is_following else f"{self._cursor / max(self._file.size, 1):.0%}"
        position = f"{line} · {place}"
        return Frame(self._lines, self._cursor, self._mark, self._is_following, position, self._is_counted, copied)

    def _catch_up(self) -> None:
        """Go to a line that had to be counted first, and read the lines around the cursor."""
        if self._wanted_line is not None and self._is_counted:
            self.go_to(self._file.offset_of(self._wanted_line))
        if self._is_following:
            self._cursor = self._last_line_start()
            self._top = self._top_for_last_line(self._cursor)
        self._top = min(self._top, self._cursor)
        self._lines = self._file.lines_from(self._top, self.height)
        if self._lines and self._cursor > self._lines[-1].start:
            self._top = self._top_for_last_line(self._cursor)
            self._lines = self._file.lines_from(self._top, self.height)

    def _last_line_start(self) -> int:
        return self._file.line_start(max(self._file.size - 1, 0))

    def _top_for_last_line(self, start: int) -> int:
        return self._file.move(start, 1 - self.height)

    # The moves

    def go_to(self, start: int) -> None:
        """Show the line that starts at this offset, a little below the top."""
        self.put_cursor(start)
        self._top = self._file.move(start, -(self.height // 3))

    def go_to_line(self, number: int) -> None:
        self._wanted_line = number

    def put_cursor(self, start: int) -> None:
        self._is_following = False
        self._wanted_line = None
        self._cursor = start

    def move_cursor(self, lines: int) -> None:
        self.put_cursor(self._file.move(self._cursor, lines))

    def scroll(self, lines: int) -> None:
        """Move the window and the cursor together, but not past the end."""
        last_top = max(self._top_for_last_line(self._last_line_start()), self._top)
        self._top = min(self._file.move(self._top, lines), last_top)
        self.move_cursor(lines)

    def go_to_edge(self, is_end: bool) -> None:
        self.put_cursor(0)
        self._is_following = is_end

    def toggle_following(self) -> None:
        self._is_following = not self._is_following

    def toggle_mark(self) -> None:
        self._is_following = False
        self._mark = self._cursor if self._mark is None else None

    def copy_selection(self) -> None:
        """Put the selected lines, or else the cursor's, in the next frame."""
        other_end = self._cursor if self._mark is None else self._mark
        start, last = sorted((self._cursor, other_end))
        stop = min(last, start + _COPY_LIMIT)
        lines = []
        while start <= stop and (line := self._file.line_at(start, _COPY_LIMIT)):
            lines.append(plain(line.text))
            start = line.end
        self._mark = None
        self._copied = Copied(lines, is_cut_short=stop < last)
