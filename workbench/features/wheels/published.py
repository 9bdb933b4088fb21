"""The releases that an index has, and the recipe that installs one."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

from packaging.version import InvalidVersion, Version

from workbench.adapters.upstream.layouts import rocm_package
from workbench.adapters.upstream.releases import RELEASES
from workbench.base.errors import NotReady
from workbench.base.process import output_of
from workbench.base.vocabulary import PLUGIN_KINDS
from workbench.engine.recipe.model import ON_TOP_KEYS, SOURCE_KEYS, Recipe
from workbench.features.wheels.options import WheelOptions

_USUAL_ROCM = 7


def published_releases(recipe: Recipe, rocm_major: int | None = None) -> list[str]:
    """Return the releases that have every wheel that the recipe's backend loads, oldest first."""
    packages = ["jaxlib"]
    if recipe.loads_rocm_plugin:
        packages += [f"{rocm_package(None, rocm_major or _USUAL_ROCM)}-{kind}" for kind in PLUGIN_KINDS]
    with ThreadPoolExecutor() as pool:
        listings = list(pool.map(lambda package: _versions_of(package, recipe[WheelOptions]), packages))
    return sorted(set.intersection(*listings), key=Version)


def _versions_of(package: str, options: WheelOptions) -> set[str]:
    argv = [sys.executable, "-P", "-m", "pip", "index", "versions", package, "--only-binary=:all:"]
    argv += ["--disable-pip-version-check", *(f"--find-links={place}" for place in options.find_links)]
    if options.index_url:
        argv.append(f"--index-url={options.index_url}")
    versions = set()
    # No one Python has wheels of both the oldest releases and those that are yet to come.
    for python in RELEASES[-1].pythons:
        if found := re.search(r"Available versions: (.*)", output_of([*argv, f"--python-version={python}"]) or ""):
            versions |= {Version(word).base_version for word in found[1].split(", ")}
    if not versions:
        raise NotReady(f"The index lists no release of {package}.", "Check the network, or give --index-url.")
    return versions


def as_release(text: str) -> str | None:
    """Return the version in words such as 0.10.2, v0.10.2 or jax-v0.10.2, or None."""
    try:
        version = Version(re.sub(r"(?i)^(rocm-)?jax-", "", text.strip()))
    except InvalidVersion:
        return None
    return str(version) if len(version.release) > 2 else None


def with_release(recipe: Recipe, version: str) -> Recipe:
    """Return the recipe with the published wheels of a release in place of its own."""
    recipe = recipe.without(*SOURCE_KEYS, *ON_TOP_KEYS, "wheel", "installed", "plugin_package", "build_command")
    return recipe.replace(build=["none"], prebuilt_version=version)
