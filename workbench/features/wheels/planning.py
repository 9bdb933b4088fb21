"""Planning where each wheel comes from, its install, and the smoke test."""

from pathlib import Path

from workbench.adapters.bazel.slot import Slot
from workbench.adapters.envs.environment import EnvSpec
from workbench.base.storage import digest
from workbench.base.vocabulary import PLUGIN_KINDS, Level, Origin, StageName, WheelKind
from workbench.engine.planning.context import PlanContext, ProviderPlanner
from workbench.engine.planning.needs import SourceNeeds
from workbench.engine.planning.python_choice import Condition
from workbench.engine.planning.rocm_needs import rocm_parts_for
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.wheels.builds import plan_builds, slot_for
from workbench.features.wheels.choice import built_kinds, given_wheels, loaded_kinds, prebuilt_kinds, source_needs
from workbench.features.wheels.listed_steps import listed_steps
from workbench.features.wheels.model import PlannedWheel, WheelsPlan
from workbench.features.wheels.options import WheelOptions
from workbench.features.wheels.own_packages import as_installed, as_releases
from workbench.features.wheels.prebuilts import plan_prebuilts
from workbench.features.wheels.pythons import jax_conditions
from workbench.features.wheels.smoke_step import smoke_step
from workbench.features.wheels.versions import check_wheel_set

_ORIGIN_WORDS = {Origin.BUILT: "to build", Origin.STORED: "stored"}


class WheelsPlanner(ProviderPlanner):
    def source_needs(self, recipe: Recipe) -> SourceNeeds:
        return source_needs(recipe)

    def python_conditions(self, context: PlanContext) -> list[Condition]:
        return jax_conditions(context.machine, context.layout, context.jax_tree)

    def plan(self, context: PlanContext, plan: Plan) -> None:
        section = WheelsPlan(wheels=[], slot=str(slot_for(context)))
        if context.recipe.installed:
            section.kept = as_installed(context, loaded_kinds(context.recipe), plan.checks)
        elif context.built_wheels is None:
            plan_builds(context, section, plan.checks)
            if context.needs.builds_for_rocm:
                context.needs.rocm_parts = rocm_parts_for(context.home, context.resolved)
            if context.needs.installs or not section.wheels:
                _add_prebuilt_wheels(context, plan, section)
        section.wheels.sort(key=lambda wheel: list(WheelKind).index(wheel.kind))
        _note_needs(context, [*section.wheels, *as_releases(section.kept)])
        _add_build_changes(context, plan, section)
        if context.reaches(StageName.SMOKE):
            section.smoke = smoke_step(context.machine, context.jax_tree)
        if leading := _leading_wheel(section.wheels):
            plan.layout = leading.layout
            plan.sources["xla"] = leading.sources.get("xla")
        plan.add(section)
        plan.steps += listed_steps(context.home, plan.env, section)
        plan.facts.update({wheel.package: f"{wheel.version} as installed" for wheel in section.kept})
        plan.facts.update(_facts(plan.env, section.wheels))
        to_build = [kind for build in section.builds for kind in build.kinds]
        plan.build_kind = digest(Path(section.slot).name, to_build, section.is_full_build)


def _add_prebuilt_wheels(context: PlanContext, plan: Plan, section: WheelsPlan) -> None:
    recipe, layout = context.recipe, context.layout
    is_rocm = not recipe.plugin_package
    section.wheels += plan_prebuilts(context, section, plan.checks)
    minimum_jaxlib = layout.minimum_jaxlib if layout and WheelKind.JAX in built_kinds(recipe) else ""
    plan.checks.append(check_wheel_set([*section.wheels, *as_releases(section.kept)], minimum_jaxlib, is_rocm=is_rocm))
    from_index = set(prebuilt_kinds(recipe)) - set(given_wheels(recipe)) - {wheel.kind for wheel in section.kept}
    context.needs.names_rocm_wheels = is_rocm and not recipe.is_offline and set(PLUGIN_KINDS) <= from_index


def _note_needs(context: PlanContext, planned: list[PlannedWheel]) -> None:
    """Tell the machine's checks which JAX version the run has, and which plugin."""
    needs, built = context.needs, context.built_wheels or []
    versions = {wheel.kind: wheel.version for wheel in planned}
    versions.update({wheel.kind: str(wheel.name.version) for wheel in built})
    source_version = context.layout.version if context.layout and not context.recipe.plugin_package else ""
    needs.jax_version = versions.get(WheelKind.JAX) or source_version
    needs.wheel_keys = [wheel.key for wheel in built or planned if wheel.kind in PLUGIN_KINDS]
    needs.build_jobs = context.recipe[WheelOptions].jobs


def _add_build_changes(context: PlanContext, plan: Plan, section: WheelsPlan) -> None:
    if context.machine.is_provisional:
        return
    slot = Slot(section.slot)
    changes = [slot.changes(context.vault, build) for build in section.builds if build.output_base]
    plan.checks += changes
    section.is_full_build = any(change.level == Level.WARNING for change in changes)


def _leading_wheel(wheels: list[PlannedWheel]) -> PlannedWheel | None:
    """Return the wheel from source that holds the most of XLA."""
    from_source = {wheel.kind: wheel for wheel in wheels if wheel.sources}
    by_weight = (WheelKind.PJRT, WheelKind.JAXLIB, WheelKind.PLUGIN)
    return next((from_source[kind] for kind in by_weight if kind in from_source), None)


def _facts(env: EnvSpec, wheels: list[PlannedWheel]) -> dict[str, str]:
    facts = {}
    for wheel in wheels:
        origin = f"prebuilt from {wheel.prebuilt.place}" if wheel.prebuilt else _ORIGIN_WORDS[wheel.origin]
        package = "" if wheel.package == wheel.kind else f" ({wheel.package})"
        facts[f"{wheel.kind}.whl"] = f"{wheel.version} {origin}{package}"
    facts["env"] = f"{env.name if env.is_ours else env.python} (Python {env.base.version})"
    return facts
