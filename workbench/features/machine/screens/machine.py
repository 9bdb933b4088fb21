"""The Machine screen: its live load, its ROCm, and what to fix for the current recipe."""

import sys
from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.adapters.host.load import Load
from workbench.base.checks import Check, first_fixable, problems_in
from workbench.base.reports.blocks import Checks, Report
from workbench.base.vocabulary import Level
from workbench.features.machine.model import Examination
from workbench.features.machine.report import setup_report
from workbench.features.machine.screens.gpus import GpuTable
from workbench.features.machine.service import examine, hardware_for, make_manylinux_image, run_selftest
from workbench.tui.dialogs import Choice, Confirm, Picker
from workbench.tui.drawing import Hint, key_hints
from workbench.tui.load_watch import LoadWatch
from workbench.tui.pages.page import Page
from workbench.tui.poller import Poller, PreviewPoller
from workbench.tui.terminal import Terminal
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.drawn import Drawn
from workbench.tui.widgets.load_meters import host_lines
from workbench.tui.widgets.pane import Pane


class MachineScreen(Page):
    AUTO_FOCUS = "#checks"
    BINDINGS = [
        Binding("y", "copy_fix", "Copy a fix", tooltip="Copy one of the fixes"),
        Binding("ctrl+r", "again", "Refresh", tooltip="Look at the machine again"),
        Binding(
            "V", "selftest", "Verify by a self-test", tooltip="Try the whole path on this machine, and write a report"
        ),
        Binding("number_sign", "image", "Image", show=False, tooltip="Make upstream's manylinux image"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._hardware_pane = Pane(id="hardware")
        self._checks_pane = Pane(id="checks")
        self._checks: list[Check] = []
        self._gpus = GpuTable()
        self._host_load = Drawn(self._draw_host_load, id="host-load", classes="box")
        self._readings: Sequence[Load] = ()
        self._hardware = Poller(self, self._read_hardware, self._hardware_pane.show_report)
        self._examiner = PreviewPoller(self, self._examine, self._show_checks, self._checks_pane.show_failure)

    def body(self) -> ComposeResult:
        self._host_load.border_title = "This host"
        self._hardware_pane.border_title = "Targets and ROCm"
        self._checks_pane.border_title = "Checks for the next run"
        yield self._gpus
        yield TwoColumns(self._checks_pane, Vertical(self._host_load, self._hardware_pane))

    def on_mount(self) -> None:
        self._readings = LoadWatch(self, self.host.home, self._show_load).readings

    def _show_load(self) -> None:
        self._gpus.show_readings(self._readings)
        self._host_load.redraw()

    def _draw_host_load(self, width: int, _height: int) -> list[Text]:
        return host_lines(self.host, self._readings, width) if self._readings else []

    def checks(self) -> list[Check]:
        return self._checks

    def reload(self) -> None:
        self._hardware.restart()
        self._examiner.restart()

    def _read_hardware(self) -> Report:
        return setup_report(hardware_for(self.host.home, self.host.recipe))

    def _examine(self) -> Examination:
        host = self.host
        return examine(host.home, host.recipe, host.state.until, host.show_progress)

    def _show_checks(self, examination: Examination) -> None:
        self._checks = examination.checks
        passed = [check for check in self._checks if check.level == Level.OK]
        self._checks_pane.border_subtitle = (
            key_hints(self.host, Hint("f", "Fix")) if first_fixable(self._checks) else ""
        )
        self._checks_pane.show_report([Checks([*problems_in(self._checks), *passed])])

    def action_selftest(self) -> None:
        def run() -> None:
            self.host.on_terminal(lambda terminal: run_selftest(terminal.show), pause=True)

        question = "It tests the published wheels, then builds and tests a release. Allow it two hours."
        self.host.show(Confirm("Run the self-test?", question, run))

    def action_image(self) -> None:
        host = self.host

        def make_image(terminal: Terminal) -> int:
            terminal.say(make_manylinux_image(host.home, host.recipe.only_for("run"), sys.stderr.buffer))
            return 0

        question = "Its Dockerfile compiles LLVM, which takes long. It is made once for each ROCm."
        host.show(Confirm("Make the image?", question, lambda: host.on_terminal(make_image, pause=True)))

    def action_again(self) -> None:
        self.host.look_at_machine()
        self.reload()

    def action_copy_fix(self) -> None:
        fixes = [Choice(check.fix, check.id, check.fix) for check in self._checks if check.fix]
        if fixes:
            self.host.show(Picker("Copy a fix", fixes), lambda fix: self.host.copy(fix, "the fix"))
        else:
            self.host.tell("There is nothing to fix.")
