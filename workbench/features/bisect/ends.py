"""The two ends of a bisection, from what the user typed."""

from typing import NamedTuple

from workbench.adapters.sources.history import pins_of
from workbench.adapters.sources.remotes import ProgressCallback, find_revision
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.spec import PINNED, parse_source, within
from workbench.adapters.sources.vault import Vault
from workbench.adapters.upstream.releases import XLA_REPOSITORIES
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.storage import write_atomically
from workbench.engine.planning.planner import source_needs_of
from workbench.engine.recipe.model import Recipe
from workbench.features.bisect.histories import repository_with_both
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.points import NO_JAX, Point, Rev


class Ends(NamedTuple):
    good: Point
    bad: Point
    # The uncommitted edits of a repository that is held still, saved as patches since the user will go on editing it.
    patches: list[str]


def resolve_ends(home: Home, recipe: Recipe, progress: ProgressCallback) -> Ends:
    options = recipe[BisectOptions]
    if not options.good or not options.bad:
        raise BadInput("A bisection needs both ends.", "Give --good and --bad.")
    if options.bisect_in and (options.good_xla or options.bad_xla):
        raise BadInput("--good-xla and --bad-xla are for a search in both repositories.", "Leave --in out.")
    resolver = _Resolver(home, recipe, progress)
    needs_no_jax = _needs_no_jax(recipe)
    if options.bisect_in == "xla" or needs_no_jax:
        good_jax = bad_jax = NO_JAX if needs_no_jax else resolver.jax(recipe.jax or "HEAD", is_held=True)
        good_xla = resolver.xla(options.good, good_jax)
        bad_xla = resolver.xla(options.bad, bad_jax)
    else:
        good_jax = resolver.jax(within(recipe.jax, options.good))
        bad_jax = resolver.jax(within(recipe.jax, options.bad))
        if options.bisect_in == "jax":
            good_xla = bad_xla = resolver.xla(recipe.xla, bad_jax, is_held=True)
        else:
            good_xla = resolver.xla(options.good_xla, good_jax)
            bad_xla = resolver.xla(options.bad_xla, bad_jax)
    ends = Ends(Point(good_jax, good_xla), Point(bad_jax, bad_xla), resolver.patches)
    if ends.good == ends.bad:
        raise BadInput("The good end and the bad end are the same commit.", "Check --good and --bad.")
    return ends


def _needs_no_jax(recipe: Recipe) -> bool:
    """Return whether the runs build XLA by itself, and the ends are commits of XLA's and not pins."""
    options = recipe[BisectOptions]
    if not source_needs_of(recipe).xla_alone or PINNED in (
        parse_source(options.good).ref,
        parse_source(options.bad).ref,
    ):
        return False
    if options.bisect_in or options.good_xla or options.bad_xla:
        return options.bisect_in == "xla"
    return not recipe.jax or parse_source(recipe.xla).ref != PINNED


def is_ancestor(home: Home, one: Point, other: Point) -> bool:
    """Return whether `one` comes before `other` in JAX's history, or in XLA's where their JAX is the same."""
    first, second = (one.xla, other.xla) if one.jax == other.jax else (one.jax, other.jax)
    if first is None or second is None:
        return False
    repository = repository_with_both(home, first, second).repository
    return repository.ask("merge-base", "--is-ancestor", first.commit, second.commit) is not None


class _Resolver:
    """Turns typed sources into commits. Only one that `is_held` still for the whole search may have edits."""

    def __init__(self, home: Home, recipe: Recipe, progress: ProgressCallback) -> None:
        self._home = home
        self._recipe = recipe
        self._progress = progress
        self.patches: list[str] = []

    def jax(self, text: str, *, is_held: bool = False) -> Rev:
        return self._resolve("jax", text, self._home.settings.jax_repo, is_held=is_held)

    def xla(self, text: str, jax: Rev, *, is_held: bool = False) -> Rev | None:
        """Return the XLA that `text` names, or None for the one that `jax` pins."""
        if not text or parse_source(text).ref == PINNED:
            return None
        pin = None
        if jax != NO_JAX:
            repository, _ = find_revision(self._home, jax.repo, jax.commit)
            pin = pins_of(repository, [jax.commit])[jax.commit]
        pinned_repo = pin.repo if pin else XLA_REPOSITORIES[0]
        usual_repo = self._home.settings.xla_repo or pinned_repo
        return self._resolve("xla", within(self._recipe.xla, text), usual_repo, is_held=is_held)

    def _resolve(self, source: str, text: str, usual_repo: str, *, is_held: bool) -> Rev:
        spec = parse_source(text)
        repo = spec.repo or usual_repo
        repository, commit = find_revision(self._home, repo, spec.ref or "HEAD", self._progress)
        rev = Rev(commit, repo=repo)
        if spec.ref is not None or not repository.work_tree:
            return rev
        vault = Vault(self._home)
        tree = vault.snapshot(repository)
        edits = vault.edits(Source(repo, commit, tree, objects=repository.objects))
        if not edits:
            return rev
        if not is_held:
            message = f"{repo} has uncommitted edits, and an end must be a commit."
            raise BadInput(message, f"Commit them, or give {repo}@HEAD.")
        patch = self._home.repos / "held" / f"{tree}.patch"
        write_atomically(patch, edits)
        self.patches.append(f"{source}:{patch}")
        return rev
