"""A list that draws only the rows on screen, so that its length does not matter."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

T = TypeVar("T")
MOVES = [
    Binding("down,j", "move(1)", "Down", show=False),
    Binding("up,k", "move(-1)", "Up", show=False),
    Binding("pagedown,ctrl+d", "page(1)", "A page down", show=False),
    Binding("pageup,ctrl+u", "page(-1)", "A page up", show=False),
    Binding("home,g", "edge(False)", "To the start", show=False),
    Binding("end,G", "edge(True)", "To the end", show=False),
]


def as_strip(widget: Widget, text: Text, component: str = "", width: int = 0) -> Strip:
    """Return one line, on the widget's background or on that of one of its component classes."""
    base = widget.rich_style
    if component:
        base += widget.get_component_rich_style(component)
    text.expand_tabs(4)
    return Strip(text.render(widget.app.console)).apply_style(base).extend_cell_length(width or widget.size.width, base)


class Rows(ScrollView, Generic[T], can_focus=True):
    BINDINGS = [*MOVES]
    COMPONENT_CLASSES = {"rows--cursor"}

    class Highlighted(Message):
        def __init__(self, rows: "Rows[Any]") -> None:
            super().__init__()
            self.rows = rows

    class Clicked(Message):
        """A single click on the row that now has the cursor. `column` counts cells from the row's start."""

        def __init__(self, rows: "Rows[Any]", column: int) -> None:
            super().__init__()
            self.rows = rows
            self.column = column

    def __init__(
        self,
        draw: Callable[[T, int], Text],
        *,
        heads: Callable[[int], Text] | None = None,
        id: str | None = None,
        classes: str | None = None,
        empty: str = "",
    ) -> None:
        """`draw` gets an item and the width that it may fill. `heads` draws a line that stays above the rows."""
        super().__init__(id=id, classes=classes)
        self._heads = heads
        self._head_lines = 1 if heads else 0
        self.items: Sequence[T] = ()
        self.cursor = 0
        self.empty = empty
        self._draw = draw

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    @property
    def visible_range(self) -> range:
        """The indices of the rows on screen."""
        return range(self.scroll_offset.y, self.scroll_offset.y + self.size.height)

    def show(self, items: Sequence[T], cursor: int | None = None, *, empty: str | None = None) -> None:
        """Show these items. Without a `cursor`, the cursor and the scrolling stay as they are."""
        self.items = items
        if empty is not None:
            self.empty = empty
        self.virtual_size = Size(0, len(items) + self._head_lines)
        self.go_to(self.cursor if cursor is None else cursor, reveal=cursor is not None)
        if cursor:
            self.call_after_refresh(self._reveal)

    def go_to(self, index: int, *, reveal: bool = True) -> None:
        self.cursor = self._nearest_stop(max(0, min(index, len(self.items) - 1)))
        if reveal:
            self._reveal()
        self.refresh()
        # A message stops at the widget that sent it, which would otherwise be whichever one called us.
        self.post_message(self.Highlighted(self).set_sender(self))

    def is_stop(self, _item: T) -> bool:
        """Return whether the cursor may rest on an item, or passes over it."""
        return True

    def _nearest_stop(self, index: int) -> int:
        below = range(index, len(self.items))
        above = range(index, -1, -1) if self.items else ()
        nearby = chain(above, below) if index < self.cursor else chain(below, above)
        return next((place for place in nearby if self.is_stop(self.items[place])), index)

    def _reveal(self) -> None:
        # A heading comes into view with the row below it.
        has_heading = self.cursor > 0 and not self.is_stop(self.items[self.cursor - 1])
        top = self.cursor - 1 if has_heading else self.cursor
        self.reveal_rows(top, self.cursor - top + 1)

    def reveal_rows(self, first: int, count: int) -> None:
        self.scroll_to_region(Region(0, first, 1, count + self._head_lines), animate=False, immediate=True)

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        if not self.items:
            return as_strip(self, self._line_of_empty_message(y, width))
        if self._heads and y == 0:
            return as_strip(self, self._heads(width)).crop(0, width)
        index = self._index_at(y)
        if index >= len(self.items):
            return as_strip(self, Text()).crop(0, width)
        text = self._draw(self.items[index], width)
        text.truncate(width, overflow="ellipsis")
        return as_strip(self, text, "rows--cursor" if index == self.cursor else "").crop(0, width)

    def _index_at(self, y: int) -> int:
        return y - self._head_lines + self.scroll_offset.y

    def _line_of_empty_message(self, y: int, width: int) -> Text:
        lines = Text(self.empty, style="italic").wrap(self.app.console, max(width - 2, 1))
        return Text(" ") + lines[y] if y < len(lines) else Text()

    def action_move(self, count: int) -> None:
        self.go_to(self.cursor + count)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - self._head_lines - 1, 1))

    def action_edge(self, is_end: bool) -> None:
        self.go_to(len(self.items) if is_end else 0)

    def on_focus(self) -> None:
        self.post_message(self.Highlighted(self))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or offset.y < self._head_lines or self._index_at(offset.y) >= len(self.items):
            return
        self.go_to(self._index_at(offset.y))
        is_double_click = event.chain > 1
        if is_double_click:
            self.app.simulate_key("enter")
        else:
            self.post_message(self.Clicked(self, offset.x).set_sender(self))
