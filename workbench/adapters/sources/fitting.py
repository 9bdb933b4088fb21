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
    """`name` is the branch or tag at `commit`, if that is how it was found. `distance` is XLA's, from its pin."""

    commit: str
    name: str
    distance: Distance | None

    def label(self) -> str:
        return f"{self.name} ({self.commit[:10]})" if self.name else self.commit[:10]


def branch_of(holder: Repository, xla: Source) -> str:
    """Return the name of the branch that XLA was given as, or that its working tree is on."""
    full_name = holder.ask("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", xla.ref or "HEAD")
    full_name = full_name or holder.ask("rev-parse", "--verify", "--symbolic-full-name", f"origin/{xla.ref}") or ""
    if full_name.startswith("refs/remotes/"):
        return full_name.split("/", 3)[-1]
    return full_name.removeprefix("refs/heads/") if full_name.startswith("refs/heads/") else ""


def same_branch(jax: Repository, holder: Repository, xla: Source) -> Fit | None:
    """Return JAX's branch with the name of XLA's."""
    name = branch_of(holder, xla)
    commit = name and (jax.find_commit(f"refs/heads/{name}") or jax.find_commit(f"refs/remotes/origin/{name}"))
    if not commit:
        return None
    pin = pins_of(jax, [commit])[commit]
    distance = measure_distance(holder, xla.commit, pin.commit) if pin else None
    # Every repository has a main, so that name says nothing of a clone that was not pulled for months.
    if name in TRUNKS and (distance is None or distance.is_far):
        return None
    return Fit(commit, name, distance)


def nearest_pin(jax: Repository, holder: Repository, xla: Source) -> Fit | None:
    """Return the JAX commit whose pin is nearest, or None when XLA's repository has none of the pins."""
    names = _candidates(jax)
    pins = {commit: pin.commit for commit, pin in pins_of(jax, list(names)).items() if pin}
    distances = _distances(holder, xla.commit, set(filter(None, holder.object_ids(set(pins.values())))))
    fits = [Fit(commit, names[commit], distances[pin]) for commit, pin in pins.items() if pin in distances]
    return min(fits, key=lambda fit: sum(fit.distance or ()), default=None)


def _candidates(jax: Repository) -> dict[str, str]:
    """Return commits with their names, in the order that settles a tie: releases, then the main line, newest first."""
    releases = _tips(jax, *RELEASE_TAGS, *_RELEASE_BRANCHES)
    trunks = _tips(jax, *(f"refs/{place}/{name}" for place in ("heads", "remotes/*") for name in TRUNKS))
    if not trunks and (head := jax.find_commit("HEAD")):
        trunks = {head: ""}
    if not trunks:
        return releases
    # Of the commits with one pin, the last has had the most time to follow XLA. It is the parent of the next change.
    changes = jax.text(
        "log", "--first-parent", "--no-show-signature", "--format=%P", *trunks, "--", *files_behind_pin()
    )
    parents = [line.split()[0] for line in changes.splitlines() if line]
    return {commit: releases.get(commit) or trunks.get(commit, "") for commit in (*releases, *trunks, *parents)}


def _tips(repository: Repository, *patterns: str) -> dict[str, str]:
    # The starred field is the commit behind an annotated tag.
    fields = "--format=%(refname:short) %(objectname) %(*objectname)"
    listing = repository.text("for-each-ref", "--sort=-creatordate", fields, *patterns)
    tips: dict[str, str] = {}
    for name, *ids in map(str.split, listing.splitlines()):
        tips.setdefault(ids[-1], name)
    return tips


def _distances(repository: Repository, commit: str, pins: Collection[str]) -> dict[str, Distance]:
    """Return how far `commit` is from each pin. One walk serves them all, as JAX has had over a thousand."""
    graph = repository.parents([commit, *pins])
    children = Counter(parent for parents in graph.values() for parent in parents)
    # Each commit has a bit, and a commit's history is the bits of its ancestors. Only the tips' and pins' are kept.
    histories: dict[str, int] = {}
    for bit, (child, parents) in enumerate(graph.items()):
        histories[child] = 1 << bit
        for parent in parents:
            histories[child] |= histories[parent]
            children[parent] -= 1
            if not children[parent] and parent != commit and parent not in pins:
                del histories[parent]
    ours = histories[commit]
    return {
        pin: Distance((ours & ~histories[pin]).bit_count(), (histories[pin] & ~ours).bit_count())
        for pin in pins
        if pin in histories
    }
