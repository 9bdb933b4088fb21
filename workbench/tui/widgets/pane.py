"""Text that scrolls."""

from collections.abc import Callable, Iterable

from rich.console import Console, ConsoleOptions, RenderableType
from textual.binding import Binding
from textual.containers import VerticalScroll

from workbench.base.errors import WorkbenchError
from workbench.base.reports.blocks import Report
from workbench.tui.host import Hosted
from workbench.tui.reports import DrawnReport
from workbench.tui.widgets.changing_text import ChangingText


class Fitted:
    """Whatever `draw` returns for the width that there is, each on lines of its own."""

    def __init__(self, draw: Callable[[int], Iterable[RenderableType]]) -> None:
        self._draw = draw

    def __rich_console__(self, _console: Console, options: ConsoleOptions) -> Iterable[RenderableType]:
        return self._draw(options.max_width)


class Pane(Hosted, VerticalScroll):
    BINDINGS = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def __init__(self, content: RenderableType = "", *, id: str | None = None) -> None:
        self._body = ChangingText(content)
        super().__init__(self._body, id=id)

    def update(self, content: RenderableType) -> None:
        self._body.update(content)

    def show_report(self, report: Report) -> None:
        self.update(DrawnReport(self.host, report))

    def show_failure(self, error: WorkbenchError) -> None:
        self.update(self.host.paint((f"✗ {error.message}\n", "error"), error.fix))
