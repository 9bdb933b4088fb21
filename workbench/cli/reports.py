"""Drawing a report in the terminal."""

import shutil
from collections.abc import Iterable, Sequence
from typing import assert_never

from rich.cells import cell_len, set_cell_size

from workbench.base.redaction import printable, without_secrets
from workbench.base.reports.blocks import Block, Charts, Checks, Code, Facts, Gap, Heading, Line, Table, Title
from workbench.base.reports.charts import draw_charts
from workbench.base.text import MARKS, one_line
from workbench.cli.output import say

_INDENT = "  "
_WIDEST_CHARTS = 160
_NARROWEST_FACT_NAME = 8


def print_report(report: Iterable[Block], *, err: bool = False) -> None:
    for index, block in enumerate(report):
        if isinstance(block, Heading) and index > 0:
            say(err=err)
        for line in _lines_of(block):
            say(line.text, mark=line.mark, margin=_INDENT * line.indent, err=err)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print_report([Table(header, list(rows))])


def _lines_of(block: Block) -> list[Line]:
    match block:
        case Title():
            return [Line(block.text, mark=block.mark)]
        case Heading() | Code():
            return [Line(block.text)]
        case Line():
            return [block]
        case Gap():
            return [Line("")]
        case Facts():
            return _fact_lines(block)
        case Table():
            return [Line(_table_text(block))]
        case Charts():
            width = min(shutil.get_terminal_size().columns, _WIDEST_CHARTS)
            return [Line(row) for row in draw_charts(block.curves, width, block.height)]
        case Checks():
            return _check_lines(block)
        case _:
            assert_never(block)


def _fact_lines(block: Facts) -> list[Line]:
    width = max([_NARROWEST_FACT_NAME, *(len(fact.name) for fact in block.facts)])
    return [Line(f"{fact.name:{width}} {fact.value}", indent=block.indent) for fact in block.facts]


def _check_lines(block: Checks) -> list[Line]:
    lines = []
    for check in block.checks:
        lines.append(Line(f"{check.id}: {check.message}", mark=MARKS[check.level]))
        if check.fix:
            lines.append(Line(f"fix: {check.fix}", indent=2))
    return lines


def _table_text(table: Table) -> str:
    """Return the table with one line for each row, however long, so that grep and cut can read it."""
    rows = [[_cell_text(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padded = [set_cell_size(cell, width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def _cell_text(cell: object) -> str:
    """Return a cell as it will be printed. Hiding a secret changes its width."""
    return without_secrets(one_line(printable(str(cell))))
