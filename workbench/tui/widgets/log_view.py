"""A view of a log file. It holds only the lines that it shows."""

import time
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from rich.cells import chop_cells
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from workbench.adapters.logs.logfile import Line
from workbench.base.text import colours_only, counted, plain
from workbench.tui.colouring import paint_log_line
from workbench.tui.host import Hosted
from workbench.tui.painter import Painter
from workbench.tui.poller import Poller
from workbench.tui.widgets.log_window import Copied, Frame, LogWindow
from workbench.tui.widgets.rows import MOVES, as_strip

_POLL_SECONDS = 0.1
# A log that has not changed for this long is looked at only this often.
_RESTING_SECONDS = 0.45
_WHEEL_LINES = 3
# A compiler's command line can fill a screen. Only the cursor's line is shown whole.
_MOST_ROWS_OF_A_LINE = 4
_CONTINUED = "↪ "


class _Row(NamedTuple):
    line: Line
    text: Text


class LogView(Hosted, Widget, can_focus=True):
    BINDINGS = [
        *MOVES,
        Binding("right,l", "sideways(20)", "Scroll right", show=False),
        Binding("left,h", "sideways(-20)", "Scroll left", show=False),
        Binding("w", "wrap", "Wrap", show=False, tooltip="Wrap long lines, or stop wrapping them"),
        Binding("ctrl+f", "follow", "Follow", show=False, tooltip="Follow the end of the log, or stop"),
        Binding("v", "mark", "Select", show=False, tooltip="Start or drop a selection of lines"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy the line, or the selection"),
    ]
    COMPONENT_CLASSES = {"log-view--cursor", "log-view--marked"}

    class Moved(Message):
        def can_replace(self, message: Message) -> bool:
            return isinstance(message, LogView.Moved)

    def __init__(self, path: Path, *, follow: bool, paint: Callable[[Painter, str], Text] = paint_log_line) -> None:
        """`paint` colours a line that has no colours of its own."""
        super().__init__()
        self.wraps = True
        self._paint = paint
        self._rows: list[_Row] = []
        self.path = path
        self.frame = Frame([], is_following=follow)
        self.highlight = ""
        self._window = LogWindow(path, follow=follow)
        self._frames = Poller(self, self._window.next_frame, self._show)
        self._changed_at = 0.0
        self._looked_at = 0.0
        self._first_column = 0
        self._coloured_lines: dict[Line, Text] = {}

    def on_mount(self) -> None:
        self._frames.repeat(_POLL_SECONDS, only_while=self._is_time_to_look)

    def _is_time_to_look(self) -> bool:
        now = time.monotonic()
        is_resting = now - self._changed_at > _RESTING_SECONDS
        if (
            not self._has_size
            or not self.screen.is_current
            or (is_resting and now - self._looked_at < _RESTING_SECONDS)
        ):
            return False
        self._looked_at = now
        return True

    def on_unmount(self) -> None:
        self.host.in_background(self, self._window.close, lambda _none: None)

    @property
    def _has_size(self) -> bool:
        return self.size.height > 0

    def on_resize(self) -> None:
        self._window.height = max(self.size.height, 1)
        self.lay_out()
        self._frames.refresh()

    def _move(self, move: Callable[[], None]) -> None:
        if self._rows:
            self._window.queue(
                partial(self._window.take_shown_top, self.frame.lines[0].start, self._rows[0].line.start)
            )
        self._window.queue(move)
        # Where a move puts the window depends on its height.
        if self._has_size:
            self._frames.refresh()

    def _show(self, frame: Frame | None) -> None:
        if frame is None:
            return
        self._changed_at = time.monotonic()
        if frame.copied:
            self._copy(frame.copied)
        if not frame.is_counted:
            self._frames.refresh()
        if frame != self.frame:
            self.frame = frame
            self._coloured_lines = {line: text for line, text in self._coloured_lines.items() if line in frame.lines}
            self.lay_out()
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

    def count_matches(self) -> None:
        """Count the lines that hold `highlight`, or end the search if that is empty."""
        self.lay_out()
        self._move(partial(self._window.count_matches, self.highlight))

    def show_match(self, start: int, *, only_matches: bool) -> None:
        """Count the lines that hold `highlight`, and show the one at this offset."""
        self._first_column = 0
        self._move(partial(self._window.show_match, self.highlight, start, only_matches))

    def lay_out(self) -> None:
        """Turn the frame's lines into the rows that fit, with the cursor's line among them."""
        frame = self.frame
        height = self.size.height
        rows = [_Row(line, text) for line in frame.lines for text in self._rows_of(line)]
        at_cursor = [index for index, row in enumerate(rows) if row.line.start == frame.cursor]
        first = 0
        if frame.is_following:
            first = max(len(rows) - height, 0)
        elif at_cursor:
            first = min(max(at_cursor[-1] + 1 - height, 0), at_cursor[0])
        self._rows = rows[first : first + height]
        self.refresh()

    def _rows_of(self, line: Line) -> list[Text]:
        if line not in self._coloured_lines:
            self._coloured_lines[line] = self._coloured(line.text)
        text = self._coloured_lines[line].copy()
        if self.highlight:
            text.highlight_words([self.highlight], "reverse bold", case_sensitive=False)
        room = self.size.width - len(_CONTINUED)
        if not self.wraps or text.cell_len <= self.size.width or room < 2:
            return [text]
        ends = list(accumulate(len(piece) for piece in chop_cells(text.plain, room)))
        is_whole = line.start == self.frame.cursor and not self.frame.is_following
        shown_ends = ends if is_whole else ends[:_MOST_ROWS_OF_A_LINE]
        first, *others = text.divide(shown_ends)[: len(shown_ends)]
        if shown_ends != ends:
            others[-1].truncate(room - 1)
            others[-1].append("…")
        return [first, *(self.host.paint((_CONTINUED, "muted")) + other for other in others)]

    def render_line(self, y: int) -> Strip:
        if y >= len(self._rows):
            return as_strip(self, Text())
        line, text = self._rows[y]
        last_column = self._first_column + self.size.width
        strip = as_strip(self, text, self._component_of(line), last_column)
        return strip.crop(self._first_column, last_column)

    def _component_of(self, line: Line) -> str:
        frame = self.frame
        if line.start == frame.cursor and not frame.is_following:
            return "log-view--cursor"
        if frame.mark is not None and min(frame.mark, frame.cursor) <= line.start <= max(frame.mark, frame.cursor):
            return "log-view--marked"
        return ""

    def _coloured(self, line: str) -> Text:
        has_colours = "\x1b" in line
        text = Text.from_ansi(colours_only(line), end="") if has_colours else self._paint(self.host, plain(line))
        text.expand_tabs(4)
        return text

    def action_wrap(self) -> None:
        self.wraps = not self.wraps
        self._first_column = 0
        self.lay_out()
        self.post_message(self.Moved().set_sender(self))

    def action_move(self, count: int) -> None:
        self._move(partial(self._window.move_cursor, count))

    def action_page(self, direction: int) -> None:
        shown_lines = len({row.line.start for row in self._rows})
        self._move(partial(self._window.scroll, direction * max(shown_lines - 1, 1)))

    def action_edge(self, is_end: bool) -> None:
        self._move(partial(self._window.go_to_edge, is_end))

    def action_sideways(self, columns: int) -> None:
        if self.wraps and columns > 0:
            self.action_wrap()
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
        if offset is not None and offset.y < len(self._rows):
            self._move(partial(self._window.put_cursor, self._rows[offset.y].line.start))
