"""Choosing a Python that the wheels and the workload take, when the recipe names none."""

from collections.abc import Callable

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from workbench.adapters.host.pythons import own_python
from workbench.engine.planning.machine import Machine

# Says whether a Python version, such as 3.12, will do.
Condition = Callable[[str], bool]
_OLDEST_MINOR = 9
_MINORS_AHEAD = 5


def choose_python(machine: Machine, conditions: list[Condition]) -> None:
    """Make `machine` use the Python nearest to the workbench's own that meets all conditions.

    One that is installed comes before one that must be fetched. With none, the checks say what is wrong.
    """
    usual = machine.environment.base
    if usual.path and all(condition(usual.version) for condition in conditions):
        return
    to_fetch = ""
    for version in _nearest_first():
        is_here = machine.toolchain.has_python(version)
        # A condition may ask the package index, so it is tried only where its answer matters.
        if (is_here or not to_fetch) and all(condition(version) for condition in conditions):
            if is_here:
                machine.use_python(version)
                return
            to_fetch = version
    if to_fetch and not machine.recipe.container:
        machine.use_python(to_fetch)


def _nearest_first() -> list[str]:
    own = Version(own_python().version.removesuffix("-ft")).minor
    minors = range(_OLDEST_MINOR, own + _MINORS_AHEAD + 1)
    return [f"3.{minor}" for minor in sorted(minors, key=lambda minor: (abs(minor - own), -minor))]


def meets(required: SpecifierSet) -> Condition:
    return lambda python: required.contains(python.removesuffix("-ft"))
