"""The Machine screen: GPUs, ROCm, tools, and what to fix for the current recipe."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.host.rocm import installed_rocms
from workbench.adapters.host.tools import Download, fetch_tools
from workbench.base.checks import Check
from workbench.base.errors import WorkbenchError
from workbench.base.process import PlainConsole
from workbench.base.text import size
from workbench.engine.planning.machine import Machine
from workbench.engine.recipe.writing import as_flags
from workbench.features.machine.service import examine
from workbench.tui.dialogs import Choice, Confirm, Picker
from workbench.tui.pages.page import Page
from workbench.tui.widgets.pane import Pane, checks_table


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
        self._hardware = Pane(id="hardware")
        self._report = Pane(id="checks")
        self._checks: list[Check] = []
        self._downloads: list[Download] = []

    def body(self) -> ComposeResult:
        self._hardware.border_title, self._report.border_title = "GPUs and ROCm", "Checks for the current recipe"
        yield self._hardware
        yield self._report

    def reload(self) -> None:
        app = self.app

        def check() -> tuple[list[Check], list[Download]]:
            return examine(app.home, app.recipe, app.state.until, app.show_progress)

        def show(found: tuple[list[Check], list[Download]]) -> None:
            self._checks, self._downloads = found
            self._report.update(checks_table(app, self._checks))

        def failed(error: WorkbenchError) -> None:
            self._report.update(app.paint((f"✗ {error.message}\n", "error"), error.fix))

        app.in_background(self, self._describe, self._hardware.update, only_latest="hardware")
        app.in_background(self, check, show, only_latest="checks", failed=failed)

    def _describe(self) -> Text:
        paint, machine = self.app.paint, Machine(self.app.home, self.app.recipe)
        detection, rocm = machine.detection, machine.rocm
        lines = [
            paint((f"GPU {gpu.index}  ", "muted"), (f"{gpu.target:8} ", "primary"), gpu.name or "unnamed",
                  (f"  {gpu.compute_units} CUs, {size(gpu.memory)}{', integrated' * gpu.integrated}", "muted"))
            for gpu in detection.gpus
        ]  # fmt: skip
        lines += [paint(("Targets  ", "muted"), ", ".join(detection.targets))] if detection.targets else []
        if problem := detection.problem:
            lines += [paint((f"✗ {problem.message}", "error")), paint(("fix: ", "muted"), (problem.fix, "accent"))]
        lines += [paint((f"! {note}", "warning")) for note in detection.notes]
        lines.append(paint(("ROCm  ", "muted"), f"{rocm.version} at {rocm.path}" if rocm else "none found"))
        lines += [
            paint((f"also  {other.version} at {other.path}", "muted")) for other in installed_rocms() if other != rocm
        ]
        return Text("\n").join(lines)

    def action_selftest(self) -> None:
        question = "It tests the published wheels, then builds and tests a release. Allow it two hours."
        self.app.push_screen(
            Confirm("Run the self-test?", question, lambda: self.app.call_later(self.app.run_workbench, "selftest"))
        )

    def action_image(self) -> None:
        flags = as_flags(self.app.recipe.only_for("run").without("command"))
        question = "Its Dockerfile compiles LLVM, which takes long. It is made once for each ROCm."
        self.app.push_screen(
            Confirm("Make the image?", question, lambda: self.app.call_later(self.app.run_workbench, "image", *flags))
        )

    def action_again(self) -> None:
        self.app.look_at_machine()
        self.reload()

    def action_fix(self) -> None:
        app, downloads = self.app, self._downloads
        if downloads:
            app.in_background(
                self, lambda: fetch_tools(app.home, downloads, PlainConsole(app.say_later)), lambda _: self.reload()
            )
        else:
            app.tell("Nothing that can be fetched is missing. Any other fix is yours to run: y copies one.")

    def action_copy_fix(self) -> None:
        if fixes := [Choice(check.fix, check.id, check.fix) for check in self._checks if check.fix]:
            self.app.push_screen(
                Picker("Copy a fix", fixes), lambda fix: self.app.copy(fix, "the fix") if fix else None
            )
        else:
            self.app.tell("There is nothing to fix.")
