"""One run: its stages, its progress, what went wrong, and its log."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.offline.compiled import NOTHING_RAN
from workbench.adapters.testing.results import FAILURES, Result, by_cause, read_results
from workbench.base.errors import BadInput
from workbench.base.measure.training import CURVES, TrainingStep, read_steps
from workbench.base.text import MARKS, counted, duration
from workbench.base.vocabulary import Backend
from workbench.engine.features import runs_command
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.records.summary import build_line, offline_note, progress_line, training_charts
from workbench.features.compare.model import Comparison
from workbench.features.compare.service import against_last_comparable
from workbench.features.history import report
from workbench.features.history.screens.runs import show_comparison
from workbench.features.hlo.screens import DumpsScreen
from workbench.tui.dialogs import Confirm, DiffDialog, Prompt, path_of
from workbench.tui.pages.page import Page
from workbench.tui.pages.results import ResultsScreen, debug
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.log_panel import LogPanel

_POLL_SECONDS = 0.25


class RunScreen(Page):
    BINDINGS = [
        Binding("escape", "dismiss", "Back", show=False),
        Binding("t", "tests", "Tests", tooltip="Show the tests and their results"),
        Binding("c", "cancel", "Cancel", tooltip="Cancel the run"),
        Binding("o", "edit", "Editor", tooltip="Open the first compile error in $EDITOR"),
        Binding("R", "rerun(False)", show=False, tooltip="Repeat the run with the very same sources"),
        Binding("F", "rerun(True)", show=False, tooltip="Repeat only the tests that failed"),
        Binding("equals_sign", "compare", show=False, key_display="=", tooltip="Compare with the last comparable run"),
        Binding("b", "report", show=False, tooltip="Write a bug report, and copy it"),
        Binding("H", "dumps", "HLO", tooltip="Browse the HLO dumps"),
        Binding("S", "stacks", show=False, tooltip="Take the native stacks of a run that seems to hang"),
        Binding("D", "debug", show=False, tooltip="Open gdb on the command, or on the first failed test"),
        Binding("X", "export", show=False, tooltip="Export the wheels and the recipe, for colleagues"),
    ]

    def __init__(self, folder: RunFolder, record: Record) -> None:
        super().__init__()
        self.folder = folder
        self.record = record
        self._overview = ChangingText(id="overview")
        self._shown = Text()
        self._charts = ChangingText(id="charts")
        self._steps: list[TrainingStep] = []
        self._panel = LogPanel(folder.log, follow=True, known_error_line=self._error_line)
        self._comparison: Comparison | None = None
        self._failures: list[tuple[str, list[Result]]] = []

    def body(self) -> ComposeResult:
        yield self._overview
        yield self._charts
        yield self._panel

    def on_mount(self) -> None:
        self._timer = self.set_interval(_POLL_SECONDS, self._poll, pause=not self.record.is_live)
        self._read_steps()
        if not self.record.is_live:
            self._study()

    def on_resize(self) -> None:
        self.reload()

    def _poll(self) -> None:
        self.app.in_background(self, self.folder.record, self._take, only_latest="record")

    def _take(self, record: Record) -> None:
        was_live, self.record = self.record.is_live, record
        self._read_steps()
        if was_live and not record.is_live:
            self._timer.pause()
            self._study()
            self.refresh_bindings()
        self._draw_overview()

    def _read_steps(self) -> None:
        def show(steps: list[TrainingStep]) -> None:
            self._steps = steps
            self._draw_charts()

        training = self.record.command.training if self.record.command else None
        if training and training.steps > len(self._steps):
            self.app.in_background(self, lambda: read_steps(self.folder.steps), show, only_latest="steps")

    def _draw_charts(self) -> None:
        self._charts.display = bool(self._steps)
        if self._steps:
            title, *rows = training_charts(
                {"": self._steps}, list(CURVES), self.size.width - 1, max(self.size.height // 3, 5)
            )
            self._charts.update(self.app.paint((title, "heading"), *((f"\n{row}", "primary") for row in rows)))

    def _study(self) -> None:
        def read() -> tuple[Comparison | None, list[tuple[str, list[Result]]]]:
            failures = read_results(self.folder.results).with_outcome(*FAILURES)
            return against_last_comparable(self.app.home, self.record), by_cause(failures)

        def show(found: tuple[Comparison | None, list[tuple[str, list[Result]]]]) -> None:
            self._comparison, self._failures = found
            self.reload()

        self.app.in_background(self, read, show)

    def on_screen_resume(self) -> None:
        if self.app.current_mode == "runs":
            self.app.remember(open_run=self.record.id)

    def reload(self) -> None:
        self._draw_charts()
        self._draw_overview()

    def _draw_overview(self) -> None:
        paint, record = self.app.paint, self.record
        title = paint(
            (f"{record.mark} Run {record.id} {record.status}", record.status),
            ("" if record.executed else f"  offline, {NOTHING_RAN}", "warning"),
            f"  {duration(record.elapsed())}  ",
            (record.sources_label(), "muted"),
        )
        stages = Text("  ").join(
            paint(
                (f"{MARKS[stage.status]} {stage.name}", stage.status),
                (f" {duration(stage.seconds)}" * bool(stage.seconds), "muted"),
            )
            for stage in record.stages
        )
        lines = [title, stages, *(self._live_lines() if record.is_live else self._closing_lines())]
        width = self.size.width - 2
        for line in lines:
            # A cause may take a second row, since it is what the user came for.
            line.truncate(width if record.is_live else 2 * width - 12, overflow="ellipsis")
        text = Text("\n").join(lines)
        if (text.plain, text.spans) != (self._shown.plain, self._shown.spans):
            # While the run is live the height stays the same, and a new layout would delay the user's keys.
            self._overview.update(text, layout=not record.is_live or not self._shown)
            self._shown = text

    def _live_lines(self) -> list[Text]:
        paint, record, progress = self.app.paint, self.record, self.record.progress
        length = max(10, self.size.width // 4)
        filled = length * progress.done // progress.total if progress and progress.total else 0
        bar = paint(("█" * filled, "primary"), ("░" * (length - filled), "muted"), f" {progress_line(record)}")
        now = [record.tests.summary()] if record.tests and record.tests.by_outcome() else []
        now += [record.command.summary()] if record.command and record.command.training else []
        now += progress.lines if progress else []
        count = 3 if self.app.size.height < 36 else 8
        return [bar, *(paint((line.strip(), "muted")) for line in [*now, *[""] * count][:count])]

    def _closing_lines(self) -> list[Text]:
        paint, record, is_tall = self.app.paint, self.record, self.app.size.height >= 36
        lines = []
        if record.tests:
            on_cpu = "  CPU results say nothing about a GPU." if record.tests.backend == Backend.CPU else ""
            lines.append(
                paint((f"{record.tests.summary()} on {record.tests.backend}.", record.status), (on_cpu, "muted"))
            )
        if record.command and (record.command.training or not record.error):
            lines.append(paint((f"{record.command.summary()}.", record.status)))
        lines += [paint(f"Compiled for {program.summary()}.") for program in record.compiled or ()]
        lines += [paint((f"The trace is in {self.folder.trace}", "muted"))] if self.folder.trace.exists() else []
        for cause, results in self._failures[: 5 if is_tall else 2]:
            more = f" and {len(results) - 1} more" if len(results) > 1 else ""
            lines.append(paint((f"✗ {results[0].id.rpartition('::')[2]}{more}", "error"), f"  {cause[:100]}"))
        findings = [finding for finding in record.findings if not (self._failures and finding.id == "first-error")]
        if record.error and not self._failures and (not findings or findings[0].id == "first-error"):
            lines += [paint((record.error.message, "error")), *([paint(record.error.fix)] if record.error.fix else [])]
        for finding in findings[: 3 if is_tall else 1]:
            lines.append(paint((finding.cause, "warning" if finding.id == "mostly-skipped" else "error")))
            lines += [paint(finding.fix)] if finding.fix else []
        if note := offline_note(record):
            lines.append(paint((note, "muted")))
        lines += [paint((f"! {message}", "warning")) for message in record.warnings[: 4 if is_tall else 1]]
        if self._comparison:
            lines.append(paint(self._comparison.summary(), ("  = shows it", "muted")))
        if record.build and record.build.bazel_calls and (is_tall or not record.error):
            lines.append(paint((build_line(record.build), "muted")))
        return lines

    def _error_line(self) -> int | None:
        return next((finding.line for finding in self.record.findings if finding.line), None)

    def idle_actions(self) -> set[str]:
        record = self.record
        applies = {
            "cancel": record.is_live,
            "edit": bool(record.error),
            "dumps": record.recipe.dumps_hlo,
            "tests": record.executed and not runs_command(record.recipe),
        }
        return {action for action, does in applies.items() if not does}

    def action_tests(self) -> None:
        if runs_command(self.record.recipe):
            raise BadInput("This run has a command in place of tests.")
        if not self.record.executed:
            raise BadInput("An offline run has no tests, since they execute.")
        self.app.push_screen(ResultsScreen(self.folder))

    def action_dumps(self) -> None:
        if not self.folder.dumps.is_dir():
            raise BadInput("This run has no HLO dumps.", "Turn dump_hlo on: press 2, then d.")
        self.app.push_screen(DumpsScreen(self.folder))

    def action_stacks(self) -> None:
        from workbench.engine.runs.stacks import ask_for_stacks

        self.app.tell("Asking gdb for the stacks…")
        self.app.in_background(
            self,
            lambda: ask_for_stacks(self.folder),
            lambda text: self.app.push_screen(DiffDialog("Native stacks", text)),
        )

    def action_debug(self) -> None:
        debug(self.app, self.record, self._failures[0][1][0] if self._failures else None)

    def action_export(self) -> None:
        from workbench.features.export.service import export_run

        def export(text: str) -> None:
            path = path_of(text)
            self.app.in_background(
                self,
                lambda: export_run(self.folder, path),
                lambda made: self.app.tell("\n".join([f"Wrote {path}.", *made.warnings])),
            )

        self.app.push_screen(
            Prompt("Export", "A new folder for the wheels, an index and the recipe.", f"run-{self.record.id}", export)
        )

    def action_cancel(self) -> None:
        from workbench.engine.runs.launch import request_cancel

        if not self.record.is_live:
            raise BadInput("This run has already ended.")

        def cancel() -> None:
            self.app.in_background(self, lambda: request_cancel(self.folder), lambda _: self.app.tell("Cancelling…"))

        self.app.push_screen(
            Confirm(f"Cancel run {self.record.id}?", "What Bazel has compiled so far is kept.", cancel)
        )

    def action_rerun(self, only_failed: bool) -> None:
        from workbench.features.launch.service import plan_rerun

        self.app.start(lambda: plan_rerun(self.app.home, self.folder, only_failed=only_failed))

    def action_compare(self) -> None:
        if self._comparison:
            show_comparison(self.app, self._comparison)
        else:
            self.app.tell("No earlier run finished these tests. On the Runs screen, any two can be compared.")

    def action_edit(self) -> None:
        if (location := report.first_error_in_source(self.record)) is None:
            self.app.tell("This run has no compile error in a checkout of yours.")
        else:
            self.app.open_editor(location)

    def action_report(self) -> None:
        path = self.folder.path / "report.md"

        def write() -> str:
            path.write_text(text := report.bug_report(self.record, self.folder))
            return text

        self.app.in_background(
            self,
            write,
            lambda text: self.app.copy(
                text, f"a report of {counted(text.count(chr(10)), 'line')}. It is also in {path}"
            ),
        )
