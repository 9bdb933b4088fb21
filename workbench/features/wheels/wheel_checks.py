"""Checks on the wheels themselves, once they are stored and before they are installed."""

from pathlib import Path

from workbench.adapters.host.detect import targets_of
from workbench.adapters.offline.empty_libraries import without_empty_libraries
from workbench.adapters.upstream.gfx import covers
from workbench.adapters.wheels.audit import audit
from workbench.adapters.wheels.inspection import inspect_stored_wheel, pjrt_among
from workbench.adapters.wheels.metadata import Wheel, mismatches
from workbench.base.errors import WorkbenchError
from workbench.base.process import Console
from workbench.base.vocabulary import PLUGIN_KINDS, Backend, Level, Origin
from workbench.engine.planning.checks.overruling import ChecksFailed
from workbench.engine.planning.checks.plugin import check_kernel_tools, check_libraries
from workbench.engine.records.plan import Plan
from workbench.features.wheels.model import WheelsPlan


def check_set(plan: Plan, wheels: list[Wheel]) -> None:
    problems = mismatches([wheel.file for wheel in wheels], plan.env.base.version)
    if problems and "wheel-set" not in plan.recipe.skip_check:
        fix = "Build them from one commit with --build all, or overrule this with --skip-check wheel-set."
        raise WorkbenchError(f"The wheels do not go together: {problems[0]}.", fix)


def check_targets(plan: Plan, wheel: Wheel, console: Console) -> None:
    wanted = targets_of(plan.gpus) or plan.targets
    if wheel.kind not in PLUGIN_KINDS or plan.recipe.plugin_package or not wanted:
        return
    compiled = inspect_stored_wheel(Path(wheel.file))
    missing = [target for target in wanted if not covers(compiled.targets, target)]
    if not compiled.targets:
        console.say(f"warning: no GPU code was found in {Path(wheel.file).name}, so its targets were not checked.")
    elif missing and "wheel-targets" not in plan.recipe.skip_check:
        raise WorkbenchError(
            f"{Path(wheel.file).name} has no code for {', '.join(missing)}. It has {', '.join(compiled.targets)}.",
            f"Build it with --gfx {missing[0]}, or overrule this with --skip-check wheel-targets.",
        )


def check_against_rocm(plan: Plan, wheels: list[Wheel]) -> None:
    """Raise ChecksFailed unless the ROCm wheels among `wheels` can load, and compile, with the chosen ROCm."""
    rocm, recipe = plan.rocm, plan.recipe
    if recipe.backend != Backend.ROCM or recipe.plugin_package or rocm is None or rocm.in_image:
        return
    found = [inspect_stored_wheel(Path(wheel.file)) for wheel in wheels if wheel.kind in PLUGIN_KINDS]
    library_path = (plan.variables | recipe.variables()).get("LD_LIBRARY_PATH", "")
    checks = [check_libraries(rocm, found, without_empty_libraries(library_path))]
    if plan[WheelsPlan].smoke:
        checks += check_kernel_tools(rocm, pjrt_among(found))
    if errors := [check for check in checks if check.level == Level.ERROR and check.id not in recipe.skip_check]:
        raise ChecksFailed(errors)


def check_platform_tag(plan: Plan, wheel: Wheel, console: Console) -> None:
    """Raise unless a wheel that was built in a container runs wherever its platform tag says."""
    if not plan.recipe.container or wheel.origin == Origin.PREBUILT:
        return
    found = audit(Path(wheel.file))
    console.say(f"{wheel.kind}: {found}")
    if not found.is_true and "platform-tag" not in plan.recipe.skip_check:
        fix = "Build in an image with an older glibc, or overrule this with --skip-check platform-tag."
        raise WorkbenchError(f"{Path(wheel.file).name} is {found}.", fix)
