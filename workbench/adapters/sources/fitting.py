"""The JAX that goes with an XLA: the branch of the same name, else the commit whose pin is nearest."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from workbench.adapters.sources.history import Distance, measure_distance, pins_of
from workbench.adapters.sources.repository import TRUNKS, Repository
from workbench.adapters.sources.source import Source
from workbench.adapters.upstream.pins import files_behind_pin
from workbench.adapters.upstream.releases import RELEASE_TAGS

FITTING = "fitting"
_RELEASE_BRANCHES = ("refs/heads/rocm-jaxlib-v*", "refs/remotes/*/rocm-jaxlib-v*")


class Fit(NamedTuple):
    """A JAX commit that goes with an XLA."""

    commit: str
    # The branch or tag at the commit, if that is how it was found.
    name: str
    # How far the XLA is from this commit's pin.
    distance: Distance | None

    def label(self) -> str:
        if self.name:
            return f"{self.name} ({self.commit[:10]})"
        return self.commit[:10]


def branch_of(xla_repo: Repository, xla: Source) -> str:
    """Return the name of the branch that XLA was given as, or that its working tree is on. It is empty for none."""
    full_name = _full_ref_name(xla_repo, xla.ref or "HEAD") or _full_ref_name(xla_repo, f"origin/{xla.ref}")
    if full_name.startswith("refs/remotes/"):
        _remote, _, branch = full_name.removeprefix("refs/remotes/").partition("/")
        return branch
    if full_name.startswith("refs/heads/"):
        return full_name.removeprefix("refs/heads/")
    return ""


def _full_ref_name(repository: Repository, ref: str) -> str:
    return repository.ask("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref) or ""


def same_branch(jax_repo: Repository, xla_repo: Repository, xla: Source) -> Fit | None:
    """Return JAX's branch with the name of XLA's, if there is one."""
    name = branch_of(xla_repo, xla)
    if not name:
        return None
    commit = jax_repo.find_commit(f"refs/heads/{name}") or jax_repo.find_commit(f"refs/remotes/origin/{name}")
    if not commit:
        return None
    pin = pins_of(jax_repo, [commit])[commit]
    distance = measure_distance(xla_repo, xla.commit, pin.commit) if pin else None
    # Every repository has a main, so that name says nothing of a clone that was not pulled for months.
    if name in TRUNKS and (distance is None or distance.is_far):
        return None
    return Fit(commit, name, distance)


def nearest_pin(jax_repo: Repository, xla_repo: Repository, xla: Source) -> Fit | None:
    """Return the JAX commit whose pin is nearest, or None when XLA's repository has none of the pins."""
    names = _candidates(jax_repo)
    pin_of = {commit: pin.commit for commit, pin in pins_of(jax_repo, list(names)).items() if pin}
    pins_in_xla_repo = {pin for pin in xla_repo.object_ids(set(pin_of.values())) if pin}
    distance_to = _distances(xla_repo, xla.commit, pins_in_xla_repo)
    distances = {commit: distance_to[pin] for commit, pin in pin_of.items() if pin in distance_to}
    if not distances:
        return None
    nearest = min(distances, key=lambda commit: distances[commit].total)
    return Fit(nearest, names[nearest], distances[nearest])


def _candidates(jax_repo: Repository) -> dict[str, str]:
    """Return commits with their names, in the order that settles a tie: releases, then the main line, newest first."""
    candidates = _tips(jax_repo, *RELEASE_TAGS, *_RELEASE_BRANCHES)
    trunks = _trunk_tips(jax_repo)
    if not trunks:
        return candidates
    for commit, name in trunks.items():
        candidates.setdefault(commit, name)
    # Of the commits with one pin, the last has had the most time to follow XLA. It is the parent of the next change.
    options = ["--first-parent", "--no-show-signature", "--format=%P"]
    parents_of_pin_changes = jax_repo.text("log", *options, *trunks, "--", *files_behind_pin())
    for line in parents_of_pin_changes.splitlines():
        if line:
            first_parent = line.split()[0]
            candidates.setdefault(first_parent, "")
    return candidates


def _trunk_tips(repository: Repository) -> dict[str, str]:
    """Return the tips of main and master with their names, or else HEAD without a name."""
    patterns = [f"refs/{namespace}/{name}" for namespace in ("heads", "remotes/*") for name in TRUNKS]
    if tips := _tips(repository, *patterns):
        return tips
    head = repository.find_commit("HEAD")
    return {head: ""} if head else {}


def _tips(repository: Repository, *patterns: str) -> dict[str, str]:
    """Return the commits of the refs that match, newest first, each with the name of one of its refs."""
    # The starred field is the commit behind an annotated tag, and is empty for any other ref.
    fields = "--format=%(refname:short) %(objectname) %(*objectname)"
    listing = repository.text("for-each-ref", "--sort=-creatordate", fields, *patterns)
    tips: dict[str, str] = {}
    for line in listing.splitlines():
        name, *ids = line.split()
        tips.setdefault(ids[-1], name)
    return tips


def _distances(repository: Repository, commit: str, pins: Collection[str]) -> dict[str, Distance]:
    """Return how far `commit` is from each pin. One walk serves them all, as JAX has had over a thousand."""
    ancestors = _ancestor_sets(repository, {commit, *pins})
    distances = {}
    for pin in pins:
        if pin in ancestors:
            only_in_commit = ancestors[commit] & ~ancestors[pin]
            only_in_pin = ancestors[pin] & ~ancestors[commit]
            distances[pin] = Distance(ahead=only_in_commit.bit_count(), behind=only_in_pin.bit_count())
    return distances


def _ancestor_sets(repository: Repository, wanted: set[str]) -> dict[str, int]:
    """Return the history of each wanted commit as a bit set, in which every commit has one bit."""
    graph = repository.parents(wanted)
    children_left = Counter(parent for parents in graph.values() for parent in parents)
    ancestors: dict[str, int] = {}
    for bit, (commit, parents) in enumerate(graph.items()):
        ancestors[commit] = 1 << bit
        for parent in parents:
            ancestors[commit] |= ancestors[parent]
            children_left[parent] -= 1
            # Keeping the sets of all of XLA's commits would take hundreds of megabytes.
            if children_left[parent] == 0 and parent not in wanted:
                del ancestors[parent]
    return ancestors
