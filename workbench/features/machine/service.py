"""Looking at the machine outside a run, getting what it lacks, and trying the whole path on it."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from workbench.adapters.host import tools
from workbench.adapters.host.containers import Engine
from workbench.adapters.host.detect import detect_gpus, from_saved_output
from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.load import Load, LoadMeter
from workbench.adapters.host.rocm import find_rocm, installed_rocms
from workbench.adapters.sources.remotes import ProgressCallback, quiet
from workbench.base.checks import Check
from workbench.base.errors import BadInput
from workbench.base.process import Console
from workbench.base.reports.blocks import Line, Report
from workbench.base.settings import Home
from workbench.base.vocabulary import PLUGIN_KINDS, Backend, Level, StageName, WheelKind
from workbench.engine.features import runs_command
from workbench.engine.planning.checks.machine_checks import check_machine
from workbench.engine.planning.checks.overruling import overruled
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.manylinux import make_image, manylinux_recipe
from workbench.engine.planning.needs import Needs
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.engine.runs.console import LogConsole
from workbench.features.machine.model import Examination, Hardware
from workbench.features.machine.selftest import USUAL_RECIPE, SelfTest
from workbench.features.wheels.choice import built_kinds, source_needs
from workbench.features.wheels.options import WheelOptions

_USUAL_BAZEL = "7.7.0"
_USUAL_CLANG = "18"
_LOAD_SECONDS = 0.1
SELFTEST_FILE = Path("workbench-selftest.md")


def find_hardware() -> Hardware:
    """Return the GPUs that this process may use, and the ROCm that a run would find by itself."""
    rocm = find_rocm()
    return Hardware(detect_gpus(rocm), rocm)


def hardware_for(home: Home, recipe: Recipe) -> Hardware:
    """Return the GPUs and the ROCm as a run of `recipe` would see them, with the machine's other ROCms."""
    machine = Machine(home, recipe)
    others = tuple(rocm for rocm in installed_rocms() if rocm != machine.rocm)
    return Hardware(machine.detection, machine.rocm, others)


def measure_load(home: Home, gpus: list[Gpu]) -> Load:
    meter = LoadMeter(gpus, home.build)
    # The CPUs' load is a share of some time.
    time.sleep(_LOAD_SECONDS)
    return meter.read()


def hardware_in(rocminfo_output: str) -> Hardware:
    return Hardware(from_saved_output(rocminfo_output), is_this_machine=False)


def examine(
    home: Home, recipe: Recipe, until: StageName = StageName.TEST, progress: ProgressCallback = quiet
) -> Examination:
    """Check the machine for a run of `recipe`. Without a chosen JAX, no repository is needed."""
    machine = Machine(home, recipe, builds_plugin=source_needs(recipe).builds_plugin)
    if recipe.jax or recipe.plugin_repo:
        plan = make_plan(home, recipe, until, progress, reuse=False)
        checks = plan.checks
        downloads = plan.downloads
    else:
        needs = _usual_needs(machine, until)
        checks = overruled(check_machine(machine, needs), recipe.skip_check)
        downloads = [bazel.download for bazel in needs.bazels.values() if bazel.download]
    # An image brings its own compiler, patchelf and Python.
    if not recipe.container:
        downloads += _missing_host_tools(machine, checks)
    return Examination(checks, [download for download in downloads if not download.is_here])


def _usual_needs(machine: Machine, until: StageName) -> Needs:
    """Return what a typical JAX release asks of the machine."""
    recipe = machine.recipe
    kinds = built_kinds(recipe)
    builds_plugin = any(kind in PLUGIN_KINDS for kind in kinds)
    needs_bazel = any(kind != WheelKind.JAX for kind in kinds)
    uses_wheels = until in (StageName.SMOKE, StageName.TEST)
    bazels = {}
    if needs_bazel:
        bazels[_USUAL_BAZEL] = tools.find_bazel(machine.home, _USUAL_BAZEL, recipe[WheelOptions].bazel)
    return Needs(
        runs_on_gpu=recipe.backend == Backend.ROCM and uses_wheels,
        compiles_offline=recipe.is_offline and uses_wheels,
        builds_for_rocm=builds_plugin,
        names_rocm_wheels=recipe.backend == Backend.ROCM,
        installs=True,
        large_build=needs_bazel,
        build_jobs=recipe[WheelOptions].jobs,
        clang=builds_plugin,
        patchelf=builds_plugin,
        bazels=bazels,
    )


def _missing_host_tools(machine: Machine, checks: list[Check]) -> list[tools.Download]:
    failing = {check.id for check in checks if check.level == Level.ERROR}
    downloads = []
    if "patchelf" in failing:
        downloads.append(tools.download(machine.home, "patchelf"))
    if "compiler" in failing and not machine.recipe.clang:
        downloads.append(tools.download(machine.home, "clang", _USUAL_CLANG))
    python = machine.environment.base
    is_free_threaded = "ft" in python.version
    if not python.path and not is_free_threaded:
        downloads.append(tools.download(machine.home, "python", python.version))
    return downloads


def fetch_missing(home: Home, downloads: list[tools.Download], console: Console) -> None:
    home.create()
    tools.fetch_tools(home, downloads, console)


def make_manylinux_image(home: Home, recipe: Recipe, log: IO[bytes]) -> str:
    """Make upstream's manylinux image for the recipe's ROCm, with the build's output in `log`. Return its name."""
    home.create()
    image = manylinux_recipe(home, recipe)
    make_image(home, Engine(home), image, LogConsole(log, is_cancelled=lambda: False))
    return image.tag


def run_selftest(show: Callable[[Report], None], recipe: Recipe = USUAL_RECIPE, path: Path = SELFTEST_FILE) -> int:
    """Run the self-test, and write its report to a new file. Return the exit code of the first trial that failed."""
    if path.exists():
        raise BadInput(f"{path} already exists.", "Give another --report.")
    if runs_command(recipe):
        raise BadInput("A self-test runs tests, not a command.", "Give another recipe.")
    test = SelfTest(recipe, path, show)
    test.run()
    show([Line(f"Wrote {path}. It describes this machine, so read it before you share it.")])
    return test.exit_code
