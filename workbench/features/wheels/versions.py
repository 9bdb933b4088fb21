"""Whether the planned wheels go together, as far as their versions tell. Their own requirements are checked later."""

from packaging.version import Version

from workbench.base.checks import Check, error, ok
from workbench.base.vocabulary import Level, WheelKind
from workbench.features.wheels.model import PlannedWheel

_BUILD_ALL = "Build them from one commit: --build all"
# From the first of these releases and before the second, jaxlib ignores a plugin of any other version.
_STRICT_FROM = Version("0.5.3")
_STRICT_BEFORE = Version("0.9.1")


def check_wheel_set(wheels: list[PlannedWheel], minimum_jaxlib: str, *, is_rocm: bool) -> Check:
    versions = {wheel.kind: Version(wheel.version) for wheel in wheels if wheel.version}
    releases = {kind: Version(version.base_version) for kind, version in versions.items()}
    jaxlib = releases.get(WheelKind.JAXLIB)
    problem = _jaxlib_against_jax(releases.get(WheelKind.JAX), jaxlib, minimum_jaxlib)
    problem = problem or _pjrt_against_plugin(versions.get(WheelKind.PLUGIN), versions.get(WheelKind.PJRT))
    if is_rocm:
        problem = problem or _plugin_against_jaxlib(releases.get(WheelKind.PLUGIN), jaxlib)
    return problem or ok("wheel-set", "The wheels' versions go together.")


def _jaxlib_against_jax(jax: Version | None, jaxlib: Version | None, minimum_jaxlib: str) -> Check | None:
    if jax and jaxlib and jaxlib > jax:
        return error("wheel-set", f"jax {jax} refuses the newer jaxlib {jaxlib}.", _BUILD_ALL)
    if jaxlib and minimum_jaxlib and jaxlib < Version(minimum_jaxlib):
        return error("wheel-set", f"This jax needs jaxlib {minimum_jaxlib} or later, not {jaxlib}.", _BUILD_ALL)
    return None


def _pjrt_against_plugin(plugin: Version | None, pjrt: Version | None) -> Check | None:
    if plugin and pjrt and plugin != pjrt:
        return error("wheel-set", f"The plugin {plugin} needs that very pjrt, not {pjrt}.", _BUILD_ALL)
    return None


def _plugin_against_jaxlib(plugin: Version | None, jaxlib: Version | None) -> Check | None:
    if plugin is None or jaxlib is None or plugin == jaxlib:
        return None
    is_refused = _STRICT_FROM <= jaxlib < _STRICT_BEFORE or plugin.release[:2] != jaxlib.release[:2]
    message = f"The plugin is {plugin} and jaxlib is {jaxlib}. Such a pair may not load, and JAX only logs that."
    return Check("wheel-set", Level.ERROR if is_refused else Level.WARNING, message, _BUILD_ALL)
