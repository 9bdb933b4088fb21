"""The part of a log that is on screen, and the ways to move it. It reads the file, so it is used off the UI thread."""

import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from workbench.adapters.logs.logfile import Line, LogFile
from workbench.adapters.logs.matches import Matches
from workbench.base.text import plain

# About 8 MB, which takes a few milliseconds, so that counting never delays a key.
_BLOCKS_AT_ONCE = 32
_SEARCHED_AT_ONCE = 8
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
    # Whether the lines and the matches have been counted to the end.
    is_counted: bool = True
    copied: Copied | None = None
    # Words such as "2 of 7", while there is a search.
    matches: str = ""
    is_filtered: bool = False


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
        self._matches: Matches | None = None
        self._has_all_matches = True
        self._is_filtered = False
        # The file's size and the window's height in the last frame.
        self._drawn_for: tuple[int, int] | None = None

    @property
    def _file(self) -> LogFile:
        if self._opened is None:
            self._opened = LogFile(self._path)
        return self._opened

    @property
    def _listed(self) -> LogFile | Matches:
        """The lines that the window moves over."""
        return self._matches if self._is_filtered and self._matches is not None else self._file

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
            if shape == self._drawn_for and self._is_counted and self._has_all_matches and self._moves.empty():
                return None
            # After an error of the filesystem, the next call starts over.
            self._drawn_for = None
            self._is_counted = self._file.count_lines(_BLOCKS_AT_ONCE)
            self._scan_for_matches()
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
        return Frame(
            self._lines,
            self._cursor,
            self._mark,
            self._is_following,
            position,
            is_counted=self._is_counted and self._has_all_matches,
            copied=copied,
            matches=self._describe_matches(),
            is_filtered=self._is_filtered,
        )

    def _scan_for_matches(self) -> None:
        self._has_all_matches = self._matches is None or self._matches.scan(_SEARCHED_AT_ONCE)

    def _describe_matches(self) -> str:
        if self._matches is None:
            return ""
        total = f"{len(self._matches):,}" if self._has_all_matches else f"{len(self._matches):,}+"
        number = self._matches.number_at(self._cursor)
        return f"{number:,} of {total}" if number else f"{total} found"

    def _catch_up(self) -> None:
        """Go to a line that had to be counted first, and read the lines around the cursor."""
        if self._wanted_line is not None and self._is_counted:
            self.go_to(self._file.offset_of(self._wanted_line))
        if self._is_following:
            self._cursor = self._last_line_start()
            self._top = self._top_for_last_line(self._cursor)
        if self._is_filtered and self._has_all_matches:
            self._cursor = self._listed.line_start(self._cursor)
        self._top = min(self._top, self._cursor)
        self._lines = self._listed.lines_from(self._top, self.height)
        if self._lines and self._cursor > self._lines[-1].start:
            self._top = self._top_for_last_line(self._cursor)
            self._lines = self._listed.lines_from(self._top, self.height)

    def _last_line_start(self) -> int:
        return self._listed.line_start(max(self._file.size - 1, 0))

    def _top_for_last_line(self, start: int) -> int:
        return self._listed.move(start, 1 - self.height)

    def _last_top(self) -> int:
        """Return the lowest top at which the window is still full."""
        return self._top_for_last_line(self._last_line_start())

    # The moves

    def take_shown_top(self, framed: int, shown: int) -> None:
        """Start at the line that the view does. Wrapped lines may have pushed a frame's first ones out of it."""
        if self._lines and self._lines[0].start == framed:
            self._top = shown

    def count_matches(self, text: str) -> None:
        """Count the lines that hold `text`. With none, end the search and its filter."""
        if not text:
            self._matches = None
            self._is_filtered = False
        elif self._matches is None or self._matches.text != text:
            self._matches = Matches(self._file, text)
        self._scan_for_matches()

    def show_match(self, text: str, start: int, only_matches: bool) -> None:
        self.count_matches(text)
        if only_matches:
            self._is_filtered = self._matches is not None
        self.go_to(start)

    def go_to(self, start: int) -> None:
        """Show the line that starts at this offset, a little below the top."""
        if self._matches is not None and self._has_all_matches and not self._matches.number_at(start):
            # The filter would hide it.
            self._is_filtered = False
        self.put_cursor(start)
        self._top = min(self._listed.move(start, -(self.height // 3)), self._last_top())

    def go_to_line(self, number: int) -> None:
        self._wanted_line = number

    def put_cursor(self, start: int) -> None:
        self._is_following = False
        self._wanted_line = None
        self._cursor = start

    def move_cursor(self, lines: int) -> None:
        self.put_cursor(self._listed.move(self._cursor, lines))

    def scroll(self, lines: int) -> None:
        """Move the window and the cursor together, but not past the end."""
        last_top = max(self._last_top(), self._top)
        self._top = min(self._listed.move(self._top, lines), last_top)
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
            following = self._listed.move(start, 1)
            start = max(following, line.end)
        self._mark = None
        self._copied = Copied(lines, is_cut_short=stop < last)
