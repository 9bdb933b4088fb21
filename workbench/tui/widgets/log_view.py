"""A window on a log file. It holds only the lines that it shows."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from workbench.adapters.logs.logfile import Line, LogFile
from workbench.base.debug_log import explained
from workbench.base.text import colours_only, counted, plain
from workbench.tui.widgets.rows import MOVES, as_strip

if TYPE_CHECKING:
    from workbench.tui.base import BaseApp

_TICK_SECONDS = 0.1
# About 8 MB, which takes a few milliseconds, so that counting never delays a key.
_BLOCKS_AT_ONCE = 32
_COPY_LIMIT = 1_000_000
_SEVERITY = re.compile(r"(?P<error>\b(?:ERROR|FAILED|FATAL|error):)|(?P<warning>\b(?:WARNING|warning):)")


class LogView(Widget, can_focus=True):
    app: "BaseApp"
    BINDINGS = [
        *MOVES,
        Binding("right,l", "sideways(20)", "Scroll right", show=False),
        Binding("left,h", "sideways(-20)", "Scroll left", show=False),
        Binding("f", "follow", "Follow", tooltip="Follow the end of the log, or stop"),
        Binding("v", "mark", "Select", show=False, tooltip="Start or drop a selection of lines"),
        Binding("y", "copy", "Copy", tooltip="Copy the line, or the selection"),
    ]
    COMPONENT_CLASSES = {"log-view--cursor", "log-view--marked"}

    class Moved(Message):
        def can_replace(self, message: Message) -> bool:
            return isinstance(message, LogView.Moved)

    def __init__(self, path: Path, *, follow: bool) -> None:
        super().__init__()
        self.file = LogFile(path)
        self.following = follow
        self.highlight = ""
        # Each of these is the offset at which a line starts.
        self.top = self.cursor = 0
        self._mark: int | None = None
        self._left = 0
        self._lines: list[Line] = []
        self._strips: dict[Line, Text] = {}
        self._known_size = -1
        self._wanted_line: int | None = None
        self._is_counted = True

    def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self._look_for_more)

    def on_unmount(self) -> None:
        self.file.close()

    def on_resize(self) -> None:
        self._trying(self._lay_out)

    def _look_for_more(self) -> None:
        self._trying(self._take_new_lines)

    def _trying(self, read: Callable[[], None]) -> None:
        """Run a timer's work. After an error of the filesystem, the next tick starts over."""
        try:
            read()
        except OSError as error:
            self._known_size, self._is_counted = -1, True
            self.app.report(explained(error))

    def _take_new_lines(self) -> None:
        if (size := self.file.size) == self._known_size:
            return
        self._known_size = size
        if self._is_counted:
            self._count()
        # New lines change nothing on a full screen that does not follow them.
        if self.following or len(self._lines) < self.size.height or self._lines[-1].end >= size - 1:
            self._lay_out()

    def _count(self) -> None:
        was_counted, self._is_counted = self._is_counted, self.file.count_lines(_BLOCKS_AT_ONCE)
        if not self._is_counted:
            self.set_timer(0.005, lambda: self._trying(self._count))
        elif self._wanted_line is not None:
            self.go_to_line(self._wanted_line)
        elif not was_counted:
            self.post_message(self.Moved())

    def _lay_out(self) -> None:
        height = max(self.size.height, 1)
        if self.following:
            self.cursor = self.file.line_start(max(self.file.size - 1, 0))
            self.top = self.file.move(self.cursor, 1 - height)
        elif self.cursor < self.top:
            self.top = self.cursor
        self._lines = self.file.lines_from(self.top, height)
        if self._lines and self.cursor > self._lines[-1].start:
            self.top = self.file.move(self.cursor, 1 - height)
            self._lines = self.file.lines_from(self.top, height)
        self._strips = {line: text for line, text in self._strips.items() if line in self._lines}
        self.refresh()
        self.post_message(self.Moved().set_sender(self))

    def position(self) -> str:
        number = self.file.line_number(self.cursor)
        share = f"{self.cursor / max(self.file.size, 1):.0%}"
        return f"{f'line {number:,}' if number else 'counting lines'} · {'following' if self.following else share}"

    def go_to(self, start: int) -> None:
        """Show that line a little below the top."""
        self.following, self.cursor, self._left = False, start, 0
        self.top = self.file.move(start, -(self.size.height // 3))
        self._lay_out()

    def go_to_line(self, number: int) -> None:
        self._wanted_line = number
        if self._is_counted and self.file.count_lines(_BLOCKS_AT_ONCE):
            self._wanted_line = None
            self.go_to(self.file.offset_of(number))
        elif self._is_counted:
            self._count()

    def render_line(self, y: int) -> Strip:
        if y >= len(self._lines):
            return as_strip(self, Text())
        line = self._lines[y]
        if line not in self._strips:
            self._strips[line] = self._coloured(line.text)
        text = self._strips[line].copy()
        if self.highlight:
            text.highlight_words([self.highlight], "reverse bold", case_sensitive=False)
        component = ""
        if line.start == self.cursor and not self.following:
            component = "log-view--cursor"
        elif self._mark is not None and min(self._mark, self.cursor) <= line.start <= max(self._mark, self.cursor):
            component = "log-view--marked"
        text.pad_right(self._left + self.size.width)
        return as_strip(self, text, component).crop(self._left, self._left + self.size.width)

    def _coloured(self, line: str) -> Text:
        if "\x1b" in line:
            return Text.from_ansi(colours_only(line), end="")
        text = Text(plain(line))
        for found in _SEVERITY.finditer(text.plain):
            text.stylize(self.app.colour(found.lastgroup or ""), *found.span())
        return text

    def action_move(self, count: int) -> None:
        self.following = False
        self.cursor = self.file.move(self.cursor, count)
        self._lay_out()

    def action_page(self, direction: int) -> None:
        self._slide(direction * max(self.size.height - 1, 1))

    def _slide(self, count: int) -> None:
        last_top = self.file.move(self.file.line_start(max(self.file.size - 1, 0)), 1 - self.size.height)
        self.top = min(self.file.move(self.top, count), max(last_top, self.top))
        self.action_move(count)

    def action_edge(self, is_end: bool) -> None:
        self.following, self.top, self.cursor = is_end, 0, 0
        self._lay_out()

    def action_sideways(self, columns: int) -> None:
        self._left = max(0, self._left + columns)
        self.refresh()

    def action_follow(self) -> None:
        self.following = not self.following
        self._lay_out()

    def action_mark(self) -> None:
        self.following, self._mark = False, self.cursor if self._mark is None else None
        self._lay_out()

    def action_copy(self) -> None:
        start, last = sorted((self.cursor, self.cursor if self._mark is None else self._mark))
        lines: list[str] = []
        stop = min(last, start + _COPY_LIMIT)
        while start <= stop and (line := self.file.line_at(start, _COPY_LIMIT)):
            lines.append(plain(line.text))
            start = line.end
        self._mark = None
        self.refresh()
        self.app.copy("\n".join(lines), counted(len(lines), "line") + (", the first 1 MB" if stop < last else ""))

    def on_mouse_scroll_down(self) -> None:
        self._slide(3)

    def on_mouse_scroll_up(self) -> None:
        self._slide(-3)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None and offset.y < len(self._lines):
            self.following, self.cursor = False, self._lines[offset.y].start
            self._lay_out()
