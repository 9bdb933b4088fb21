"""One run: its stages, what it is doing or how it ended, and its log."""

from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.logs.landmarks import Landmark, Landmarks
from workbench.adapters.sources.kept import edited_files
from workbench.base.measure.training import CURVES, TrainingStep, read_steps
from workbench.base.reports.blocks import Charts
from workbench.engine.records.record import Record
from workbench.engine.records.summary import training_curves
from workbench.features.history.screens.activity import Activity
from workbench.features.history.screens.outline import Outline, outline_of
from workbench.features.history.screens.overview import Overview
from workbench.tui.drawing import Hint, key_hints
from workbench.tui.pages.page import RUNS_TAB
from workbench.tui.pages.run import OneRunPage
from workbench.tui.poller import Poller
from workbench.tui.reports import paint_charts
from workbench.tui.run_account import Account, read_account
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.log_panel import LogPanel
from workbench.tui.widgets.log_view import LogView

_POLL_SECONDS = 0.25
_OUTLINE_SECONDS = 1
_BORDER_AND_PADDING = 4


class _Reading(NamedTuple):
    record: Record
    steps: list[TrainingStep]
    # None while the run is live.
    account: Account | None = None


class RunScreen(OneRunPage):
    AUTO_FOCUS = "LogView"
    WIDGETS_WITH_KEYS = (LogPanel, LogView)
    BINDINGS = [
        Binding("escape", "dismiss", "Back"),
        Binding("enter", "read_log", "To the log", show=False),
        Binding("right_square_bracket", "jump(1)", "Next", show=False, tooltip="Jump to the outline's next entry"),
        Binding("left_square_bracket", "jump(-1)", "Previous", show=False, tooltip="Jump to the entry before"),
    ]

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._overview = Overview()
        self._activity = Activity(record) if record.is_live else None
        self._charts = ChangingText(id="charts", classes="box")
        self._outline = Outline()
        self._log = LogPanel("Log", LogView(self.folder.log, follow=True), self._error_line)
        self._reading: _Reading | None = None
        self._poller = Poller(self, self._read, self._show)
        self._landmark_poller = Poller(self, Landmarks(self.folder.log).read, self._show_landmarks)

    def body(self) -> ComposeResult:
        jumps = (Hint("left_square_bracket", "Up"), Hint("right_square_bracket", "Down"))
        self._outline.border_subtitle = key_hints(self.host, *jumps)
        yield self._overview
        if self._activity:
            yield self._activity
        yield self._charts
        yield TwoColumns(self._outline, self._log, starts_right=True)

    def on_mount(self) -> None:
        self._poller.refresh()
        self._poller.repeat(_POLL_SECONDS, only_while=lambda: self.record.is_live or self._reading is None)
        self._landmark_poller.repeat(_OUTLINE_SECONDS, only_while=lambda: self.record.is_live and self.is_active)
        if self._activity:
            sources = list(self.record.sources.values())
            self.host.in_background(self, lambda: edited_files(self.host.home, sources), self._take_edited_files)

    def _take_edited_files(self, paths: list[str]) -> None:
        if self._activity:
            self._activity.edited_files = paths

    def on_resize(self) -> None:
        self.reload()

    def on_screen_resume(self, _event: events.ScreenResume) -> None:
        if self.host.current_mode == RUNS_TAB:
            self.host.remember(open_run=self.record.id)

    def _read(self) -> _Reading:
        """Read all about a run that has ended, and of a live one only its record and any new training steps."""
        record = self.folder.record()
        if not record.is_live:
            account = read_account(self.folder, record)
            return _Reading(record, account.summary.steps, account)
        steps = self._reading.steps if self._reading else []
        if record.command and record.command.training and record.command.training.steps > len(steps):
            steps = read_steps(self.folder.steps)
        return _Reading(record, steps)

    def _show(self, reading: _Reading) -> None:
        earlier = self._reading
        self._reading = reading
        self.shown_record = reading.record
        self._draw_run()
        if earlier is None or len(reading.steps) != len(earlier.steps):
            self._draw_charts()
        if earlier is None or reading.record.stages != earlier.record.stages:
            self._landmark_poller.refresh()
        if not self.record.is_live:
            self._landmark_poller.refresh()
            self.refresh_bindings()

    def reload(self) -> None:
        self._draw_run()
        self._draw_charts()

    def _draw_run(self) -> None:
        self._overview.show_run(self.record, self._reading.account if self._reading else None)
        if self._activity and self.record.is_live:
            self._activity.show_run(self.record)
        elif self._activity:
            self._activity.remove()
            self._activity = None

    def _draw_charts(self) -> None:
        steps = self._reading.steps if self._reading else []
        self._charts.display = bool(steps)
        if steps:
            charts = Charts(training_curves({"": steps}, list(CURVES)), height=max(self.size.height // 4, 4))
            self._charts.update(paint_charts(self.host.paint, charts, self.size.width - _BORDER_AND_PADDING))

    def _show_landmarks(self, landmarks: list[Landmark]) -> None:
        entries = outline_of(self.record, landmarks)
        if entries != self._outline.items:
            self._outline.show(entries)
            self.on_log_view_moved()

    def on_log_view_moved(self) -> None:
        if not self._outline.has_focus:
            self._outline.point_at(self._log.view.frame.cursor)

    def on_rows_highlighted(self) -> None:
        entry = self._outline.current
        if self._outline.has_focus and entry and entry.start is not None:
            self._log.view.go_to(entry.start)

    def action_read_log(self) -> None:
        self.query_one(TwoColumns).focus_panel(self._log.view)

    def action_jump(self, direction: int) -> None:
        if self._outline.has_focus:
            self._outline.action_move(direction)
        elif (start := self._outline.neighbour_of(self._log.view.frame.cursor, direction)) is not None:
            self._log.view.go_to(start)

    def _error_line(self) -> int | None:
        return next((finding.line for finding in self.record.findings if finding.line), None)
