"""Drawing a report as Markdown."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import assert_never

from workbench.base.redaction import printable, without_secrets
from workbench.base.reports.blocks import Block, Charts, Checks, Code, Facts, Gap, Heading, Line, Table, Title
from workbench.base.reports.charts import draw_charts
from workbench.base.text import MARKS, one_line, plain

_CHART_WIDTH = 100
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<>|]|(?<!\w)_|~(?=~)|(?<=~)~|&(?=#?\w+;)")
# At the start of a line, these signs would make a heading, a rule or a list, as the dot does in "1. ".
_BLOCK_MARKUP = re.compile(r"^(?P<number>\d+(?=[.)](?: |$))|(?=[#+=-]))")


def render_markdown(report: Iterable[Block], redact: Callable[[str], str] = without_secrets) -> str:
    """Return the report as a Markdown document. `redact` sees each text before escaping can disguise a secret."""
    renderer = _Renderer(redact)
    document = ""
    is_in_list = False
    for block in report:
        text = renderer.render(block)
        if not text:
            continue
        is_list_item = isinstance(block, Line) and block.indent > 0
        if document and not (is_in_list and is_list_item):
            document += "\n"
        document += f"{text}\n"
        is_in_list = is_list_item
    return document


class _Renderer:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact

    def render(self, block: Block) -> str:
        match block:
            case Title():
                return f"# {self._escape(block.text)}"
            case Heading():
                return f"## {self._escape(block.text)}"
            case Line():
                return self._line(block)
            case Gap():
                return ""
            case Facts():
                return self._table(("", ""), block.facts)
            case Table():
                return self._table(block.header, block.rows)
            case Code():
                return _fenced(self._clean(block.text), block.language)
            case Charts():
                return _fenced(self._clean("\n".join(draw_charts(block.curves, _CHART_WIDTH, block.height))))
            case Checks():
                return self._checks(block)
            case _:
                assert_never(block)

    def _clean(self, text: str) -> str:
        return self._redact(plain(printable(text)))

    def _escape(self, text: str) -> str:
        """Return `text` on one line, with nothing in it that Markdown would act on."""
        return _INLINE_MARKUP.sub(r"\\\g<0>", one_line(self._clean(text)))

    def _line(self, line: Line) -> str:
        text = _BLOCK_MARKUP.sub(r"\g<number>\\", self._escape(f"{line.mark} {line.text}"))
        if not line.indent:
            return text
        margin = "  " * (line.indent - 1)
        return f"{margin}- {text}"

    def _table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
        rule = ["---"] * len(header)
        return "\n".join(self._row(cells) for cells in (header, rule, *rows))

    def _row(self, cells: Sequence[object]) -> str:
        text = " | ".join(self._escape(str(cell)) for cell in cells)
        return f"| {text} |"

    def _checks(self, block: Checks) -> str:
        lines = []
        for check in block.checks:
            lines.append(Line(f"{check.id}: {check.message}", mark=MARKS[check.level], indent=1))
            if check.fix:
                lines.append(Line(f"fix: {check.fix}", indent=2))
        return "\n".join(map(self._line, lines))


def _fenced(text: str, language: str = "") -> str:
    """Return `text` as a code block that nothing in it can end."""
    longest_run = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
