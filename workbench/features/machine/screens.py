"""The Machine screen: GPUs, ROCm, tools, and what to fix for the current recipe."""

import sys
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.host.tools import Download
from workbench.base.checks import Check
from workbench.base.process import PlainConsole
from workbench.base.reports.blocks import Checks, Report
from workbench.features.machine.model import Examination
from workbench.features.machine.report import hardware_report
from workbench.features.machine.service import examine, fetch_missing, hardware_for, make_manylinux_image, run_selftest
from workbench.tui.dialogs import Choice, Confirm, Picker
from workbench.tui.pages.page import Page
from workbench.tui.poller import Poller, PreviewPoller
from workbench.tui.terminal import Terminal
from workbench.tui.widgets.pane import Pane


class MachineScreen(Page):
    BINDINGS = [
        Binding("f", "fix", "Fix", tooltip="Fetch the missing tools that need no root"),
        Binding("y", "copy_fix", "Copy a fix", tooltip="Copy one of the fixes"),
        Binding("a", "again", "Check again", tooltip="Look at the machine again"),
        Binding("S", "selftest", "Self-test", tooltip="Try the whole path on this machine, and write a report"),
        Binding("i", "image", show=False, tooltip="Make upstream's manylinux image"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._hardware_pane = Pane(id="hardware")
        self._checks_pane = Pane(id="checks")
        self._checks: list[Check] = []
        self._downloads: list[Download] = []
        self._hardware = Poller(self, self._read_hardware, self._hardware_pane.show_report)
        self._examiner = PreviewPoller(self, self._examine, self._show_checks, self._checks_pane.show_failure)

    def body(self) -> ComposeResult:
        self._hardware_pane.border_title = "GPUs and ROCm"
        self._checks_pane.border_title = "Checks for the current recipe"
        yield self._hardware_pane
        yield self._checks_pane

    def reload(self) -> None:
        self._hardware.restart()
        self._examiner.restart()

    def _read_hardware(self) -> Report:
        return hardware_report(hardware_for(self.host.home, self.host.recipe))

    def _examine(self) -> Examination:
        host = self.host
        return examine(host.home, host.recipe, host.state.until, host.show_progress)

    def _show_checks(self, examination: Examination) -> None:
        self._checks = examination.checks
        self._downloads = examination.downloads
        self._checks_pane.show_report([Checks(self._checks)])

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

    def action_fix(self) -> None:
        host = self.host
        if not self._downloads:
            host.tell("Nothing that can be fetched is missing. Any other fix is yours to run: y copies one.")
            return
        fetch = partial(fetch_missing, host.home, self._downloads, PlainConsole(host.tell))
        host.in_background(self, fetch, lambda _none: self.reload())

    def action_copy_fix(self) -> None:
        fixes = [Choice(check.fix, check.id, check.fix) for check in self._checks if check.fix]
        if fixes:
            self.host.show(Picker("Copy a fix", fixes), lambda fix: self.host.copy(fix, "the fix"))
        else:
            self.host.tell("There is nothing to fix.")
