"""The wheels that are not built: which package and version each one is."""

from pathlib import Path

from packaging.version import InvalidVersion, Version

from workbench.adapters.host.tools import base_python
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.store.prebuilt import Prebuilt
from workbench.adapters.upstream.layouts import rocm_package
from workbench.adapters.upstream.releases import RELEASE_TAGS, newest_release
from workbench.adapters.upstream.workarounds import Situation, workarounds_for
from workbench.base.checks import Check, ok, warning
from workbench.base.errors import BadInput
from workbench.base.vocabulary import PLUGIN_KINDS, Origin, WheelKind
from workbench.engine.planning.context import PlanContext
from workbench.engine.planning.derived_sources import applied
from workbench.features.wheels.choice import given_wheels, name_of, prebuilt_kinds
from workbench.features.wheels.model import PlannedWheel, WheelsPlan
from workbench.features.wheels.options import WheelOptions
from workbench.features.wheels.own_packages import fitting_packages

_KNOWS_ROCM_10 = Version("0.11.1")


def plan_prebuilts(context: PlanContext, section: WheelsPlan, checks: list[Check]) -> list[PlannedWheel]:
    """Return the wheels to fetch, and note in `section` the user's own packages that stay in place of some."""
    given = given_wheels(context.recipe)
    kinds = prebuilt_kinds(context.recipe)
    files = [_given_wheel(context, kind, place) for kind, place in given.items()]
    wanted = [kind for kind in kinds if kind not in given]
    section.kept = fitting_packages(context, wanted, [*section.wheels, *files], checks)
    kinds = [kind for kind in kinds if kind not in {wheel.kind for wheel in section.kept}]
    return _published_and_given(context, kinds, [*section.wheels, *section.kept], checks)


def _published_and_given(
    context: PlanContext, kinds: list[WheelKind], built: list[PlannedWheel], checks: list[Check]
) -> list[PlannedWheel]:
    given = given_wheels(context.recipe)
    from_index = [kind for kind in kinds if kind not in given]
    release = _choose_release(context, from_index, checks) if from_index else ""
    other_packages = [wheel.package for wheel in built] + [name_of(place).package for place in given.values()]
    wheels = []
    for kind in kinds:
        if kind in given:
            wheels.append(_given_wheel(context, kind, given[kind]))
            checks.append(warning("prebuilt", f"{kind} is the file {Path(given[kind]).name}, not the chosen commit."))
        elif kind in PLUGIN_KINDS:
            wheels.append(_plugin_wheel(context, kind, release, other_packages))
        else:
            wheels.append(_planned_wheel(context, kind, kind.value, release))
    _add_workarounds(wheels, [*built, *wheels], checks)
    return wheels


def _planned_wheel(context: PlanContext, kind: WheelKind, package: str, version: str, file: str = "") -> PlannedWheel:
    options, python = context.recipe[WheelOptions], context.machine.environment.base
    prebuilt = Prebuilt(
        kind,
        package,
        version,
        python=python.path or base_python(),
        abi=python.abi,
        file=file,
        index_url=options.index_url,
        find_links=options.find_links,
        is_private=bool(context.recipe.plugin_package) and kind in PLUGIN_KINDS,
    )
    return PlannedWheel(kind, Origin.PREBUILT, None, {}, package, version, prebuilt.lasting_key or "", prebuilt)


def _given_wheel(context: PlanContext, kind: WheelKind, place: str) -> PlannedWheel:
    name, python = name_of(place), context.machine.environment.base
    if not name.runs_on(python.abi):
        message = f"{Path(place).name} is not for Python {python.version}."
        raise BadInput(message, "Give the wheel for that Python, or choose another with --python.")
    return _planned_wheel(context, kind, name.package, str(name.version), place)


def _plugin_wheel(context: PlanContext, kind: WheelKind, release: str, other_packages: list[str]) -> PlannedWheel:
    """The plugin and pjrt wheels share the start of their names, so the one that is known names the other."""
    recipe, options = context.recipe, context.recipe[WheelOptions]
    if recipe.plugin_package:
        package = f"{recipe.plugin_package}-{kind}"
        if not options.find_links and not options.index_url:
            raise BadInput(f"{package} is not published.", f"Add {kind} to --build, or give --find-links.")
        return _planned_wheel(context, kind, package, context.layout.version if context.layout else "")
    partner = next((package.rpartition("-")[0] for package in other_packages if package.endswith(PLUGIN_KINDS)), "")
    start = partner or rocm_package(None, context.machine.rocm_major or 7)
    return _planned_wheel(context, kind, f"{start}-{kind}", release)


def _choose_release(context: PlanContext, kinds: list[WheelKind], checks: list[Check]) -> str:
    """Return the version of the wheels that come from an index, and warn if it is not the chosen commit."""
    recipe, jax = context.recipe, context.resolved.jax
    own_tag = _newest_tag(jax, "--points-at") if jax and not recipe.plugin_package else None
    version = recipe[WheelOptions].prebuilt_version.removeprefix("v") or own_tag or _nearest_release(context, kinds)
    try:
        parsed = Version(version)
    except InvalidVersion:
        raise BadInput(f"'{version}' is not a version.", "Write it like 0.10.2.") from None
    message = f"Prebuilt, not built from source: {', '.join(kinds)} {version}."
    if jax is None or recipe.plugin_package or (own_tag == parsed.base_version and not jax.edited):
        checks.append(ok("prebuilt", message))
    else:
        message += f" That is not the chosen commit, {jax.label()}."
        checks.append(warning("prebuilt", message, "To test that commit whole: --build all", "build=all"))
    return version


def _nearest_release(context: PlanContext, kinds: list[WheelKind]) -> str:
    """Return the release that stands in for a commit that is none itself."""
    jax = context.resolved.jax
    version = None
    if context.resolved.plugin_repo:
        version = context.layout.version if context.layout else None
    elif jax and WheelKind.JAX in kinds:
        message = f"jax is to come prebuilt, but {jax.commit[:10]} is no release, so its tests would match no wheel."
        raise BadInput(message, "Add jax to --build, or choose a release with --prebuilt-version.")
    elif jax:
        version = _newest_tag(jax, "--merged")
    if not version:
        message = f"{' and '.join(kinds)} must come prebuilt, and no release tag says which version."
        raise BadInput(message, "Give it with --prebuilt-version, or fetch the repository's tags.")
    return version


def _newest_tag(source: Source, relation: str) -> str | None:
    """Return the newest release whose tag has this `relation`, an option of git for-each-ref, to the source."""
    if not source.path or not Path(source.path).is_dir():
        return None
    arguments = ["for-each-ref", "--format=%(refname:lstrip=2)", f"{relation}={source.commit}", *RELEASE_TAGS]
    return newest_release((Repository(Path(source.path)).ask(*arguments) or "").split())


def _add_workarounds(prebuilt: list[PlannedWheel], all_wheels: list[PlannedWheel], checks: list[Check]) -> None:
    package = next(
        (wheel.package.removesuffix("-plugin") for wheel in all_wheels if wheel.kind == WheelKind.PLUGIN), ""
    )
    for wheel in prebuilt:
        if wheel.kind in (WheelKind.JAXLIB, WheelKind.PJRT) and Version(wheel.version) < _KNOWS_ROCM_10:
            for workaround in workarounds_for(Situation(wheel.version, package)):
                if workaround.wheel_files:
                    wheel.workarounds.append(workaround.id)
                    checks.append(applied(workaround, f"in a copy of {wheel.package}"))
