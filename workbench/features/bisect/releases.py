"""A search among published releases, which builds nothing, and the commits that it leaves to search."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.version import Version

from workbench.adapters.sources.spec import parse_source
from workbench.adapters.upstream.releases import release_tag
from workbench.adapters.wheels.metadata import Wheel, open_wheel
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName, WheelKind
from workbench.engine.features import workload_of
from workbench.engine.recipe.model import ON_TOP_KEYS, Recipe
from workbench.engine.records.folder import RunFolder
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.points import RELEASE, Change, Node, Point, Rev
from workbench.features.wheels.published import as_release, published_releases, with_release

# AMD builds its plugin from this fork, at times with commits that upstream lacks.
_FORK = "ROCm/jax"
_GIT_HASH = re.compile(rb"^_git_hash\b.* = ['\"]([0-9a-f]{40})", re.MULTILINE)


def release_point(version: str) -> Point:
    return Point(Rev("", version=version))


def release_ends(recipe: Recipe, until: StageName) -> tuple[Point, Point]:
    """Return the good end and the bad one."""
    options = recipe[BisectOptions]
    if not options.good or not options.bad:
        raise BadInput("A bisection needs both ends.", "Give --good and --bad, as in --good 0.10.2 --bad 0.12.0.")
    if options.good_xla or options.bad_xla or any(recipe.value(key) for key in ON_TOP_KEYS):
        raise BadInput("A release is tried as it was published.", "Leave out --good-xla, --bad-xla and any patches.")
    if until in (StageName.SOURCES, StageName.BUILD) or workload_of(recipe).provider != "environment":
        raise BadInput("A search among releases only installs wheels, and this recipe needs none.", "Leave --in out.")
    good, bad = (release_point(_version_in(text)) for text in (options.good, options.bad))
    if good == bad:
        raise BadInput("The good end and the bad end are the same release.", "Check --good and --bad.")
    return good, bad


def _version_in(text: str) -> str:
    if (version := as_release(text)) is None:
        raise BadInput(f"'{text}' is not a release.", "Write it like 0.10.2.")
    return version


def is_older(one: Point, other: Point) -> bool:
    return Version(one.jax.version) < Version(other.jax.version)


def releases_between(recipe: Recipe, rocm_major: int | None, old: Point, new: Point) -> list[str]:
    """Return the published releases from one end to the other, with both."""
    published = published_releases(recipe, rocm_major)
    ends = [old.jax.version, new.jax.version]
    for version in ends:
        if Version(version).base_version not in published:
            newest = ", ".join(published[-8:])
            raise BadInput(f"Release {version} has no wheels for this backend.", f"The newest that do are {newest}.")
    between = [version for version in published if Version(ends[0]) < Version(version) < Version(ends[1])]
    return [ends[0], *between, ends[1]]


def recipe_of_release(recipe: Recipe, version: str) -> Recipe:
    """Return the recipe of a run of one release. JAX's own tests come from its tag, and nothing else is cloned."""
    published = with_release(recipe.only_for("run"), version)
    if workload_of(recipe).runs_command or recipe.is_offline:
        return published
    return published.replace(jax=str(parse_source(recipe.jax)._replace(ref=release_tag(version))))


class ReleaseHistory:
    """The search's `Histories`: one line of releases, each of which brings its own XLA."""

    def __init__(self, versions: Sequence[str]) -> None:
        self._versions = versions

    def jax_line(self, old: Rev, new: Rev) -> Sequence[Node]:
        return [Node(release_point(version).jax, Change(RELEASE, "", version=version)) for version in self._versions]

    def xla_line(self, old: Rev, new: Rev) -> Sequence[Node]:
        return []

    def pin(self, jax: Rev) -> Rev | None:
        return None

    def is_built(self, point: Point) -> bool:
        return False

    def note_stored_builds(self, own: list[Point]) -> None:
        """Nothing is built."""


def commit_of_release(home: Home, version: str, run: int | None) -> Change:
    """Return the release with the commit that the run's compiler was built from, as its wheel names it."""
    record = RunFolder(home, run or 0).read()
    hashes = {wheel.kind: _commit_in(wheel) for wheel in record.wheels} if record else {}
    upstream = hashes.get(WheelKind.JAXLIB) or hashes.get(WheelKind.JAX, "")
    commit = hashes.get(WheelKind.PLUGIN) or upstream
    return Change(RELEASE, commit, home.settings.jax_repo if commit == upstream else _FORK, version=version)


def _commit_in(wheel: Wheel) -> str:
    with suppress(WorkbenchError, OSError), open_wheel(Path(wheel.file)) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"\w+/version\.py", name) and (found := _GIT_HASH.search(archive.read(name))):
                return found[1].decode()
    return ""


def recipe_for_commits(recipe: Recipe, good: Change, bad: Change) -> Recipe:
    """Return the recipe of the search that goes on among the commits between two releases."""
    ends = {
        name: f"{end.repo}@{end.commit or release_tag(end.version)}" for name, end in (("good", good), ("bad", bad))
    }
    return recipe.without("bisect_in", "build", "prebuilt_version").replace(**ends)
