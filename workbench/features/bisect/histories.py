"""The lines of commits that a search walks, read from git."""

from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path

from workbench.adapters.sources.history import pins_of
from workbench.adapters.sources.remotes import Clone, find_revision, locate
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.spec import PINNED, SourceSpec, parse_source
from workbench.adapters.upstream.wheel_inputs import paths_not_in_compiled_wheels
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import list_runs
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.search import Change, Node, Point, Rev

# More commits than this are no fork but another stretch of history, and are walked back as they are.
_LONGEST_FORK = 300
# Of a pin's move, while there is no clone of XLA to count in.
_USUAL_MOVE = 30
_BUILD_KEYS = (
    "plugin_package", "build", "backend", "gfx", "rocm", "python", "symbols", "clang", "cpu_features", "bazel_option",
    "container",
)  # fmt: skip


def recipe_at(recipe: Recipe, point: Point) -> Recipe:
    xla = SourceSpec(point.xla.repo, point.xla.commit) if point.xla else parse_source(recipe.xla)._replace(ref=PINNED)
    replays = [
        f"{side}:{commit}" for side, rev in (("jax", point.jax), ("xla", point.xla)) if rev for commit in rev.replays
    ]
    jax = SourceSpec(point.jax.repo, point.jax.commit)
    return recipe.only_for("run").replace(jax=str(jax), xla=str(xla), replay=[*replays, *recipe.replay])


def holder_of(home: Home, old: Rev, new: Rev) -> tuple[str, Repository]:
    """A repository that has both commits. A fork's has upstream's too."""
    for name in dict.fromkeys([new.repo, old.repo]):
        try:
            return name, [find_revision(home, name, rev.commit)[0] for rev in (old, new)][-1]
        except BadInput as error:
            missing = error
    raise BadInput(missing.message, "Both ends must be in one repository. Fetch one into a clone of the other.")


class GitHistories:
    def __init__(self, home: Home, recipe: Recipe) -> None:
        self.home = home
        self.recipe = recipe
        self._lines: dict[tuple[Rev, Rev], list[Node]] = {}
        self._pins: dict[str, Rev | None] = {}
        # By commit, the oldest one of its line with the same compiled inputs.
        self._same_inputs: dict[str, str] = {}
        self._built: list[Point] = []
        self._built_inputs: set[object] | None = None

    def jax_line(self, old: Rev, new: Rev) -> Sequence[Node]:
        if (old, new) not in self._lines:
            name, repository = holder_of(self.home, old, new)
            self._lines[old, new] = self._weighed(self._line("jax", name, repository, old, new), repository)
        return self._lines[old, new]

    def xla_line(self, old: Rev, new: Rev) -> Sequence[Node]:
        if (old, new) not in self._lines:
            self._lines[old, new] = self._line("xla", *holder_of(self.home, old, new), old, new)
        return self._lines[old, new]

    def _line(self, source: str, name: str, repository: Repository, old: Rev, new: Rev) -> list[Node]:
        """Along the new end's first parents. An old end off that line has its own commits replayed, then lost."""
        ahead, own = (self._commits(source, repository, top, known) for top, known in ((new, old), (old, new)))
        base = repository.find_commit(f"{ahead[0]}^") if ahead else new.commit
        if base is None:
            raise BadInput(
                f"{old.commit[:10]} and {new.commit[:10]} share no history.", "Check the ends, or unshallow the clone."
            )
        # A release tag that was merged back is an ancestor of the new end, and still off its line.
        own = own if base == old.commit else self._commits(source, repository, old, Rev(base))
        replays = tuple(own) if ahead and len(own) <= _LONGEST_FORK else ()
        gained = [Node(Rev(commit, replays, name), Change(source, commit, name)) for commit in ahead]
        lost = [
            Node(
                Rev(new.commit, replays[:index], name) if replays else Rev(own[index - 1] if index else base, (), name),
                Change(source, own[index], name, is_lost=True),
            )
            for index in reversed(range(len(own)))
        ]
        nodes = [Node(old, None), *(gained + lost if replays else lost + gained)]
        return [*nodes[:-1], nodes[-1]._replace(rev=new)]

    def _commits(self, source: str, repository: Repository, top: Rev, known: Rev) -> list[str]:
        """Oldest first. It also notes which of them change nothing that is compiled."""
        options = [
            "--first-parent",
            "-m",
            "--reverse",
            "--name-only",
            "--no-renames",
            "--no-show-signature",
            "--format=%x00%H %P",
        ]
        safe, commits = paths_not_in_compiled_wheels(source), []
        for entry in repository.text("log", *options, top.commit, f"^{known.commit}", "--").split("\0")[1:]:
            heading, *paths = filter(None, entry.splitlines())
            commit, *parents = heading.split()
            commits.append(commit)
            if parents and all(map(safe.match, paths)):
                self._same_inputs[commit] = self._same_inputs.get(parents[0], parents[0])
        self._built_inputs = None
        return commits

    def _weighed(self, nodes: list[Node], repository: Repository) -> list[Node]:
        if self.recipe[BisectOptions].bisect_in:
            return nodes
        pins = self._read_pins(repository, [node.rev.commit for node in nodes])
        places: dict[str, int] = {}
        if last := pins[nodes[-1].rev.commit]:
            xla = locate(self.home, last.repo)
            listing = (
                xla.ask("rev-list", "--first-parent", last.commit) if not isinstance(xla, Clone) or xla.is_here else ""
            )
            places = {commit: place for place, commit in enumerate((listing or "").split())}

        def moved(before: Node, node: Node) -> int:
            old, new = (pin.commit if (pin := pins[each.rev.commit]) else "" for each in (before, node))
            return (
                0 if old == new else abs(places[old] - places[new]) if old in places and new in places else _USUAL_MOVE
            )

        return [
            nodes[0],
            *(node._replace(weight=1 + moved(before, node)) for before, node in pairwise(nodes)),
        ]

    def _read_pins(self, repository: Repository, commits: list[str]) -> dict[str, Rev | None]:
        named = parse_source(self.recipe.xla).repo or self.home.settings.xla_repo
        for commit, pin in pins_of(repository, list(set(commits) - set(self._pins))).items():
            self._pins[commit] = Rev(pin.commit, (), named or pin.repo) if pin else None
        return self._pins

    def pin(self, jax: Rev) -> Rev | None:
        if jax.commit not in self._pins:
            self._read_pins(find_revision(self.home, jax.repo, jax.commit)[0], [jax.commit])
        return self._pins[jax.commit]

    def note_stored_builds(self, own: list[Point]) -> None:
        """A guess from earlier runs that only steers the search. The store's keys decide what is built."""
        self._built, self._built_inputs = list(own), None
        for record in islice(list_runs(self.home), 1000):
            jax, xla = record.sources.get("jax"), record.sources.get("xla")
            is_alike = all(record.recipe.value(key) == self.recipe.value(key) for key in _BUILD_KEYS)
            is_kept = record.has_passed(StageName.BUILD) and all(Path(wheel.file).exists() for wheel in record.wheels)
            if jax and is_alike and is_kept and not jax.edited and not (xla and xla.edited):
                self._built.append(Point(Rev(jax.commit), Rev(xla.commit) if xla and not xla.pinned else None))

    def is_built(self, point: Point) -> bool:
        if self._built_inputs is None:
            self._built_inputs = set(map(self._inputs, self._built))
        return self._inputs(point) in self._built_inputs

    def _inputs(self, point: Point) -> object:
        return tuple(
            rev and (self._same_inputs.get(rev.commit, rev.commit), rev.replays) for rev in (point.jax, point.xla)
        )
