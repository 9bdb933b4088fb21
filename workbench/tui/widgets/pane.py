"""Text that scrolls, and the tables that go in it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.binding import Binding
from textual.containers import VerticalScroll

from workbench.base.text import MARKS
from workbench.tui.widgets.changing_text import ChangingText

if TYPE_CHECKING:
    from workbench.base.checks import Check
    from workbench.tui.base import BaseApp


class Pane(VerticalScroll):
    BINDINGS = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def __init__(self, text: Text | None = None, *, id: str | None = None) -> None:
        self._body = ChangingText(text or "")
        super().__init__(self._body, id=id)

    def update(self, *parts: RenderableType) -> None:
        self._body.update(parts[0] if len(parts) == 1 else Group(*parts))


def two_columns(rows: Iterable[tuple[Text, Text]]) -> Table:
    """The second column wraps under itself."""
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def checks_table(app: "BaseApp", checks: Iterable["Check"]) -> Table:
    def words(check: "Check") -> Text:
        fix = [("\nfix: ", "muted"), (check.fix, "accent")] if check.fix else []
        return app.paint((f"{check.id} ", check.level), check.message, *fix)

    return two_columns((app.paint((MARKS[check.level], check.level)), words(check)) for check in checks)
