"""A list with column heads, whose columns share whatever width there is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from rich.text import Text

from workbench.tui.host import Hosted
from workbench.tui.widgets.rows import Rows

T = TypeVar("T")
_WIDTH_FOR_WIDER_GAPS = 90


class Column(NamedTuple):
    title: str
    # The least width, in cells.
    width: int
    # Its share of the spare width.
    grows: int = 0
    is_right_aligned: bool = False
    # In a list that is narrower than this, the column is left out.
    shown_from: int = 0


def _gap(width: int) -> int:
    return 2 if width >= _WIDTH_FOR_WIDER_GAPS else 1


def column_widths(columns: Sequence[Column], width: int) -> list[int]:
    """Return each column's width in a list of that width. It is 0 for a column that is left out."""
    shown = [column for column in columns if width >= column.shown_from]
    spare = max(width - sum(column.width + _gap(width) for column in shown) - 1, 0)
    shares = sum(column.grows for column in shown) or 1
    return [column.width + spare * column.grows // shares if column in shown else 0 for column in columns]


def join_cells(columns: Sequence[Column], cells: Sequence[Text], width: int) -> Text:
    """Return one line, with each cell cut or padded to its column."""
    line = Text()
    for column, cell, room in zip(columns, cells, column_widths(columns, width), strict=True):
        if room:
            fitted = cell.copy()
            fitted.truncate(room, overflow="ellipsis")
            fitted.align("right" if column.is_right_aligned else "left", room)
            line.append(" " * (_gap(width) if line else 1))
            line.append_text(fitted)
    return line


class TableRows(Hosted, Rows[T]):
    def __init__(
        self,
        columns: Sequence[Column],
        cells: Callable[[T], Sequence[Text]],
        *,
        id: str | None = None,
        classes: str | None = None,
        empty: str = "",
    ) -> None:
        """`cells` returns an item's text for each of the columns."""
        super().__init__(self._draw_row, heads=self._draw_heads, id=id, classes=classes, empty=empty)
        self.columns = columns
        self._cells = cells

    def _draw_heads(self, width: int) -> Text:
        titles = [self.host.paint((column.title, "muted")) for column in self.columns]
        line = join_cells(self.columns, titles, width)
        line.stylize("bold")
        return line

    def _draw_row(self, item: T, width: int) -> Text:
        return join_cells(self.columns, self._cells(item), width)
