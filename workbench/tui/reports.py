"""Drawing a report in the app."""

from collections.abc import Callable, Iterable, Iterator
from typing import assert_never

from rich.console import Console, ConsoleOptions, RenderableType
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from workbench.base.checks import Check
from workbench.base.reports.blocks import Block, Charts, Checks, Code, Facts, Gap, Heading, Line, Report, Table, Title
from workbench.base.reports.charts import draw_charts
from workbench.base.text import MARKS, one_line
from workbench.base.vocabulary import Level
from workbench.tui.colouring import paint_code, paint_command, paint_traceback
from workbench.tui.painter import Painter

# `Host.paint`.
Paint = Callable[..., Text]
_INDENT = 2


class DrawnReport:
    """A report as something that Rich can draw, at whatever width it is given."""

    def __init__(self, painter: Painter, report: Report) -> None:
        self._painter = painter
        self._paint = painter.paint
        self._report = report

    def __rich_console__(self, _console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        for index, block in enumerate(self._report):
            if isinstance(block, Heading) and index > 0:
                yield Text()
            yield self._draw(block, options.max_width)

    def _draw(self, block: Block, width: int) -> RenderableType:
        paint = self._paint
        match block:
            case Title():
                return paint_line(paint, block)
            case Line() if block.mark:
                row = (paint((block.mark, block.role)), paint((block.text, block.role)))
                return Padding.indent(_two_columns([row]), _INDENT * block.indent)
            case Line():
                return Padding.indent(paint_line(paint, block), _INDENT * block.indent)
            case Heading():
                return paint((block.text, "heading"))
            case Gap():
                return Text()
            case Code():
                return self._code(block)
            case Facts():
                rows = [(paint((fact.name, "muted")), paint(fact.value)) for fact in block.facts]
                return Padding.indent(_two_columns(rows), _INDENT * block.indent)
            case Table():
                return self._table(block)
            case Charts():
                return paint_charts(paint, block, width)
            case Checks():
                return _two_columns(map(self._check_row, block.checks))
            case _:
                assert_never(block)

    def _code(self, code: Code) -> Text:
        match code.language:
            case "sh":
                return paint_command(self._painter, code.text)
            case "" | "text":
                return paint_traceback(self._painter, code.text)
            case _:
                return paint_code(self._painter, code.text, code.language)

    def _check_row(self, check: Check) -> tuple[Text, Text]:
        words = self._paint(check.message)
        if check.fix:
            words += self._paint(("\nfix: ", "muted"), (check.fix, "accent"))
        if check.level == Level.ERROR:
            # It is what "Skip checks" takes.
            words += self._paint((f"  ({check.id})", "muted"))
        return self._paint((MARKS[check.level], check.level)), words

    def _table(self, table: Table) -> Grid:
        grid = Grid.grid(padding=(0, 2))
        grid.add_row(*(self._paint((name, "muted")) for name in table.header))
        for row in table.rows:
            grid.add_row(*(self._paint(one_line(str(cell))) for cell in row))
        return grid


def paint_line(paint: Paint, line: Title | Line) -> Text:
    text = f"{line.mark} {line.text}" if line.mark else line.text
    return paint((text, line.role))


def paint_lines(paint: Paint, report: Report) -> list[Text]:
    """Return a report's titles and lines, for a place that has room for nothing else, not even for indents."""
    return [paint_line(paint, block) for block in report if isinstance(block, Title | Line)]


def paint_charts(paint: Paint, charts: Charts, width: int) -> Text:
    titles, *rows = draw_charts(charts.curves, width, charts.height)
    return Text("\n", no_wrap=True).join([paint((titles, "heading")), *(paint((row, "primary")) for row in rows)])


def _two_columns(rows: Iterable[tuple[Text, Text]]) -> Grid:
    """Return a table whose second column wraps under itself."""
    grid = Grid.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid
