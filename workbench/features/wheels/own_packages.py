"""The JAX that a Python of the user's has already, as in AMD's images: used as it is, or kept beside a built wheel."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec
from packaging.version import InvalidVersion, Version

from workbench.adapters.envs.choosing import choose_environment
from workbench.adapters.envs.environment import Environment
from workbench.base.checks import Check, error, ok, warning
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import PLUGIN_KINDS, Level, Origin, WheelKind
from workbench.engine.planning.context import PlanContext
from workbench.engine.recipe.model import Recipe
from workbench.features.wheels.model import PlannedWheel
from workbench.features.wheels.options import WheelOptions
from workbench.features.wheels.versions import check_wheel_set


def _jax_packages(environment: Environment, recipe: Recipe) -> list[PlannedWheel]:
    """Return the environment's jax, jaxlib, plugin and pjrt, each with its installed version."""
    start = re.escape(recipe.plugin_package) if recipe.plugin_package else r"jax-rocm\d*"
    found = []
    for name, package in sorted(environment.packages().items()):
        if named := re.fullmatch(rf"(jax|jaxlib)|{start}-(plugin|pjrt)", name):
            with suppress(InvalidVersion):
                version = str(Version(package.version))
                found.append(PlannedWheel(WheelKind(named[1] or named[2]), Origin.PREBUILT, None, {}, name, version))
    return found


def _release_of(wheel: PlannedWheel) -> str:
    return Version(wheel.version).base_version


def installed_release(recipe: Recipe) -> str:
    """Return the release of the jax that --installed names. Raise BadInput if the recipe also wants other wheels."""
    options = recipe[WheelOptions]
    if recipe.into or recipe.env or options.wheel or not set(options.build) <= {"all", "none"}:
        fix = f"To put your own wheels there, use --into {recipe.installed}."
        raise BadInput("--installed installs nothing, so it can't go with --build, --wheel, --env or --into.", fix)
    environment = Environment(Home(), choose_environment(Home(), recipe.env_request))
    jax = next((wheel for wheel in _jax_packages(environment, recipe) if wheel.kind == WheelKind.JAX), None)
    if jax is None:
        raise BadInput(f"{recipe.installed} has no jax.", f"To install one there, use --into {recipe.installed}.")
    return _release_of(jax)


def as_installed(context: PlanContext, loaded: tuple[WheelKind, ...], checks: list[Check]) -> list[PlannedWheel]:
    """Return the packages that a run with --installed uses."""
    recipe = context.recipe
    environment = Environment(context.home, context.machine.environment)
    packages = [wheel for wheel in _jax_packages(environment, recipe) if wheel.kind in loaded]
    if missing := [kind for kind in loaded if kind not in {wheel.kind for wheel in packages}]:
        message = f"{recipe.installed} has no {' or '.join(missing)}, which the {recipe.backend} backend loads."
        checks.append(error("wheel-set", message, "Use another Python or backend, or --into"))
    checks.append(ok("prebuilt", f"Used as installed: {_listing(packages)}."))
    if ours := environment.state.wheels:
        message = f"That Python still has {', '.join(Path(wheel.file).name for wheel in ours)}, from an earlier --into."
        checks.append(warning("prebuilt", message, f"workbench switch {environment.spec.name} --original"))
    return packages


def fitting_packages(
    context: PlanContext, wanted: list[WheelKind], others: list[PlannedWheel], checks: list[Check]
) -> list[PlannedWheel]:
    """Return the user's own packages that can stay in place of published wheels of the `wanted` kinds.

    `others` are the wheels that the run builds or was given.
    """
    options = context.recipe[WheelOptions]
    names_a_source = options.index_url or options.find_links
    if not context.recipe.into or names_a_source or not others or not all(wheel.version for wheel in others):
        return []
    candidates = [wheel for wheel in _users_own(context) if wheel.kind in wanted]
    kept = _those_that_fit(context, candidates, others, len(wanted))
    if kept:
        checks.append(ok("prebuilt", f"Kept as installed: {_listing(kept)}."))
    if replaced := [wheel for wheel in candidates if wheel not in kept]:
        message = f"{_listing(replaced)} in that Python would not fit, and will be replaced."
        checks.append(warning("prebuilt", message, "Build the commit that it was made from"))
    return kept


def _users_own(context: PlanContext) -> list[PlannedWheel]:
    environment = Environment(context.home, context.machine.environment)
    ours = {wheel.name.package for wheel in environment.state.wheels}
    return [wheel for wheel in _jax_packages(environment, context.recipe) if wheel.package not in ours]


def _those_that_fit(
    context: PlanContext, candidates: list[PlannedWheel], others: list[PlannedWheel], wanted: int
) -> list[PlannedWheel]:
    """All stay if they complete a set that goes together. Otherwise only those of the run's own release do."""
    candidates = [wheel for wheel in candidates if _has_same_series(wheel, [*others, *candidates], others)]
    if named := context.recipe[WheelOptions].prebuilt_version.removeprefix("v"):
        return [wheel for wheel in candidates if named in (_release_of(wheel), wheel.version)]
    if len(candidates) == wanted and _go_together(context, [*others, *candidates]):
        return candidates
    return [wheel for wheel in candidates if _release_of(wheel) in map(_release_of, others)]


def _has_same_series(wheel: PlannedWheel, everything: list[PlannedWheel], others: list[PlannedWheel]) -> bool:
    """Return whether a plugin or pjrt is for the same ROCm as its partner, as jax-rocm7-plugin and -pjrt are."""
    partners = [other for other in others if other.kind in PLUGIN_KINDS] or everything
    series = {other.package.rpartition("-")[0] for other in partners if other.kind in PLUGIN_KINDS}
    return wheel.kind not in PLUGIN_KINDS or series == {wheel.package.rpartition("-")[0]}


def _go_together(context: PlanContext, wheels: list[PlannedWheel]) -> bool:
    builds_jax = any(wheel.kind == WheelKind.JAX and wheel.sources for wheel in wheels)
    minimum_jaxlib = context.layout.minimum_jaxlib if context.layout and builds_jax else ""
    verdict = check_wheel_set(as_releases(wheels), minimum_jaxlib, is_rocm=not context.recipe.plugin_package)
    return verdict.level == Level.OK


def as_releases(wheels: list[PlannedWheel]) -> list[PlannedWheel]:
    """Return them without what a vendor adds to a version, as in 0.9.1+rocm7.2.0."""
    return [msgspec.structs.replace(wheel, version=_release_of(wheel)) for wheel in wheels]


def _listing(wheels: list[PlannedWheel]) -> str:
    return ", ".join(f"{wheel.package} {wheel.version}" for wheel in wheels)
