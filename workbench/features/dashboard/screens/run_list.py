"""The list of runs, as Home and the Runs screen both have it."""

import sys
import time
from collections.abc import Callable

from rich.text import Text

from workbench.adapters.sources.source import Source
from workbench.base.errors import WorkbenchError
from workbench.base.text import ago, counted, duration
from workbench.base.vocabulary import Backend, Status
from workbench.engine.records.record import Record
from workbench.engine.records.summary import progress_line
from workbench.features.dashboard.listing import Lister, Listing, Row, RunRow, StudyRow
from workbench.tui.drawing import meter
from workbench.tui.pipeline import share_of_stage
from workbench.tui.poller import Poller
from workbench.tui.widgets.table_rows import Column, TableRows

_POLL_SECONDS = 1
# While nothing is live, only the ages change.
_IDLE_SECONDS = 20
# Rows this far below the cursor are read too, so that scrolling rarely meets the end of what is read.
_READ_AHEAD = 100
_WIDTH_FOR_BOTH_SOURCES = 130
_RUN = Column("Run", 5, is_right_aligned=True)
_WHEN = Column("When", 8, is_right_aligned=True)
_BRIEF_COLUMNS = [_RUN, Column("Result", 22, grows=1), Column("Commit", 12, grows=3), _WHEN._replace(shown_from=62)]
_FULL_COLUMNS = [
    _RUN,
    Column("Status", 12),
    Column("Result", 27, grows=3),
    Column("Commit", 14, grows=3),
    Column("With JAX", 14, grows=2, shown_from=_WIDTH_FOR_BOTH_SOURCES),
    Column("Took", 6, is_right_aligned=True, shown_from=100),
    _WHEN,
]


def _identity(row: Row) -> str | int:
    return row.name if isinstance(row, StudyRow) else row.number


def _offline_result(record: Record) -> str:
    if record.sized_programs and not record.command:
        return record.fit_verdicts()
    return "compiled" if record.status == Status.PASSED else record.status


def _in_brief(record: Record) -> str:
    """Return the one thing to know about a run that has ended."""
    tests = record.tests
    if not record.executed:
        return f"offline: {_offline_result(record)}"
    if tests and record.status in (Status.PASSED, Status.FAILED) and (tests.failures or tests.passed):
        count = (
            f"{tests.failures:,} of {tests.failures + tests.passed:,} failed"
            if tests.failures
            else f"{tests.passed:,} passed"
        )
        if record.status == Status.PASSED or tests.failures:
            return f"{count} on cpu" if tests.backend == Backend.CPU else count
    if record.status == Status.PASSED or (record.command and record.status == Status.FAILED):
        return record.outcome().removeprefix("the command ended with ")
    stage = record.current_stage
    return f"{record.status} at {record.label_of(stage)}" if stage else record.status


class RunList(TableRows[Row]):
    def __init__(self, *, is_brief: bool, marked_run: Callable[[], int | None]) -> None:
        columns = _BRIEF_COLUMNS if is_brief else _FULL_COLUMNS
        super().__init__(columns, self._cells_of, id="runs", classes="box")
        self.border_title = "Runs"
        self._marked_run = marked_run
        self._lister = Lister(self.host.home, folds_studies=is_brief)
        self._listing = Listing([], {}, 0, is_whole=True)
        self._unfolded: frozenset[str] = frozenset()
        self._is_going_to_end = False
        self._shown_at = 0.0
        self.poller = Poller(self, self._read, self._show)

    def on_mount(self) -> None:
        self.poller.repeat(_POLL_SECONDS, only_while=self._may_have_changed)

    def _may_have_changed(self) -> bool:
        is_due = self._listing.has_live_row or time.monotonic() - self._shown_at > _IDLE_SECONDS
        return is_due and self.screen.is_active

    def _read(self) -> tuple[Listing, bool]:
        to_end = self._is_going_to_end
        return self._lister.read(sys.maxsize if to_end else self.cursor + _READ_AHEAD, self._unfolded), to_end

    def _show(self, reading: tuple[Listing, bool]) -> None:
        listing, to_end = reading
        self._listing = listing
        self._shown_at = time.monotonic()
        self.border_title = f"Runs ({listing.run_count:,})" if listing.run_count else "Runs"
        identities = [_identity(row) for row in listing.rows]
        current = _identity(self.current) if self.current else None
        cursor = None
        if to_end:
            self._is_going_to_end = False
            cursor = len(identities)
        elif self.cursor and current in identities and identities.index(current) != self.cursor:
            # A cursor on the newest run stays at the top, and any other stays on its run.
            cursor = identities.index(current)
        self.show(listing.rows, cursor, empty="There are no runs yet. Press r to start the next run.")

    def on_rows_highlighted(self) -> None:
        if not self._listing.is_whole and self.cursor + _READ_AHEAD // 2 > len(self.items):
            self.poller.refresh()

    def action_edge(self, is_end: bool) -> None:
        super().action_edge(is_end)
        self._is_going_to_end = is_end
        self.poller.refresh()

    def toggle_fold(self) -> None:
        if isinstance(row := self.current, StudyRow):
            self._unfolded ^= {row.name}
            self.poller.restart()

    def _cells_of(self, row: Row) -> list[Text]:
        cells = self._study_cells(row) if isinstance(row, StudyRow) else self._run_cells(row)
        if self.columns is _BRIEF_COLUMNS:
            cells["Result"] = cells["Brief"]
        return [cells.get(column.title, Text()) for column in self.columns]

    def _age(self, created: float) -> Text:
        return self.host.paint((ago(time.time() - created), "muted"))

    def _study_cells(self, row: StudyRow) -> dict[str, Text]:
        paint = self.host.paint
        standing = row.study.standing
        name = row.name.capitalize()
        runs = counted(len(row.study.used_runs()), "run")
        return {
            "Run": paint(("▾" if row.name in self._unfolded else "▸", "muted")),
            "Brief": paint((f"{standing.mark} ", standing.state), (name, "accent"), (f", {runs}", "muted")),
            "Commit": paint(row.summary.line),
            "When": self._age(row.study.created),
        }

    def _run_cells(self, row: RunRow) -> dict[str, Text]:
        paint = self.host.paint
        record = row.record
        number = paint(("▶" if row.number == self._marked_run() else "", "accent"), str(row.number))
        kept = paint(("kept  " if row.is_kept else "", "accent"))
        if isinstance(record, WorkbenchError):
            why = record.message.replace(f"{self.host.home.runs}/{row.number}/", "")
            unreadable = paint(("! unreadable", "warning"))
            return {"Run": number, "Status": unreadable, "Brief": unreadable, "Result": kept + paint((why, "muted"))}
        mark = paint(("│ " if row.is_in_study else "", "muted"), (f"{record.mark} ", record.status))
        study = f"{record.study}: " if record.study else ""
        jax = record.sources.get("jax")
        xla = record.own_xla
        return {
            "Run": number,
            "Status": mark + paint((record.status, record.status)),
            "Brief": mark + kept + (self._live_in_brief(record) if record.is_live else paint(_in_brief(record))),
            "Result": kept + paint((study, "accent"), progress_line(record) if record.is_live else record.outcome()),
            "Commit": self._source_cell("xla ", xla) if xla else self._source_cell("", jax),
            "With JAX": self._source_cell("", jax) if xla else Text(),
            "Took": paint((duration(record.elapsed()), "muted")),
            "When": self._age(record.created),
        }

    def _live_in_brief(self, record: Record) -> Text:
        stage = record.current_stage
        if stage is None or record.status == Status.QUEUED:
            return self.host.paint(record.outcome())
        text = self.host.paint(f"{record.label_of(stage)} ")
        if (share := share_of_stage(record)) is not None:
            text += meter(self.host, share, 6) + self.host.paint(f" {share:.0%}")
        return text

    def _source_cell(self, prefix: str, source: Source | None) -> Text:
        if source is None:
            return self.host.paint(("prebuilt wheels", "muted"))
        subject = self._listing.subjects.get(source.commit, "")
        ref = f"[{source.named_ref}] " if source.named_ref else ""
        edits = "+edits " if source.edited else ""
        return self.host.paint(
            (f"{prefix}{source.commit[:7]} ", "primary"), (edits, "accent"), (ref, "warning"), subject
        )
