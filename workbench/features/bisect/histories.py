"""The lines of commits that a search walks, read from git."""

from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.sources.history import pins_of
from workbench.adapters.sources.remotes import Clone, find_revision, locate
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.spec import parse_source
from workbench.adapters.upstream.wheel_inputs import paths_not_in_compiled_wheels
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import list_runs
from workbench.engine.records.record import Record
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.points import NO_JAX, Change, Node, Point, Rev

# More commits than this are no fork but another stretch of history, and are walked back as they are.
_LONGEST_FORK = 300
# How many XLA commits a move of the pin is taken to bring in, while there is no clone of XLA to count them in.
_USUAL_MOVE = 30
_RUNS_SEARCHED_FOR_BUILDS = 1000
# The recipe keys that must agree for an earlier run's wheels to be of use.
_BUILD_KEYS = (
    "plugin_package",
    "build",
    "backend",
    "gfx",
    "rocm",
    "python",
    "symbols",
    "clang",
    "cpu_features",
    "bazel_option",
    "container",
)
# Oldest first, each commit as a NUL, a line with its hash and its parents', and the files that it changes.
_LOG_OPTIONS = (
    "--first-parent",
    "-m",
    "--reverse",
    "--name-only",
    "--no-renames",
    "--no-show-signature",
    "--format=%x00%H %P",
)


class NamedRepository(NamedTuple):
    name: str
    repository: Repository


def repository_with_both(home: Home, old: Rev, new: Rev) -> NamedRepository:
    """Return the repository of either commit that has the other too, as a fork has upstream's."""
    for name in dict.fromkeys([new.repo, old.repo]):
        try:
            find_revision(home, name, old.commit)
            repository, _ = find_revision(home, name, new.commit)
            return NamedRepository(name, repository)
        except BadInput as error:
            missing = error
    raise BadInput(missing.message, "Both ends must be in one repository. Fetch one into a clone of the other.")


