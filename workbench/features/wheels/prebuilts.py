"""The wheels that are not built: which version they are, and whether they go with the rest."""

from collections.abc import Iterator
from pathlib import Path

from packaging.version import InvalidVersion, Version

from workbench.adapters.host.tools import base_python
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.store.prebuilt import Prebuilt
from workbench.adapters.upstream.layouts import rocm_package
from workbench.adapters.upstream.releases import RELEASE_TAGS, newest_release
from workbench.adapters.upstream.workarounds import Situation, workarounds_for
from workbench.base.checks import Check, error, ok, warning
from workbench.base.errors import BadInput
from workbench.base.vocabulary import PLUGIN_KINDS, Origin, WheelKind
from workbench.engine.planning.derived_sources import applied
from workbench.engine.planning.machine import Machine
from workbench.engine.records.plan import Resolved
from workbench.features.wheels.choice import given_wheels, name_of, prebuilt_kinds
from workbench.features.wheels.model import PlannedWheel
from workbench.features.wheels.options import WheelOptions

# In these releases jaxlib ignores a plugin of any other version.
_STRICT_JAXLIB = (Version("0.5.3"), Version("0.9.1"))
_KNOWS_ROCM_10 = Version("0.11.1")


def plan_prebuilts(
    machine: Machine, resolved: Resolved, built: list[PlannedWheel], source_version: str, checks: list[Check]
) -> list[PlannedWheel]:
    recipe, python = machine.recipe, machine.environment.base
    kinds, given = prebuilt_kinds(recipe), given_wheels(recipe)
    from_index = [kind for kind in kinds if kind not in given]
    version = _release(machine, resolved, from_index, source_version, checks) if from_index else ""
    packages = [wheel.package for wheel in built] + [name_of(place).package for place in given.values()]
    partner = next((package.rpartition("-")[0] for package in packages if package.endswith(PLUGIN_KINDS)), "")
    wheels = []
    for kind in kinds:
        package, wanted = kind.value, version
        if kind in given:
            name = name_of(given[kind])
            package, wanted = name.package, str(name.version)
            if not name.runs_on(python.abi):
                message = f"{Path(given[kind]).name} is not for Python {python.version}."
                raise BadInput(message, "Give the wheel for that Python, or choose another with --python.")
            checks.append(warning("prebuilt", f"{kind} is the file {Path(given[kind]).name}, not the chosen commit."))
        elif kind in PLUGIN_KINDS:
            package = f"{recipe.plugin_package or partner or rocm_package(None, machine.rocm_major or 7)}-{kind}"
            if recipe.plugin_package:
                wanted = source_version
                if not recipe[WheelOptions].find_links and not recipe[WheelOptions].index_url:
                    raise BadInput(f"{package} is not published.", f"Add {kind} to --build, or give --find-links.")
        is_private = bool(recipe.plugin_package) and kind in PLUGIN_KINDS
        prebuilt = Prebuilt(
            kind,
            package,
            wanted,
            python.path or base_python(),
            python.abi,
            given.get(kind, ""),
            recipe[WheelOptions].index_url,
            recipe[WheelOptions].find_links,
            is_private,
        )
        wheels.append(
            PlannedWheel(kind, Origin.PREBUILT, None, {}, package, wanted, prebuilt.lasting_key or "", prebuilt)
        )
    _add_workarounds(wheels, [*built, *wheels], checks)
    return wheels


def _release(
    machine: Machine, resolved: Resolved, kinds: list[WheelKind], source_version: str, checks: list[Check]
) -> str:
    recipe, jax = machine.recipe, resolved.jax
    exact = _tagged(jax, "--points-at") if jax and not recipe.plugin_package else None
    version = recipe[WheelOptions].prebuilt_version.removeprefix("v") or exact
    if not version and jax and WheelKind.JAX in kinds and not resolved.plugin_repo:
        message = f"jax is to come prebuilt, but {jax.commit[:10]} is no release, so its tests would match no wheel."
        raise BadInput(message, "Add jax to --build, or choose a release with --prebuilt-version.")
    version = version or (source_version if resolved.plugin_repo else _tagged(jax, "--merged") if jax else None)
    if not version:
        message = f"{' and '.join(kinds)} must come prebuilt, and no release tag says which version."
        raise BadInput(message, "Give it with --prebuilt-version, or fetch the repository's tags.")
    try:
        parsed = Version(version)
    except InvalidVersion:
        raise BadInput(f"'{version}' is not a version.", "Write it like 0.10.2.") from None
    message = f"Prebuilt, not built from source: {', '.join(kinds)} {version}."
    if jax is None or recipe.plugin_package or (exact == parsed.base_version and not jax.edited):
        checks.append(ok("prebuilt", message))
    else:
        differs = f"{message} That is not the chosen commit, {jax.label()}."
        checks.append(warning("prebuilt", differs, "To test that commit whole: --build all"))
    return version


def _tagged(source: Source, relation: str) -> str | None:
    if not Path(source.path or "/nowhere").is_dir():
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


def check_wheel_set(wheels: list[PlannedWheel], minimum_jaxlib: str, *, is_rocm: bool) -> Iterator[Check]:
    """What the versions alone can tell. The wheels' own requirements are checked again before they are installed."""
    versions = {wheel.kind: Version(wheel.version) for wheel in wheels if wheel.version}
    releases = {kind: Version(version.base_version) for kind, version in versions.items()}
    jax, jaxlib, plugin, pjrt = (releases.get(kind) for kind in WheelKind)
    build_all = "Build them from one commit: --build all"
    if jax and jaxlib and jaxlib > jax:
        yield error("wheel-set", f"jax {jax} refuses the newer jaxlib {jaxlib}.", build_all)
    elif jaxlib and minimum_jaxlib and jaxlib < Version(minimum_jaxlib):
        yield error("wheel-set", f"This jax needs jaxlib {minimum_jaxlib} or later, not {jaxlib}.", build_all)
    elif plugin and pjrt and versions[WheelKind.PLUGIN] != versions[WheelKind.PJRT]:
        yield error(
            "wheel-set",
            f"The plugin {versions[WheelKind.PLUGIN]} needs that very pjrt, not {versions[WheelKind.PJRT]}.",
            build_all,
        )
    elif is_rocm and plugin and jaxlib and plugin != jaxlib:
        is_refused = _STRICT_JAXLIB[0] <= jaxlib < _STRICT_JAXLIB[1] or plugin.release[:2] != jaxlib.release[:2]
        message = f"The plugin is {plugin} and jaxlib is {jaxlib}. Such a pair may not load, and JAX only logs that."
        yield (error if is_refused else warning)("wheel-set", message, build_all)
    else:
        yield ok("wheel-set", "The wheels' versions go together.")
