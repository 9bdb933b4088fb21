"""The commits that a bisection builds, and those that it blames."""

from typing import NamedTuple

import msgspec

from workbench.adapters.sources.spec import PINNED

# The source of a change that is a published release.
RELEASE = "release"


class Rev(msgspec.Struct, frozen=True, cache_hash=True):
    """A commit, with a fork's commits replayed on it. A published release has a `version` in its place."""

    commit: str
    replays: tuple[str, ...] = ()
    repo: str = ""
    version: str = ""

    def has_same_code(self, other: "Rev | None") -> bool:
        """Return whether `other` is the same commit with the same replays, in whichever repository."""
        return other is not None and self.commit == other.commit and self.replays == other.replays

    def label(self) -> str:
        if self.replays:
            return f"{self.commit[:7]}+{len(self.replays)}"
        return self.commit[:7]


# The JAX of a search whose runs build XLA by itself.
NO_JAX = Rev("")


class Point(msgspec.Struct, frozen=True, cache_hash=True):
    """The JAX and the XLA that one trial builds. No `xla` means the one that `jax` pins."""

    jax: Rev
    xla: Rev | None = None

    def label(self) -> str:
        if self.jax.version:
            return f"{RELEASE} {self.jax.version}"
        xla = self.xla.label() if self.xla else PINNED
        return f"xla {xla}" if self.jax == NO_JAX else f"jax {self.jax.label()}  xla {xla}"


class Bounds(NamedTuple):
    """The newest point that is known to behave in the old way, and the oldest that behaves in the new."""

    old: Point
    new: Point


class Change(msgspec.Struct, frozen=True):
    """A commit that comes in, or with `is_lost` one that goes, as a fork's own commits do when it is left."""

    # "jax", "xla" or "release".
    source: str
    commit: str
    repo: str = ""
    is_lost: bool = False
    # For a release. Its `commit` is the one that its wheel names, if it has been read and names one.
    version: str = ""

    def label(self, digits: int, *, with_source: bool = False) -> str:
        name = self.version or self.commit[:digits]
        if with_source:
            name = f"{self.source} {name}"
        return f"losing {name}" if self.is_lost else name


class Node(NamedTuple):
    """A place in a history. `change` leads to it from the place before."""

    rev: Rev
    change: Change | None
    # How many commits come in here: this one, and those of XLA if it moves the pin.
    weight: int = 1
