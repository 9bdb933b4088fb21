"""What a run's wheels ask of its Python."""

import re
import sys
from contextlib import suppress

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from workbench.adapters.host.pythons import Python
from workbench.adapters.sources.tree import Tree
from workbench.adapters.upstream.layouts import Layout
from workbench.adapters.upstream.releases import pythons_of, release_facts
from workbench.base.preview import current_preview
from workbench.base.process import output_of
from workbench.base.storage import digest, write_atomically
from workbench.base.vocabulary import WheelKind
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.python_choice import Condition, meets
from workbench.engine.recipe.model import Recipe
from workbench.features.wheels.choice import built_kinds, given_wheels, name_of, prebuilt_kinds
from workbench.features.wheels.options import WheelOptions


def jax_conditions(machine: Machine, layout: Layout | None, jax_tree: Tree | None) -> list[Condition]:
    """Return what the commit, the given wheel files and the prebuilt release each ask of a Python."""
    recipe = machine.recipe
    conditions = [_runs_wheel(place) for place in given_wheels(recipe).values()]
    if layout and layout.python_versions and set(built_kinds(recipe)) - {"jax"}:
        conditions.append(layout.python_versions.__contains__)
    if jax_tree and (required := _python_requires(jax_tree)):
        conditions.append(meets(required))
    version = recipe[WheelOptions].prebuilt_version.removeprefix("v")
    with suppress(InvalidVersion):
        if release := release_facts(version or (layout.version if layout else "")):
            conditions.append(lambda python: python.removesuffix("-ft") in pythons_of(release))
        elif version and "jaxlib" in set(prebuilt_kinds(recipe)) - set(given_wheels(recipe)):
            conditions.append(lambda python: _is_published(machine, version, python))
    return conditions


def expected_jax_version(recipe: Recipe, layout: Layout | None) -> str:
    """Return the version of jax as far as it is known before the wheels are planned, or nothing."""
    if given := given_wheels(recipe).get(WheelKind.JAX):
        return str(name_of(given).version)
    prebuilt = recipe[WheelOptions].prebuilt_version if WheelKind.JAX in prebuilt_kinds(recipe) else ""
    with suppress(InvalidVersion):
        return str(Version(prebuilt or (layout.version if layout else "")))
    return ""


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
    if not current_preview():
        write_atomically(answer, b"")
    return True


def _index_options(recipe: Recipe) -> list[str]:
    options = [f"--find-links={place}" for place in recipe[WheelOptions].find_links]
    return [*options, f"--index-url={recipe[WheelOptions].index_url}"] if recipe[WheelOptions].index_url else options
