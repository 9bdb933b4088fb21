"""The top of a run's page: its stages, and then its progress or how it ended."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from workbench.adapters.offline.compiled import NOTHING_RAN
from workbench.base.text import duration
from workbench.engine.records.record import Record
from workbench.engine.records.run_report import run_digest
from workbench.tui.drawing import key_hints
from workbench.tui.host import Hosted
from workbench.tui.pipeline import pipeline_lines, progress_text
from workbench.tui.reports import paint_lines
from workbench.tui.run_account import Account, excerpt_lines, next_keys
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.pane import Fitted


class Overview(Hosted, ChangingText):
    def __init__(self) -> None:
        super().__init__(id="overview", classes="box")
        self._is_showing_progress = False

    def show_run(self, record: Record, account: Account | None) -> None:
        """There is an `account` once the run has ended."""
        title = self.host.paint(
            (f"{record.mark} Run {record.id} {record.status}", record.status),
            ("" if record.executed else f"  offline, {NOTHING_RAN}", "warning"),
            f"  {duration(record.elapsed())}  ",
            (record.sources_label(), "muted"),
        )
        self.border_title = title
        self.border_subtitle = key_hints(self.host, *next_keys(account)) if account else ""
        # While the run is live the height stays the same, and a new layout would delay the user's keys.
        keeps_height = record.is_live and self._is_showing_progress
        self._is_showing_progress = record.is_live
        self.update(Fitted(lambda width: self._draw(record, account, width)), layout=not keeps_height)

    def _draw(self, record: Record, account: Account | None, width: int) -> Iterator[RenderableType]:
        if record.stages:
            yield from pipeline_lines(self.host, record, width)
        if record.is_live:
            line = progress_text(self.host, record, width)
            line.truncate(width, overflow="ellipsis")
            yield line
        elif account:
            yield from self._draw_account(account, width)

    def _draw_account(self, account: Account, width: int) -> Iterator[Text]:
        is_tall = self.screen.has_class("-tall")
        for line in paint_lines(self.host.paint, run_digest(account.summary, is_tall=is_tall)):
            # A cause may take a second row, since it is what the user came for.
            line.truncate(2 * width - 12, overflow="ellipsis")
            yield line
        if account.excerpt:
            yield from excerpt_lines(self.host, account.excerpt, 2 if is_tall else 0, width)
