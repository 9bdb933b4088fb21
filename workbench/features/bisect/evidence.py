"""What the search may ask about the runs so far. `Outcomes` answers for passes and failures, `Numbers` for a metric."""

from enum import StrEnum
from typing import NamedTuple, Protocol

from workbench.features.bisect.points import Point


class Verdict(StrEnum):
    """What one run showed, or what the user said of its commits."""

    GOOD = "good"
    BAD = "bad"
    SKIP = "skip"
    # There is none yet. Like any empty string, it is false.
    NONE = ""


class Side(StrEnum):
    """Where a point lies, given all of its runs. In a search for a fault OLD is good, and for a fix it is bad."""

    OLD = "old"
    NEW = "new"
    # It can't be judged, as when it does not build.
    SKIP = "skip"
    # It needs more runs.
    UNSURE = "unsure"
    UNTRIED = "untried"

    @property
    def needs_a_run(self) -> bool:
        return self in (Side.UNTRIED, Side.UNSURE)


class End(NamedTuple):
    """An end of the search, with the side that the user gave it and the side that its runs show."""

    point: Point
    expected: Side
    found: Side


class Evidence(Protocol):
    def side(self, point: Point, *, thorough: bool = False) -> Side:
        """Return the point's side. `thorough` demands the certainty of an answer, and may turn it into UNSURE."""

    def ends(self) -> list[End]:
        """Return both ends, in the order in which to check them."""
