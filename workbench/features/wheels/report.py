"""What a run will do about its wheels, in words."""

from workbench.base.reports.blocks import Fact
from workbench.base.vocabulary import Backend, Origin, StageName, stages_until
from workbench.engine.records.plan import Plan
from workbench.features.wheels.model import PlannedWheel, WheelsPlan

_SMOKE_WORDS = {
    Backend.ROCM: "that JAX loads on the GPU",
    Backend.CPU: "that JAX loads on the CPU",
    Backend.OFFLINE: "that the plugin compiles. Nothing runs on a GPU",
}


def steps_in_words(plan: Plan) -> list[Fact]:
    stages = stages_until(plan.until)
    if StageName.BUILD not in stages:
        return []
    section = plan[WheelsPlan]
    by_origin = {origin: [wheel for wheel in section.wheels if wheel.origin == origin] for origin in Origin}
    steps = []
    if built := by_origin[Origin.BUILT]:
        extent = "from scratch" if section.is_full_build else "only what has changed"
        steps.append(Fact("Build", f"{_kinds(built)}, {extent}"))
    if stored := by_origin[Origin.STORED]:
        steps.append(Fact("Reuse", f"{_kinds(stored)}, built earlier"))
    if prebuilt := by_origin[Origin.PREBUILT]:
        versions = ", ".join(dict.fromkeys(wheel.version for wheel in prebuilt))
        steps.append(Fact("Take", f"{_kinds(prebuilt)} {versions}, prebuilt"))
    if section.kept:
        steps.append(Fact("Keep", f"{_kinds(section.kept)}, as installed in {plan.env.python}"))
    if StageName.INSTALL in stages and not plan.recipe.installed:
        steps.append(Fact("Install", f"into {plan.env.name if plan.env.is_ours else plan.env.python}"))
    if StageName.SMOKE in stages:
        steps.append(Fact("Check", _SMOKE_WORDS[plan.recipe.backend]))
    return steps


def _kinds(wheels: list[PlannedWheel]) -> str:
    *others, last = [wheel.kind for wheel in wheels]
    return f"{', '.join(others)} and {last}" if others else last
