"""A view of a log file. It holds only the lines that it shows."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from workbench.adapters.logs.logfile import Line
from workbench.base.text import colours_only, counted, plain
from workbench.tui.host import Hosted
from workbench.tui.poller import Poller
from workbench.tui.widgets.log_window import Copied, Frame, LogWindow
from workbench.tui.widgets.rows import MOVES, as_strip

_POLL_SECONDS = 0.1
_WHEEL_LINES = 3
_SEVERITY = re.compile(r"(?P<error>\b(?:ERROR|FAILED|FATAL|error):)|(?P<warning>\b(?:WARNING|warning):)")


class LogView(Hosted, Widget, can_focus=True):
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
        self.path = path
        self.frame = Frame([], is_following=follow)
        self.highlight = ""
        self._window = LogWindow(path, follow=follow)
        self._frames = Poller(self, self._window.next_frame, self._show)
        self._first_column = 0
        self._coloured_lines: dict[Line, Text] = {}

    def on_mount(self) -> None:
        self._frames.repeat(_POLL_SECONDS, only_while=lambda: self._has_size and self.screen.is_current)

    def on_unmount(self) -> None:
        self.host.in_background(self, self._window.close, lambda _none: None)

    @property
    def _has_size(self) -> bool:
        return self.size.height > 0

    def on_resize(self) -> None:
        self._window.height = max(self.size.height, 1)
        self._frames.refresh()

    def _move(self, move: Callable[[], None]) -> None:
        self._window.queue(move)
        # Where a move puts the window depends on its height.
        if self._has_size:
            self._frames.refresh()

    def _show(self, frame: Frame | None) -> None:
        if frame is None:
            return
        if frame.copied:
            self._copy(frame.copied)
        if not frame.is_counted:
            self._frames.refresh()
        if frame != self.frame:
            self.frame = frame
            self._coloured_lines = {line: text for line, text in self._coloured_lines.items() if line in frame.lines}
            self.refresh()
            self.post_message(self.Moved().set_sender(self))

    def _copy(self, copied: Copied) -> None:
        what = counted(len(copied.lines), "line")
        if copied.is_cut_short:
            what += ", the first 1 MB"
        self.host.copy("\n".join(copied.lines), what)

    def go_to(self, start: int) -> None:
        """Show the line that starts at this offset."""
        self._first_column = 0
        self._move(partial(self._window.go_to, start))

    def go_to_line(self, number: int) -> None:
        self._first_column = 0
        self._move(partial(self._window.go_to_line, number))

    def render_line(self, y: int) -> Strip:
        if y >= len(self.frame.lines):
            return as_strip(self, Text())
        line = self.frame.lines[y]
        if line not in self._coloured_lines:
            self._coloured_lines[line] = self._coloured(line.text)
        text = self._coloured_lines[line].copy()
        if self.highlight:
            text.highlight_words([self.highlight], "reverse bold", case_sensitive=False)
        last_column = self._first_column + self.size.width
        text.pad_right(last_column)
        return as_strip(self, text, self._component_of(line)).crop(self._first_column, last_column)

    def _component_of(self, line: Line) -> str:
        frame = self.frame
        if line.start == frame.cursor and not frame.is_following:
            return "log-view--cursor"
        if frame.mark is not None and min(frame.mark, frame.cursor) <= line.start <= max(frame.mark, frame.cursor):
            return "log-view--marked"
        return ""

    def _coloured(self, line: str) -> Text:
        """Return a line in its own colours, or else with its severity coloured."""
        if "\x1b" in line:
            return Text.from_ansi(colours_only(line), end="")
        text = Text(plain(line))
        for found in _SEVERITY.finditer(text.plain):
            text.stylize(self.host.colour(found.lastgroup or ""), *found.span())
        return text

    def action_move(self, count: int) -> None:
        self._move(partial(self._window.move_cursor, count))

    def action_page(self, direction: int) -> None:
        self._move(partial(self._window.scroll, direction * max(self.size.height - 1, 1)))

    def action_edge(self, is_end: bool) -> None:
        self._move(partial(self._window.go_to_edge, is_end))

    def action_sideways(self, columns: int) -> None:
        self._first_column = max(0, self._first_column + columns)
        self.refresh()

    def action_follow(self) -> None:
        self._move(self._window.toggle_following)

    def action_mark(self) -> None:
        self._move(self._window.toggle_mark)

    def action_copy(self) -> None:
        self._move(self._window.copy_selection)

    def on_mouse_scroll_down(self) -> None:
        self._move(partial(self._window.scroll, _WHEEL_LINES))

    def on_mouse_scroll_up(self) -> None:
        self._move(partial(self._window.scroll, -_WHEEL_LINES))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < len(self.frame.lines):
            self._move(partial(self._window.put_cursor, self.frame.lines[offset.y].start))
