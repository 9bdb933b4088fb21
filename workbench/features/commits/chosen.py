"""Which commits of JAX and XLA a recipe chooses, as far as that is known without the network."""

from typing import NamedTuple

from workbench.adapters.sources import history, remotes
from workbench.adapters.sources.history import Commit
from workbench.adapters.sources.spec import PINNED, SourceSpec
from workbench.adapters.upstream.pins import Pin
from workbench.base.settings import Home

# Two choices that are listed like commits. Unlike a real commit, they have no date.
WORKING_TREE = Commit("working tree", "", "", "as it stands, with its edits")
PINNED_ROW = Commit(PINNED, "", "", "the commit that JAX names")


class ChosenCommits(NamedTuple):
    """`jax` and `xla` are each a hash, the name of one of the two rows above, or empty while unknown."""

    jax: str = ""
    xla: str = ""
    # What the chosen JAX pins, and how far the chosen XLA is from that, in words.
    pin: Pin | None = None
    distance: str = ""


def is_real_commit(commit: Commit) -> bool:
    return bool(commit.date)


def find_chosen_commits(home: Home, jax: SourceSpec, xla: SourceSpec) -> ChosenCommits:
    jax_clone = remotes.locate(home, jax.repo)
    jax_head = jax_clone.find_commit(jax.ref or "HEAD") or ""
    pin = history.pins_of(jax_clone, [jax_head])[jax_head] if jax_head else None
    chosen_jax = jax_head if jax.ref else WORKING_TREE.commit
    xla_repo = xla.repo or (pin.repo if pin else "")
    if xla.ref == PINNED or not xla_repo:
        return ChosenCommits(chosen_jax, PINNED, pin)
    xla_clone = remotes.locate(home, xla_repo)
    xla_head = xla_clone.find_commit(xla.ref or "HEAD") or ""
    distance = history.distance_from_pin(xla_clone, xla_head, pin.commit) if pin and xla_head else ""
    return ChosenCommits(chosen_jax, xla_head if xla.ref else WORKING_TREE.commit, pin, distance)
