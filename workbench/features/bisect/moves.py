"""What the search asks for next."""

from enum import StrEnum
from typing import NamedTuple

import msgspec

from workbench.features.bisect.evidence import Side
from workbench.features.bisect.points import Bounds, Change, Point


class MoveKind(StrEnum):
    TRY = "try"
    ANSWER = "answer"
    # An end does not behave as the user said, so there is nothing to search for.
    WRONG_END = "wrong end"


class Purpose(StrEnum):
    """Why a point is tried."""

    END = "end"
    SEARCH = "search"
    # Its runs so far leave its side unsure.
    REPEAT = "repeat"
    # It pairs one bound's JAX with the other's XLA, to learn which of the two is to blame.
    CROSS_CHECK = "cross-check"
    # It is next to the answer.
    CONFIRM = "confirm"

    @property
    def label(self) -> str:
        """What people read. The value is what is stored."""
        return {Purpose.END: "first check", Purpose.CROSS_CHECK: "JAX or XLA?"}.get(self, self.value)


class Span(NamedTuple):
    """Where the bounds lie on the line that is being searched, counted in commits from its start."""

    start: int = 0
    end: int = 1
    total: int = 1

    @property
    def width(self) -> int:
        return self.end - self.start


class Move(msgspec.Struct, frozen=True):
    """Try `point`, or answer with `candidates`, or give up because `point` is a wrong end."""

    kind: MoveKind
    # How far the search has come: the commits that may still be to blame, and where they lie.
    candidates: list[Change]
    bounds: Bounds
    span: Span
    point: Point | None = None
    purpose: Purpose = Purpose.SEARCH
    # The side that a wrong end turned out to be on.
    side: Side | None = None

    def trying(self, point: Point, purpose: Purpose) -> "Move":
        """Return a move that has come as far as this one, and that tries `point`."""
        return msgspec.structs.replace(self, kind=MoveKind.TRY, point=point, purpose=purpose)

    def at_wrong_end(self, end: Point, side: Side) -> "Move":
        return msgspec.structs.replace(self, kind=MoveKind.WRONG_END, point=end, side=side)

    def also_suspecting(self, changes: list[Change]) -> "Move":
        return msgspec.structs.replace(self, candidates=[*self.candidates, *changes])
