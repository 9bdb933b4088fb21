"""The lab's page: the module as it stands, beside what has been found so far."""

from pathlib import Path
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.adapters.logs.diagnosis import module_fault_of
from workbench.adapters.logs.rules import ModuleFault
from workbench.base.errors import BadInput
from workbench.base.reports.blocks import Line, Report, Tone
from workbench.base.text import counted
from workbench.base.vocabulary import Level, StageName, Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.records.run_report import run_title
from workbench.engine.records.summary import progress_line
from workbench.features.lab.model import Findings, read_findings
from workbench.features.lab.options import LabOptions, Task
from workbench.features.lab.report import findings_report
from workbench.tui.colouring import paint_ir
from workbench.tui.pages.page import make_page
from workbench.tui.pages.run import OneRunPage, RunPage
from workbench.tui.poller import Poller
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.log_panel import LogPanel
from workbench.tui.widgets.log_view import LogView
from workbench.tui.widgets.pane import Pane

_POLL_SECONDS = 0.5


def open_lab(page: RunPage) -> None:
    """Open the lab's page for a run of the lab. For any other, start a triage of its fault, or look for its NaN."""
    host, record, folder = page.host, page.record, page.folder
    options = record.recipe[LabOptions]
    has_fault = record.module is not None and record.module.verdict.is_fault
    if options.hlo and not (options.lab == Task.RUN and has_fault and not record.is_live):
        host.show(make_page("lab", record))
        return
    module = page.selected_module()
    if not module and not (record.status == Status.FAILED and record.has_passed(StageName.SMOKE)):
        raise BadInput("This run has no failed test, command or module.", "To choose one of its HLO dumps, press H.")

    is_about_nan = not module and record.command and module_fault_of(record.findings) == ModuleFault.NAN
    task = Task.NAN if is_about_nan else Task.TRIAGE

    def begin() -> Record:
        # These bring the planner, which the page does without.
        from workbench.engine.runs.launch import start_run
        from workbench.features.lab import service

        recipe = service.recipe_for_run(folder).replace(lab=task)
        if module:
            recipe = recipe.replace(hlo=f"run:{folder.id}", hlo_module=module)
        elif test := page.find_test():
            recipe = recipe.replace(of_test=test.pytest_id)
        return start_run(host.home, service.plan_lab(host.home, recipe, folder, host.show_progress)).record()

    host.launch(
        "search for the NaN" if is_about_nan else "triage", begin, lambda started: host.show(make_page("lab", started))
    )


class _Reading(NamedTuple):
    record: Record
    findings: Findings
    # Changes whenever the module's file does.
    stamp: tuple[str, int] | None


class LabScreen(OneRunPage):
    AUTO_FOCUS = "Pane"
    WIDGETS_WITH_KEYS = (LogPanel, LogView)
    BINDINGS = [
        Binding("escape", "dismiss", "Back"),
        Binding("enter", "open_run", "Log", tooltip="Open this run, with its stages and its log"),
        Binding("Y", "copy_report", "Copy the report", tooltip="Copy the report for XLA's tracker, as Markdown"),
    ]

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._findings = Pane()
        self._module = Vertical()
        self._reading: _Reading | None = None
        self._poller = Poller(self, self._read, self._show)

    def body(self) -> ComposeResult:
        self._findings.border_title = f"Lab: {self.record.recipe[LabOptions].lab}"
        yield TwoColumns(self._findings, self._module)

    def on_mount(self) -> None:
        self._poller.repeat(_POLL_SECONDS, only_while=lambda: self.record.is_live and self.is_active)

    def reload(self) -> None:
        self._poller.refresh()

    def _read(self) -> _Reading:
        # The record is read first, so that a run that has ended shows all its findings.
        record = self.folder.record()
        findings = read_findings(RunFolder(self.host.home, record.id))
        file = Path(findings.file)
        return _Reading(record, findings, (findings.file, file.stat().st_mtime_ns) if file.is_file() else None)

    def _show(self, reading: _Reading) -> None:
        earlier, self._reading = self._reading, reading
        self.shown_record = reading.record
        self._findings.show_report([*_state(reading), *findings_report(reading.record, reading.findings)])
        if reading.stamp and (earlier is None or earlier.stamp != reading.stamp):
            self._show_module(reading)
        if not reading.record.is_live:
            self.refresh_bindings()

    def _show_module(self, reading: _Reading) -> None:
        shrunk = reading.findings.shrunk
        title = counted(shrunk.after, "instruction") if shrunk else "The module"
        panel = LogPanel(title, LogView(Path(reading.findings.file), follow=False, paint=paint_ir))
        had_focus = self._module.has_focus_within
        self._module.remove_children()
        self._module.mount(panel)
        if had_focus:
            self.call_after_refresh(self.query_one(TwoColumns).focus_panel, panel.view)

    def action_open_run(self) -> None:
        self.host.show_run(self.record)

    def action_copy_report(self) -> None:
        path = self._reading.findings.report if self._reading else None
        if path is None:
            raise BadInput("There is no report yet.", "A triage writes one as its last step.")
        self.host.in_background(self, Path(path).read_text, lambda text: self.host.copy(text, "the report"))


def _state(reading: _Reading) -> Report:
    """Return how the run stands: what it is doing and will download, or why it failed."""
    record, options = reading.record, reading.record.recipe[LabOptions]
    report: Report = [run_title(record)]
    if record.is_live:
        report.append(Line(f"{reading.findings.doing or progress_line(record)}…", Status.RUNNING))
    if record.is_live and options.lab == Task.TRIAGE and options.releases:
        words = f"Last, it downloads the {counted(options.releases, 'newest release')}, unless they are stored."
        report.append(Line(words, Tone.MUTED))
    if record.error:
        report += [Line(record.error.message, Level.ERROR), Line(record.error.fix, indent=1)]
    return report
