"""The whole path on the user's own hardware, through the very commands that they would type."""

import json
import platform
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.base.errors import NotReady
from workbench.base.reports.markdown import fenced, markdown_table
from workbench.base.text import MARKS, duration, plain
from workbench.base.vocabulary import Backend
from workbench.cli.output import say
from workbench.engine.recipe.model import Recipe
from workbench.features.wheels.options import WheelOptions

_RELEASE = "0.10.2"
USUAL_RECIPE = Recipe(jax=f"ROCm/jax@rocm-jaxlib-v{_RELEASE}", suite=["quick"], env="selftest")
_PROGRAM = "import jax; print(jax.devices(), jax.jit(lambda x: x @ x.T)(jax.numpy.ones((64, 64))).sum())"
_DEBUGGED = ["--dump-hlo", "--profile", "--xla-log=hlo_pass_pipeline=1", "--", "python", "-c", _PROGRAM]
_OUTPUT_KEPT = 6000


@dataclass
class Row:
    title: str
    status: str
    note: str = ""
    seconds: float | None = None


class SelfTest:
    """Runs the trials, and rewrites the report after each. A trial is left out when what it needs has failed."""

    def __init__(self, recipe: Recipe, path: Path) -> None:
        self.recipe = recipe
        self.path = path
        self.exit_code = 0
        self._rows: list[Row] = []
        self._details: list[str] = []
        # The failing checks that an earlier row has reported, each with that row's title.
        self._causes: dict[str, str] = {}

    def run(self) -> None:
        """The quick trials come first, so that a report has something to say even if the build is cut short."""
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
            self._try("Test the published wheels", ["run", *_flags(published)], checked=published)
        if self._try("Check the machine", ["doctor", "--fix", *_flags(recipe)], checked=recipe):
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
        self._try("Compile with the published wheels, offline: nothing runs on a GPU", ["run", *_flags(offline)])

    def _build_and_use(self) -> None:
        flags = _flags(self.recipe)
        passed = ["install", "smoke"] if self._try("Build, install and test", ["run", *flags]) else _passed_stages()
        if "install" in passed:
            self._try("Verify the install", ["verify"])
        if "smoke" not in passed:
            self._leave_out("Run programs", "the wheels did not get through the smoke test")
            return
        if self._try("Run a program with logs, dumps and a trace", ["run", *flags, *_DEBUGGED]):
            self._try("Read its dumps", ["hlo", "last"])
        self._try("Run a command in the environment", ["exec", "--", "python", "-c", _PROGRAM])

    def _try(self, title: str, arguments: list[str], checked: Recipe | None = None) -> bool:
        """Run one trial, and return whether it passed. `checked` is the recipe whose checks may stop it."""
        command = f"workbench {shlex.join(arguments)}"
        say(f"{title}: {command}", status="running")
        began = time.monotonic()
        done = _workbench(arguments)
        row = Row(title, "failed" if done.returncode else "passed", seconds=time.monotonic() - began)
        if checked and done.returncode == NotReady.exit_code and (earlier := self._reported_by(checked, title)):
            row.status, row.note = "skipped", f"stopped by the same cause as '{earlier}'"
        self.exit_code = self.exit_code or done.returncode
        said = done.stdout + done.stderr if done.returncode else done.stdout
        self._details += [f"## {title}", fenced(plain(f"$ {command}\n{said[-_OUTPUT_KEPT:]}"))]
        self._add(row)
        return not done.returncode

    def _reported_by(self, recipe: Recipe, title: str) -> str:
        """Return the earlier row that has reported all of this recipe's failing checks, if there is one."""
        checks = _json_of(["doctor", *_flags(recipe)]).get("checks", [])
        rows = [self._causes.setdefault(check["id"], title) for check in checks if check["level"] == "error"]
        return rows[0] if rows and title not in rows else ""

    def _leave_out(self, title: str, why: str) -> None:
        self._add(Row(title, "skipped", f"not tried, since {why}"))

    def _add(self, row: Row) -> None:
        from importlib import metadata

        from workbench.features.history.report import redact_for_sharing

        self._rows.append(row)
        cells = [
            (row.title, f"{MARKS[row.status]} {row.note or row.status}", duration(row.seconds) if row.seconds else "")
            for row in self._rows
        ]
        parts = [
            f"# Self-test of workbench {metadata.version('jax-rocm-workbench')}",
            f"{platform.platform()}, Python {platform.python_version()}",
            markdown_table(("Trial", "Result", "Time"), cells),
            *self._details,
        ]
        self.path.write_text(redact_for_sharing("\n\n".join(parts) + "\n"), encoding="utf-8")
        say(f"{row.title}: {row.note or row.status}", status=row.status)


def _flags(recipe: Recipe) -> list[str]:
    from workbench.engine.recipe.writing import as_flags

    return as_flags(recipe)


def _raw_gpu_text() -> list[str]:
    """Return what GPU detection reads, so that a wrong reading can be repeated on another machine."""
    from workbench.adapters.host.detect import raw_rocminfo
    from workbench.adapters.host.kfd import raw_topology
    from workbench.adapters.host.rocm import find_rocm

    rocminfo, topology = raw_rocminfo(find_rocm()), raw_topology(Path("/"))
    return ["## rocminfo", fenced(plain(rocminfo)), "## The driver's topology (KFD)", fenced(topology)]


def _workbench(arguments: list[str]) -> subprocess.CompletedProcess[str]:
    argv = [sys.executable, "-P", "-m", "workbench", *arguments]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False)


def _json_of(arguments: list[str]) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(_workbench([*arguments, "--json"]).stdout or "{}")
    return answer


def _passed_stages() -> list[str]:
    """Return the stages that the build's run passed. A run that never started leaves the published wheels' as last."""
    record = _json_of(["show", "last"])
    if all(wheel["origin"] == "prebuilt" for wheel in record.get("wheels", [])):
        return []
    return [stage["name"] for stage in record["stages"] if stage["status"] == "passed"]
