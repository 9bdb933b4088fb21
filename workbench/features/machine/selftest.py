"""The whole path on the user's own hardware, through the very commands that they would type."""

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.adapters.host.detect import raw_rocminfo
from workbench.adapters.host.kfd import raw_topology
from workbench.adapters.host.rocm import find_rocm
from workbench.base.errors import NotReady
from workbench.base.reports.blocks import Code, Heading, Report, marked
from workbench.base.reports.markdown import render_markdown
from workbench.base.reports.sharing import redact_for_sharing
from workbench.base.vocabulary import Backend, Level, Origin, Outcome, StageName, Status
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.writing import as_flags
from workbench.features.machine.model import SelfTestResult
from workbench.features.machine.report import selftest_report
from workbench.features.wheels.options import WheelOptions

_RELEASE = "0.10.2"
USUAL_RECIPE = Recipe(jax=f"ROCm/jax@rocm-jaxlib-v{_RELEASE}", suite=["quick"], env="selftest")
_PROGRAM = "import jax; print(jax.devices(), jax.jit(lambda x: x @ x.T)(jax.numpy.ones((64, 64))).sum())"
_DEBUGGED = ["--dump-hlo", "--profile", "--xla-log=hlo_pass_pipeline=1", "--", "python", "-c", _PROGRAM]
_OUTPUT_KEPT = 6000


class SelfTest:
    """Runs the trials, and rewrites the report after each. A trial is left out when what it needs has failed."""

    def __init__(self, recipe: Recipe, path: Path, show: Callable[[Report], None]) -> None:
        self.recipe = recipe
        self.path = path
        self.exit_code = 0
        self._show = show
        self._results: list[SelfTestResult] = []
        self._details: Report = []
        # By the id of a failing check, the title of the first trial that it stopped.
        self._first_stopped: dict[str, str] = {}

    def run(self) -> None:
        """Run the quick trials first, so that the report has something to say even if the build is cut short."""
        recipe = self.recipe
        if recipe.is_offline:
            self._compile_offline()
            return
        if recipe.backend == Backend.ROCM:
            self._details += _raw_gpu_text()
            if not self._try("Find the GPUs", ["gpus"]):
                self._compile_offline()
                self._leave_out("Build, test and run on a GPU", "there is no usable GPU")
                return
            version = recipe[WheelOptions].prebuilt_version or _RELEASE
            published = recipe.replace(build=["none"], prebuilt_version=version)
            self._try("Test the published wheels", ["run", *as_flags(published)], checked=published)
        if self._try("Check the machine", ["doctor", "--fix", *as_flags(recipe)], checked=recipe):
            self._build_and_use()
        else:
            self._leave_out("Build, install and test", "the machine is not ready")

    def _compile_offline(self) -> None:
        recipe = self.recipe
        offline = Recipe(
            backend=Backend.OFFLINE,
            gfx=recipe.gfx or ["gfx942"],
            gpu_spec=recipe.gpu_spec,
            build=["none"],
            prebuilt_version=recipe[WheelOptions].prebuilt_version or _RELEASE,
            index_url=recipe[WheelOptions].index_url,
            find_links=recipe[WheelOptions].find_links,
            python=recipe.python,
            skip_check=recipe.skip_check,
        )
        self._try("Compile with the published wheels, offline: nothing runs on a GPU", ["run", *as_flags(offline)])

    def _build_and_use(self) -> None:
        flags = as_flags(self.recipe)
        has_passed = self._try("Build, install and test", ["run", *flags])
        passed_stages = list(StageName) if has_passed else _stages_that_the_build_passed()
        if StageName.INSTALL in passed_stages:
            self._try("Verify the install", ["verify"])
        if StageName.SMOKE not in passed_stages:
            self._leave_out("Run programs", "the wheels did not get through the smoke test")
            return
        if self._try("Run a program with logs, dumps and a trace", ["run", *flags, *_DEBUGGED]):
            self._try("Read its dumps", ["hlo", "last"])
        self._try("Run a command in the environment", ["exec", "--", "python", "-c", _PROGRAM])

    def _try(self, title: str, arguments: list[str], checked: Recipe | None = None) -> bool:
        """Run one trial, and return whether it passed. `checked` is the recipe whose checks may stop it."""
        command = f"workbench {shlex.join(arguments)}"
        self._show([marked(f"{title}: {command}", Status.RUNNING)])
        began = time.monotonic()
        done = _workbench(arguments)
        seconds = time.monotonic() - began
        has_passed = done.returncode == 0
        result = SelfTestResult(title, Outcome.PASSED if has_passed else Outcome.FAILED, seconds=seconds)
        if checked and done.returncode == NotReady.exit_code and (earlier := self._same_cause_as(checked, title)):
            result = SelfTestResult(title, Outcome.SKIPPED, f"stopped by the same cause as '{earlier}'", seconds)
        self.exit_code = self.exit_code or done.returncode
        output = done.stdout if has_passed else done.stdout + done.stderr
        self._details += [Heading(title), Code(f"$ {command}\n{output[-_OUTPUT_KEPT:]}")]
        self._add(result)
        return has_passed

    def _same_cause_as(self, recipe: Recipe, title: str) -> str:
        """Return an earlier trial's title when each of the recipe's failing checks has stopped a trial before."""
        checks = _json_of(["doctor", *as_flags(recipe)]).get("checks", [])
        failing = [check["id"] for check in checks if check["level"] == Level.ERROR]
        new = [check_id for check_id in failing if check_id not in self._first_stopped]
        for check_id in new:
            self._first_stopped[check_id] = title
        if new or not failing:
            return ""
        return self._first_stopped[failing[0]]

    def _leave_out(self, title: str, why: str) -> None:
        self._add(SelfTestResult(title, Outcome.SKIPPED, f"not tried, since {why}"))

    def _add(self, result: SelfTestResult) -> None:
        self._results.append(result)
        report = selftest_report(self._results, self._details)
        self.path.write_text(render_markdown(report, redact_for_sharing), encoding="utf-8")
        self._show([marked(f"{result.title}: {result.describe()}", result.outcome)])


def _raw_gpu_text() -> Report:
    """Return what GPU detection reads, so that a wrong reading can be repeated on another machine."""
    return [
        Heading("rocminfo"),
        Code(raw_rocminfo(find_rocm())),
        Heading("The driver's topology (KFD)"),
        Code(raw_topology(Path("/"))),
    ]


def _workbench(arguments: list[str]) -> subprocess.CompletedProcess[str]:
    argv = [sys.executable, "-P", "-m", "workbench", *arguments]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False)


def _json_of(arguments: list[str]) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(_workbench([*arguments, "--json"]).stdout or "{}")
    return answer


def _stages_that_the_build_passed() -> list[StageName]:
    record = _json_of(["show", "last"])
    # When the build's run never started, the last run is that of the published wheels.
    if all(wheel["origin"] == Origin.PREBUILT for wheel in record.get("wheels", [])):
        return []
    return [StageName(stage["name"]) for stage in record["stages"] if stage["status"] == Status.PASSED]
