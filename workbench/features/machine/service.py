"""Checking the machine outside a run, and getting what is missing where that needs no root."""

from workbench.adapters.host import tools
from workbench.adapters.sources.remotes import ProgressCallback, quiet
from workbench.base.checks import Check
from workbench.base.settings import Home
from workbench.base.vocabulary import PLUGIN_KINDS, Backend, Level, StageName
from workbench.engine.planning.checks.machine_checks import check_machine
from workbench.engine.planning.checks.overruling import overruled
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.needs import Needs
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.features.wheels.choice import built_kinds, source_needs
from workbench.features.wheels.options import WheelOptions

_USUAL_BAZEL = "7.7.0"


def examine(
    home: Home, recipe: Recipe, until: StageName = StageName.TEST, progress: ProgressCallback = quiet
) -> tuple[list[Check], list[tools.Download]]:
    """The checks, and the downloads that would mend some of them. Without a chosen JAX, no repository is needed."""
    machine = Machine(home, recipe, builds_plugin=source_needs(recipe).builds_plugin)
    if recipe.jax or recipe.plugin_repo:
        plan = make_plan(home, recipe, until, progress, reuse=False)
        checks, downloads = plan.checks, plan.downloads
    else:
        needs = _usual_needs(machine, until)
        checks = overruled(check_machine(machine, needs), recipe.skip_check)
        downloads = [bazel.download for bazel in needs.bazels.values() if bazel.download]
    if recipe.container:
        return checks, [download for download in downloads if not download.is_here]
    failing = {check.id for check in checks if check.level == Level.ERROR}
    python = machine.environment.base
    downloads += [tools.download(home, "patchelf")] if "patchelf" in failing else []
    downloads += [tools.download(home, "clang", "18")] if "compiler" in failing and not recipe.clang else []
    downloads += (
        [tools.download(home, "python", python.version)] if not python.path and "ft" not in python.version else []
    )
    return checks, [download for download in downloads if not download.is_here]


def _usual_needs(machine: Machine, until: StageName) -> Needs:
    """What some JAX release or other would ask for."""
    recipe, kinds = machine.recipe, set(built_kinds(machine.recipe))
    for_rocm, compiles = bool(kinds & set(PLUGIN_KINDS)), bool(kinds - {"jax"})
    return Needs(
        runs_on_gpu=recipe.backend == Backend.ROCM and until in (StageName.SMOKE, StageName.TEST),
        compiles_offline=recipe.is_offline and until in (StageName.SMOKE, StageName.TEST),
        builds_for_rocm=for_rocm,
        names_rocm_wheels=recipe.backend == Backend.ROCM,
        installs=True,
        large_build=compiles,
        build_jobs=recipe[WheelOptions].jobs,
        clang=for_rocm,
        patchelf=for_rocm,
        bazels={_USUAL_BAZEL: tools.find_bazel(machine.home, _USUAL_BAZEL, recipe[WheelOptions].bazel)}
        if compiles
        else {},
    )
