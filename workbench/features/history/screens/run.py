"""One run: its stages, its progress, what went wrong, and its log."""

from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.logs.diagnosis import Location
from workbench.adapters.testing.results import Result, by_cause
from workbench.base.errors import BadInput
from workbench.base.measure.training import CURVES, read_steps
from workbench.base.reports.blocks import Block, Charts, Line, Report
from workbench.base.text import counted
from workbench.engine.features import runs_command
from workbench.engine.records.bug_report import bug_report
from workbench.engine.records.record import Record
from workbench.engine.records.run_report import RunSummary, read_run_summary, run_digest
from workbench.engine.records.summary import training_curves
from workbench.engine.runs.launch import request_cancel
from workbench.features.history.screens.overview import Overview
from workbench.features.history.service import first_error_in_source
from workbench.tui.dialogs import Confirm
from workbench.tui.pages.page import RUNS_TAB, make_page
from workbench.tui.pages.run import RunPage
from workbench.tui.poller import Poller
from workbench.tui.reports import paint_charts
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.log_panel import LogPanel

_POLL_SECONDS = 0.25


def _with_key_hint(note: Block) -> Block:
    """Return the note on how a run differs from an earlier one, with the key that shows the comparison."""
    return Line(f"{note.text}  = shows it", note.role) if isinstance(note, Line) else note


class RunScreen(RunPage):
    BINDINGS = [
        Binding("escape", "dismiss", "Back", show=False),
        Binding("t", "tests", "Tests", tooltip="Show the tests and their results"),
        Binding("c", "cancel", "Cancel", tooltip="Cancel the run"),
        Binding("o", "edit", "Editor", tooltip="Open the first compile error in $EDITOR"),
        Binding("b", "report", show=False, tooltip="Write a bug report, and copy it"),
    ]

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._overview = Overview()
        self._charts = ChangingText(id="charts")
        self._log = LogPanel(self.folder.log, follow=True, known_error_line=self._error_line)
        # None until it has been read.
        self._summary: RunSummary | None = None
        self._poller = Poller(self, self._read, self._show)

    def body(self) -> ComposeResult:
        yield self._overview
        yield self._charts
        yield self._log

    def on_mount(self) -> None:
        self._poller.refresh()
        self._poller.repeat(_POLL_SECONDS, only_while=lambda: self.record.is_live or self._summary is None)

    def on_resize(self) -> None:
        self.reload()

    def on_screen_resume(self) -> None:
        if self.host.current_mode == RUNS_TAB:
            self.host.remember(open_run=self.record.id)

    def _read(self) -> RunSummary:
        """Read all about a run that has ended, and of a live one only its record and any new training steps."""
        record = self.folder.record()
        if not record.is_live:
            return read_run_summary(self.folder, record)
        steps = self._summary.steps if self._summary else []
        if record.command and record.command.training and record.command.training.steps > len(steps):
            steps = read_steps(self.folder.steps)
        return RunSummary(record, troubled_tests=[], steps=steps, dumps=None, trace=None, notes=[])

    def _show(self, summary: RunSummary) -> None:
        has_new_steps = self._summary is None or len(summary.steps) != len(self._summary.steps)
        self._summary = summary
        self.record = summary.record
        self._draw_overview()
        if has_new_steps:
            self._draw_charts()
        if not self.record.is_live:
            self.refresh_bindings()

    def reload(self) -> None:
        self._draw_overview()
        self._draw_charts()

    def _draw_overview(self) -> None:
        digest: Report = []
        if self._summary and not self.record.is_live:
            summary = self._summary._replace(notes=[_with_key_hint(note) for note in self._summary.notes])
            digest = run_digest(summary, is_tall=self._overview.is_tall)
        self._overview.show_run(self.record, digest)

    def _draw_charts(self) -> None:
        steps = self._summary.steps if self._summary else []
        self._charts.display = bool(steps)
        if steps:
            charts = Charts(training_curves({"": steps}, list(CURVES)), height=max(self.size.height // 3, 5))
            self._charts.update(paint_charts(self.host.paint, charts, self.size.width - 1))

    def _error_line(self) -> int | None:
        return next((finding.line for finding in self.record.findings if finding.line), None)

    def selected_test(self) -> Result | None:
        """Return the first test that failed for the commonest cause."""
        if self._summary is None or not self._summary.failed_tests:
            return None
        _cause, results = by_cause(self._summary.failed_tests)[0]
        return results[0]

    def idle_actions(self) -> set[str]:
        record = self.record
        idle = super().idle_actions()
        if not record.is_live:
            idle.add("cancel")
        if not record.error:
            idle.add("edit")
        if not record.executed or runs_command(record.recipe):
            idle.add("tests")
        return idle

    def action_tests(self) -> None:
        if runs_command(self.record.recipe):
            raise BadInput("This run has a command in place of tests.")
        if not self.record.executed:
            raise BadInput("An offline run has no tests, since they execute.")
        self.host.show(make_page("results", self.record))

    def action_cancel(self) -> None:
        host = self.host
        if not self.record.is_live:
            raise BadInput("This run has already ended.")

        def cancel() -> None:
            host.in_background(self, lambda: request_cancel(self.folder), lambda _none: host.tell("Cancelling…"))

        host.show(Confirm(f"Cancel run {self.record.id}?", "What Bazel has compiled so far is kept.", cancel))

    def action_edit(self) -> None:
        def open_editor(location: Location | None) -> None:
            if location is None:
                self.host.tell("This run has no compile error in a checkout of yours.")
            else:
                self.host.on_terminal(lambda terminal: terminal.edit(location))

        self.host.in_background(self, lambda: first_error_in_source(self.record), open_editor)

    def action_report(self) -> None:
        path = self.folder.path / "report.md"

        def write() -> str:
            text = bug_report(self.record, self.folder)
            path.write_text(text)
            return text

        def copy(text: str) -> None:
            lines = counted(text.count("\n"), "line")
            self.host.copy(text, f"a report of {lines}. It is also in {path}")

        self.host.in_background(self, write, copy)
