"""A run's ranks, each with its state and its own log."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.base.errors import BadInput
from workbench.base.text import MARKS
from workbench.engine.records.ranks import Rank
from workbench.engine.records.record import Record
from workbench.features.nodes.report import account_of, status_of
from workbench.tui.pages.page import make_page
from workbench.tui.pages.run import OneRunPage, RunPage
from workbench.tui.poller import Poller
from workbench.tui.widgets.log_panel import LogPanel
from workbench.tui.widgets.log_view import LogView
from workbench.tui.widgets.table_rows import Column, TableRows

_POLL_SECONDS = 1
_COLUMNS = (
    Column("Rank", 6),
    Column("Node", 10, grows=1),
    Column("Devices", 7, is_right_aligned=True),
    Column("Step", 6, is_right_aligned=True),
    Column("State", 30, grows=8),
)


def show_ranks(page: RunPage) -> None:
    if not page.record.ranks:
        raise BadInput("This run has no ranks.", "On Recipe (2), give a command or MaxText a number of nodes.")
    page.host.show(make_page("ranks", page.record))


class RanksScreen(OneRunPage):
    DEFAULT_CSS = "RanksScreen #ranks { height: auto; max-height: 40%; }"
    WIDGETS_WITH_KEYS = (LogPanel, LogView)
    BINDINGS = [
        Binding("escape", "back", "Back"),
        Binding("enter", "read_log", "To the log", tooltip="Move into this rank's log"),
    ]

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._rows: TableRows[Rank] = TableRows(_COLUMNS, self._cells, id="ranks", classes="box")
        self._rows.border_title = f"Ranks of run {record.id}"
        self._reader = Vertical()
        self._panel: LogPanel | None = None
        self._poller = Poller(self, self.folder.record, self._show)

    def body(self) -> ComposeResult:
        yield self._rows
        yield self._reader

    def on_mount(self) -> None:
        failed_rank = self.record.command.failed_rank if self.record.command else None
        self._rows.show(self.record.ranks, failed_rank or 0)
        self._poller.repeat(_POLL_SECONDS, only_while=lambda: self.record.is_live)

    def _show(self, record: Record) -> None:
        self.shown_record = record
        self._rows.show(record.ranks)
        self.refresh_bindings()

    def _cells(self, rank: Rank) -> list[Text]:
        status = status_of(rank, self.record)
        paint = self.host.paint
        return [
            paint((f"{MARKS[status]} {rank.rank}", status)),
            paint(rank.node),
            paint(str(rank.devices or "")),
            paint("" if rank.step is None else str(rank.step)),
            paint((account_of(rank, self.record), status)),
        ]

    def on_rows_highlighted(self) -> None:
        rank = self._rows.current
        if rank is None:
            return
        log = self.folder.rank_log(rank.rank)
        if self._panel is None or self._panel.view.path != log:
            self._reader.remove_children()
            self._panel = LogPanel(f"Log of rank {rank.rank}", LogView(log, follow=True))
            self._reader.mount(self._panel)

    def action_read_log(self) -> None:
        if self._panel:
            self._panel.view.focus()

    def action_back(self) -> None:
        if self._reader.has_focus_within:
            self._rows.focus()
        else:
            self.dismiss()