class GitHistories:
    """The search's `Histories`. Each line and each pin is read once."""

    def __init__(self, home: Home, recipe: Recipe) -> None:
        self._home = home
        self._recipe = recipe
        self._lines: dict[tuple[Rev, Rev], list[Node]] = {}
        # By JAX commit.
        self._pins: dict[str, Rev | None] = {NO_JAX.commit: None}
        # By commit, the oldest one of its line with the same compiled inputs.
        self._same_inputs: dict[str, str] = {}
        self._built: list[Point] = []
        # The compiled inputs of `_built`. None when either of the two above has changed.
        self._built_inputs: set[Point] | None = None

    def jax_line(self, old: Rev, new: Rev) -> Sequence[Node]:
        if (old, new) not in self._lines:
            holder = repository_with_both(self._home, old, new)
            nodes = self._read_line("jax", holder, old, new)
            if not self._recipe[BisectOptions].bisect_in:
                nodes = self._weigh_by_pins(nodes, holder.repository)
            self._lines[old, new] = nodes
        return self._lines[old, new]

    def xla_line(self, old: Rev, new: Rev) -> Sequence[Node]:
        if (old, new) not in self._lines:
            self._lines[old, new] = self._read_line("xla", repository_with_both(self._home, old, new), old, new)
        return self._lines[old, new]

    def _read_line(self, source: str, holder: NamedRepository, old: Rev, new: Rev) -> list[Node]:
        """Return the way from `old` to `new`, along the first parents of `new`.

        An old end off that line, such as a release branch, has commits of its own. They are replayed on each commit of
        the line, which may need them to work, and then lost one by one.
        """
        name, repository = holder
        ahead = self._read_commits(source, repository, new.commit, without=old.commit)
        own = self._read_commits(source, repository, old.commit, without=new.commit)
        base = repository.find_commit(f"{ahead[0]}^") if ahead else new.commit
        if base is None:
            message = f"{old.commit[:10]} and {new.commit[:10]} share no history."
            raise BadInput(message, "Check the ends, or unshallow the clone.")
        if base != old.commit:
            # A release tag that was merged back is an ancestor of the new end, and still off its line.
            own = self._read_commits(source, repository, old.commit, without=base)
        if ahead and len(own) <= _LONGEST_FORK:
            nodes = _replay_then_lose(source, name, ahead, own)
        else:
            nodes = _walk_back_then_ahead(source, name, base, ahead, own)
        nodes.insert(0, Node(old, None))
        nodes[-1] = nodes[-1]._replace(rev=new)
        return nodes

    def _read_commits(self, source: str, repository: Repository, top: str, *, without: str) -> list[str]:
        """Return the first parents of `top` that `without` lacks, oldest first. Note those that compile nothing new."""
        not_compiled = paths_not_in_compiled_wheels(source)
        log = repository.text("log", *_LOG_OPTIONS, top, f"^{without}", "--")
        commits = []
        for entry in log.split("\0")[1:]:
            heading, *paths = [line for line in entry.splitlines() if line]
            commit, *parents = heading.split()
            commits.append(commit)
            if parents and all(not_compiled.match(path) for path in paths):
                self._same_inputs[commit] = self._same_inputs.get(parents[0], parents[0])
        self._built_inputs = None
        return commits

    def _weigh_by_pins(self, nodes: list[Node], jax: Repository) -> list[Node]:
        """Return JAX's line, with each commit that moves the pin weighing as much more as it brings in of XLA."""
        self._read_pins(jax, [node.rev.commit for node in nodes])
        depths = self._xla_depths(self._pins[nodes[-1].rev.commit])
        weighed = [nodes[0]]
        for before, node in pairwise(nodes):
            brought_in = _distance(self._pins[before.rev.commit], self._pins[node.rev.commit], depths)
            weighed.append(node._replace(weight=1 + brought_in))
        return weighed

    def _xla_depths(self, newest: Rev | None) -> dict[str, int]:
        """Return how far each XLA commit lies behind `newest`. XLA is not cloned just for this."""
        if newest is None:
            return {}
        xla = locate(self._home, newest.repo)
        if isinstance(xla, Clone) and not xla.is_here:
            return {}
        listing = xla.ask("rev-list", "--first-parent", newest.commit) or ""
        return {commit: depth for depth, commit in enumerate(listing.split())}

    def _read_pins(self, jax: Repository, commits: list[str]) -> None:
        users_xla = parse_source(self._recipe.xla).repo or self._home.settings.xla_repo
        unread = list(set(commits) - set(self._pins))
        for commit, pin in pins_of(jax, unread).items():
            self._pins[commit] = Rev(pin.commit, repo=users_xla or pin.repo) if pin else None

    def pin(self, jax: Rev) -> Rev | None:
        if jax.commit not in self._pins:
            repository, _ = find_revision(self._home, jax.repo, jax.commit)
            self._read_pins(repository, [jax.commit])
        return self._pins[jax.commit]

    def note_stored_builds(self, own: list[Point]) -> None:
        """Take the bisection's `own` points as built, and those of earlier runs with the same build options.

        This is a guess that only steers the search. The store's keys decide what is built.
        """
        self._built = list(own)
        self._built_inputs = None
        for record in islice(list_runs(self._home), _RUNS_SEARCHED_FOR_BUILDS):
            point = _point_of(record)
            if point and self._has_usable_wheels(record):
                self._built.append(point)

    def _has_usable_wheels(self, record: Record) -> bool:
        return (
            record.has_passed(StageName.BUILD)
            and all(record.recipe.value(key) == self._recipe.value(key) for key in _BUILD_KEYS)
            and all(Path(wheel.file).exists() for wheel in record.wheels)
        )

    def is_built(self, point: Point) -> bool:
        if self._built_inputs is None:
            self._built_inputs = {self._compiled_inputs(built) for built in self._built}
        return self._compiled_inputs(point) in self._built_inputs

    def _compiled_inputs(self, point: Point) -> Point:
        """Return a value that is equal for points whose compiled wheels are the same."""

        def oldest_alike(rev: Rev) -> Rev:
            return Rev(self._same_inputs.get(rev.commit, rev.commit), rev.replays)

        return Point(oldest_alike(point.jax), oldest_alike(point.xla) if point.xla else None)


def _replay_then_lose(source: str, repo: str, ahead: list[str], own: list[str]) -> list[Node]:
    """Return the way through `ahead` with `own` replayed on each commit, and then without `own`, newest first."""
    nodes = [Node(Rev(commit, tuple(own), repo), Change(source, commit, repo)) for commit in ahead]
    for index in reversed(range(len(own))):
        without_it = Rev(ahead[-1], tuple(own[:index]), repo)
        nodes.append(Node(without_it, Change(source, own[index], repo, is_lost=True)))
    return nodes


def _walk_back_then_ahead(source: str, repo: str, base: str, ahead: list[str], own: list[str]) -> list[Node]:
    """Return the way back through `own` to `base`, and from there through `ahead`."""
    nodes = []
    for parent, commit in reversed(list(pairwise([base, *own]))):
        nodes.append(Node(Rev(parent, repo=repo), Change(source, commit, repo, is_lost=True)))
    for commit in ahead:
        nodes.append(Node(Rev(commit, repo=repo), Change(source, commit, repo)))
    return nodes


def _distance(old_pin: Rev | None, new_pin: Rev | None, depths: dict[str, int]) -> int:
    """Return how many XLA commits lie between two pins, or a guess where `depths` lacks one."""
    old = old_pin.commit if old_pin else ""
    new = new_pin.commit if new_pin else ""
    if old == new:
        return 0
    if old in depths and new in depths:
        return abs(depths[old] - depths[new])
    return _USUAL_MOVE


def _point_of(record: Record) -> Point | None:
    """Return the commits that a run built, or None if it had no JAX or had uncommitted edits."""
    jax = record.sources.get("jax")
    xla = record.sources.get("xla")
    if jax is None or jax.edited or (xla and xla.edited):
        return None
    if xla is None or xla.pinned:
        return Point(Rev(jax.commit))
    return Point(Rev(jax.commit), Rev(xla.commit))
