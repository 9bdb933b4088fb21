"""Repositories, release names, and which ROCm and Python go with which JAX."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from packaging.version import Version

from workbench.adapters.upstream.gfx import SUPPORTED_BY_EVERY_XLA

JAX_REPOSITORIES = ("jax-ml/jax", "ROCm/jax", "ROCm/rocm-jax")
XLA_REPOSITORIES = ("openxla/xla", "ROCm/xla")
PLUGIN_REPOSITORY = "ROCm/rocm-jax"
RELEASE_TAGS = ("refs/tags/jax-v*", "refs/tags/rocm-jax-v*")


class Release(NamedTuple):
    """What goes with the releases from `jax` up to the next row, or to the end of the series for the last row.

    The ROCm versions are those that upstream builds against, not limits.
    """

    jax: str
    # The oldest and the newest.
    pythons: tuple[str, str]
    rocm_majors: tuple[int, ...]
    rocm: str


RELEASES = (
    Release("0.4.35", ("3.10", "3.13"), (6,), "6.x"),
    Release("0.6.0", ("3.10", "3.13"), (6, 7), "6.4.1, 7.0.0"),
    Release("0.7.0", ("3.11", "3.14"), (7,), "7.0.2, 7.1.0"),
    Release("0.8.0", ("3.11", "3.14"), (7,), "7.1.0, 7.2.0"),
    Release("0.9.0", ("3.11", "3.14"), (7,), "7.1.1, 7.2.0, TheRock 7.x"),
    Release("0.10.0", ("3.11", "3.14"), (7, 10), "TheRock 7.x, 10.x"),
    Release("0.11.0", ("3.12", "3.14"), (7, 10), "TheRock 7.x, 10.x"),
    Release("0.12.0", ("3.12", "3.15"), (7, 10), "TheRock 7.14, 10.1"),
)


def is_newer_than_known(jax_version: str) -> bool:
    """Return whether the version is of a later minor series than the last row of `RELEASES`."""
    return Version(jax_version).release[:2] > Version(RELEASES[-1].jax).release[:2]


def release_facts(jax_version: str) -> Release | None:
    """Return what is known of a published release. A newer one has no row: its commit or its wheels are asked."""
    if not jax_version or is_newer_than_known(jax_version):
        return None
    for release in reversed(RELEASES):
        if Version(release.jax) <= Version(jax_version):
            return release
    return None


def pythons_of(release: Release) -> list[str]:
    """Return every Python version that the release supports, oldest first."""
    oldest, newest = release.pythons
    return [f"3.{minor}" for minor in range(Version(oldest).minor, Version(newest).minor + 1)]


def release_tag(version: str) -> str:
    return f"jax-v{Version(version).base_version}"


def newest_release(tags: Iterable[str]) -> str | None:
    """Return the highest version among the release tags in `tags`, or None."""
    versions = []
    for tag in tags:
        if found := re.fullmatch(r"(?:rocm-)?jax-v(\d+(?:\.\d+)+)", tag):
            versions.append(found[1])
    return max(versions, key=Version, default=None)


def plugin_branches(jax_version: str) -> list[str]:
    """Return the names that rocm-jax gives the branch for a JAX release."""
    return [f"rocm-jaxlib-v{jax_version}", f"release-{jax_version}"]


def targets_of_release(jax_version: str) -> list[str]:
    """Return the targets that ROCm's XLA accepted at that release, for when XLA's source is not at hand."""
    targets = SUPPORTED_BY_EVERY_XLA.split()
    if Version(jax_version) >= Version("0.10.2"):
        targets.append("gfx1250")
    else:
        targets += ["gfx900", "gfx906"]
    return sorted(targets)
