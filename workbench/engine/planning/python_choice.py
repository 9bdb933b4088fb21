"""Choosing a Python that the chosen JAX and MaxText take, when the recipe names none."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from workbench.adapters.host.pythons import Python, own_python
from workbench.adapters.sources.vault import Tree
from workbench.adapters.upstream.layouts import Layout
from workbench.adapters.upstream.releases import pythons_of, release_facts
from workbench.base.process import output_of
from workbench.base.storage import digest, write_atomically
from workbench.engine.planning.machine import Machine
from workbench.engine.recipe.model import Recipe
from workbench.features.wheels.choice import built_kinds, given_wheels, name_of, prebuilt_kinds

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
        is_here = machine.has_python(version)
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


def jax_conditions(machine: Machine, layout: Layout | None, jax_tree: Tree | None) -> list[Condition]:
    """Return what the commit, the given wheel files and the prebuilt release each ask of a Python."""
    recipe = machine.recipe
    conditions = [_runs_wheel(place) for place in given_wheels(recipe).values()]
    if layout and layout.python_versions and set(built_kinds(recipe)) - {"jax"}:
        conditions.append(layout.python_versions.__contains__)
    if jax_tree and (required := _python_requires(jax_tree)):
        conditions.append(meets(required))
    version = recipe.prebuilt_version.removeprefix("v")
    with suppress(InvalidVersion):
        if release := release_facts(version or (layout.version if layout else "")):
            conditions.append(lambda python: python.removesuffix("-ft") in pythons_of(release))
        elif version and "jaxlib" in set(prebuilt_kinds(recipe)) - set(given_wheels(recipe)):
            conditions.append(lambda python: _is_published(machine, version, python))
    return conditions


def expected_jax_version(recipe: Recipe, layout: Layout | None) -> str:
    """Return the version of jax as far as it is known before the wheels are planned, or nothing."""
    if given := given_wheels(recipe).get("jax"):
        return str(name_of(given).version)
    prebuilt = recipe.prebuilt_version if "jax" in prebuilt_kinds(recipe) else ""
    with suppress(InvalidVersion):
        return str(Version(prebuilt or (layout.version if layout else "")))
    return ""


def meets(required: SpecifierSet) -> Condition:
    return lambda python: required.contains(python.removesuffix("-ft"))


def _runs_wheel(place: str) -> Condition:
    return lambda python: name_of(place).runs_on(Python("", python).abi)


def _python_requires(jax_tree: Tree) -> SpecifierSet | None:
    declared = (jax_tree.read("setup.py") or "") + (jax_tree.read("pyproject.toml") or "")
    found = re.search(r"""(?:python_requires|requires-python)\s*=\s*["']([^"']+)""", declared)
    with suppress(InvalidSpecifier):
        return SpecifierSet(found[1]) if found else None
    return None


def _is_published(machine: Machine, version: str, python: str) -> bool:
    """Ask the index whether that jaxlib has a wheel for that Python. Only a yes is kept, since a no may change."""
    places = _index_options(machine.recipe)
    answer = machine.home.cache / "published" / digest(version, python, places)
    if answer.exists():
        return True
    argv = [sys.executable, "-P", "-m", "pip", "index", "versions", "jaxlib", "--pre", "--only-binary=:all:"]
    argv += [f"--python-version={python.removesuffix('-ft')}", "--retries=0", *places]
    listing = (output_of(argv) or "").partition("Available versions:")[2]
    if version not in re.split(r"[,\s]+", listing.partition("\n")[0]):
        return False
    write_atomically(answer, b"")
    return True


def _index_options(recipe: Recipe) -> list[str]:
    options = [f"--find-links={place}" for place in recipe.find_links]
    return [*options, f"--index-url={recipe.index_url}"] if recipe.index_url else options
