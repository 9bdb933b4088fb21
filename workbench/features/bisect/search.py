"""The search, as a pure function of the histories and the verdicts so far.

It looks for where the old behaviour ends and the new begins, so finding a fix is the same search as finding a fault.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, takewhile
from operator import itemgetter
from typing import Literal, NamedTuple, Protocol

import msgspec

OLD, NEW, SKIP, UNSURE = "old", "new", "skip", "unsure"
# A commit that needs no build is taken if it leaves at least this share of the candidates on its smaller side.
_STORED_IS_NEAR = 1 / 6


class Rev(msgspec.Struct, frozen=True, cache_hash=True):
    """A commit, with a fork's commits replayed on it."""

    commit: str
    replays: tuple[str, ...] = ()
    repo: str = ""


class Point(msgspec.Struct, frozen=True, cache_hash=True):
    """What one step builds. No `xla` means the one that `jax` pins."""

    jax: Rev
    xla: Rev | None = None


class Change(msgspec.Struct, frozen=True):
    """A commit that comes in, or with `is_lost` one that goes, as a fork's own commits do when it is left."""

    source: str
    commit: str
    repo: str = ""
    is_lost: bool = False


class Node(NamedTuple):
    """`weight` is the number of commits that may be to blame for the step to here, those of a pin's move included."""

    rev: Rev
    change: Change | None
    weight: int = 1


class Histories(Protocol):
    def jax_line(self, old: Rev, new: Rev) -> Sequence[Node]: ...

    def xla_line(self, old: Rev, new: Rev) -> Sequence[Node]: ...

    def pin(self, jax: Rev) -> Rev | None: ...

    def is_built(self, point: Point) -> bool: ...


class Evidence(Protocol):
    def side(self, point: Point, *, thorough: bool = False) -> str | None:
        """None when it is untried. Being `thorough` can only turn OLD or NEW into UNSURE."""

    def ends(self) -> list[tuple[Point, str, str | None]]:
        """In the order to check them: each end, the side that it should be on, and the side that it is on."""


class Move(msgspec.Struct):
    """Try `point`, or answer with `candidates`, or stop at an end that is not what it was said to be."""

    kind: Literal["try", "answer", "bad end"]
    point: Point | None = None
    why: str = ""
    candidates: list[Change] = []
    # The two points that the change lies between, and their place on the line that is being searched, by weight.
    bounds: tuple[Point, Point] | None = None
    span: tuple[int, int, int] = (0, 1, 1)


class _Stop(NamedTuple):
    """A place on a line. Any of its points will do, and one that can't be judged gives way to the next."""

    points: tuple[Point, ...]
    node: Node


@dataclass
class Search:
    """`evidence` may be replaced between two moves, and the rest may not."""

    old: Point
    new: Point
    histories: Histories
    evidence: Evidence
    enters_pins: bool = True

    def next_move(self) -> Move:
        for end, expected, side in self.evidence.ends():
            if side != expected:
                kind: Literal["try", "bad end"] = "try" if side in (None, UNSURE) else "bad end"
                why = "end" if kind == "try" else side or ""
                return _move(kind, self._stops, 0, len(self._stops) - 1, (self.old, self.new), end, why)
        move = self._search()
        if move.kind == "answer" and move.bounds:
            for point in move.bounds:
                if self.evidence.side(point, thorough=True) == UNSURE:
                    return msgspec.structs.replace(move, kind="try", point=point, why="confirm")
        return move

    @cached_property
    def _stops(self) -> list[_Stop]:
        """The line between the ends: JAX's, or XLA's when both ends have the same JAX."""
        if self.old.jax == self.new.jax:
            return self._xla_stops(self.old, self.new)
        nodes = self.histories.jax_line(self.old.jax, self.new.jax)
        held = self.old.xla if self.old.xla == self.new.xla else None
        stops = [_Stop((Point(node.rev, held),), node) for node in nodes]
        # An end with an XLA of its own first moves to its pin.
        if self.old.xla != held:
            stops.insert(0, _Stop((self.old,), nodes[0]))
        if self.new.xla != held:
            stops.append(_Stop((self.new,), Node(self.new.jax, None)))
        return stops

    def _search(self) -> Move:
        if self.old.jax == self.new.jax:
            return self._narrow(self._stops)
        nodes = self.histories.jax_line(self.old.jax, self.new.jax)
        move = self._along_pins(self._stops, nodes, gives_up_on_pins=True)
        is_between_both = move.kind == "answer" and len({change.source for change in move.candidates}) > 1
        return self._along_pins(self._stops, nodes, gives_up_on_pins=False) if is_between_both else move

    def _along_pins(self, stops: list[_Stop], nodes: Sequence[Node], *, gives_up_on_pins: bool) -> Move:
        move = self._narrow(stops, gives_up_on_pins=gives_up_on_pins and self.enters_pins)
        if move.kind == "try" or not self.enters_pins or move.bounds is None:
            return move
        revs = [node.rev for node in nodes]
        return self._blame(move, nodes[revs.index(move.bounds[0].jax) : revs.index(move.bounds[1].jax) + 1])

    def _blame(self, found: Move, nodes: Sequence[Node]) -> Move:
        """Nothing more can be learnt along the pins, so JAX and XLA are now moved one at a time."""
        assert found.bounds is not None
        old, new = found.bounds
        old_xla, new_xla = self._xla_of(old), self._xla_of(new)
        if old_xla is None or new_xla is None:
            return found
        if old.jax != new.jax and not _is_same(old_xla, new_xla):
            for cross in (self._point(old.jax, new_xla), self._point(new.jax, old_xla)):
                side = self.evidence.side(cross)
                if side in (None, UNSURE):
                    return msgspec.structs.replace(found, kind="try", point=cross, why="cross-check")
                if side != SKIP:
                    old, new = (cross, new) if side == OLD else (old, cross)
                    break
            else:
                return self._blame_without_crosses(old, new, nodes)
        if old.jax == new.jax:
            return self._narrow(self._xla_stops(old, new))
        xla = self._xla_of(old)
        inner = [_Stop((self._point(node.rev, xla),), node) for node in nodes[1:-1]]
        return self._narrow([_Stop((old,), nodes[0]), *inner, _Stop((new,), nodes[-1])], by_weight=False)

    def _blame_without_crosses(self, old: Point, new: Point, nodes: Sequence[Node]) -> Move:
        """An interface changed inside the pin's move, so each XLA commit is built with whichever JAX it takes."""
        move = self._narrow(self._xla_stops(old, new))
        assert move.bounds is not None
        if move.kind == "answer" and move.bounds[0].jax == move.bounds[1].jax:
            return move
        move.candidates += filter(None, (node.change for node in nodes[1:]))
        return self._blame(move, nodes) if move.kind == "answer" and move.bounds != (old, new) else move

    def _xla_of(self, point: Point) -> Rev | None:
        return point.xla or self.histories.pin(point.jax)

    def _point(self, jax: Rev, xla: Rev | None) -> Point:
        return Point(jax, None if _is_same(xla, self.histories.pin(jax)) else xla)

    def _xla_stops(self, old: Point, new: Point) -> list[_Stop]:
        old_xla, new_xla = self._xla_of(old), self._xla_of(new)
        assert old_xla and new_xla
        nodes = self.histories.xla_line(old_xla, new_xla)
        builders = dict.fromkeys([old.jax, new.jax])
        inner = [_Stop(tuple(self._point(jax, node.rev) for jax in builders), node) for node in nodes[1:-1]]
        return [_Stop((old,), nodes[0]), *inner, _Stop((new,), nodes[-1])]

    def _look(self, stops: list[_Stop]) -> tuple[list[Point], Sequence[str | None]]:
        """Return the point that stands for each stop, and the sides of those points."""
        points = [stop.points[0] for stop in stops]
        prefers_newer = False
        for index in [index for index, stop in enumerate(stops) if len(stop.points) > 1]:
            choices = stops[index].points[::-1] if prefers_newer else stops[index].points
            sides = {point: self.evidence.side(point) for point in choices}
            judged = [point for point, side in sides.items() if side not in (None, SKIP)]
            untried = [point for point, side in sides.items() if side is None]
            points[index] = (judged or untried or choices)[0]
            # Once a commit has needed the newer JAX, so will those after it.
            if judged and points[index] != stops[index].points[0]:
                prefers_newer = True
        return points, list(map(self.evidence.side, points))

    def _narrow(self, stops: list[_Stop], *, by_weight: bool = True, gives_up_on_pins: bool = False) -> Move:
        """Choose the next stop to try, or answer. The first stop is known to be old, and the last to be new."""
        if not by_weight or not self.enters_pins:
            stops = [stop._replace(node=stop.node._replace(weight=1)) for stop in stops]
        points, sides = self._look(stops)
        if gives_up_on_pins and SKIP in sides:
            sides = _with_broken_pins_skipped(stops, sides)
        high = sides.index(NEW, 1) if NEW in sides[1:] else len(stops) - 1
        low = next((index for index in range(high - 1, 0, -1) if sides[index] == OLD), 0)
        bounds = (points[low], points[high])
        weights = [stop.node.weight for stop in stops[low + 1 : high + 1]]
        chosen = _choose(weights, sides[low + 1 : high], lambda index: self.histories.is_built(points[low + 1 + index]))
        if chosen is None:
            return _move("answer", stops, low, high, bounds)
        index = low + 1 + chosen
        return _move("try", stops, low, high, bounds, points[index], "repeat" if sides[index] else "search")


def _with_broken_pins_skipped(stops: list[_Stop], sides: Sequence[str | None]) -> tuple[str | None, ...]:
    """Where two commits with one pin fail to build and none builds, the rest are left for a search with another XLA."""
    moves = accumulate(stop.node.weight > 1 for stop in stops)
    pinned_alike = ([side for _, side in group] for _, group in groupby(zip(moves, sides, strict=True), itemgetter(0)))
    return tuple(
        SKIP if group.count(SKIP) > 1 and set(group) <= {SKIP, None} else side
        for group in pinned_alike
        for side in group
    )


def _is_same(one: Rev | None, other: Rev | None) -> bool:
    return one is not None and other is not None and (one.commit, one.replays) == (other.commit, other.replays)


def _move(
    kind: Literal["try", "answer", "bad end"],
    stops: list[_Stop],
    low: int,
    high: int,
    bounds: tuple[Point, Point],
    point: Point | None = None,
    why: str = "",
) -> Move:
    reached = [0, *accumulate(stop.node.weight for stop in stops[1:])]
    candidates = [stop.node.change for stop in stops[low + 1 : high + 1] if stop.node.change]
    return Move(kind, point, why, candidates, bounds, (reached[low], reached[high], reached[-1]))


def _choose(weights: list[int], sides: Sequence[str | None], is_built: Callable[[int], bool]) -> int | None:
    """Which of the stops between two bounds to try next. `weights` has one more entry, for the upper bound."""
    total = sum(weights)
    balance = [min(before, total - before) / total for before in accumulate(weights[:-1])]
    if unsure := [index for index, side in enumerate(sides) if side == UNSURE]:
        return max(unsure, key=balance.__getitem__)
    untried = [index for index, side in enumerate(sides) if side is None]
    skipped = [index for index, side in enumerate(sides) if side == SKIP]
    reach = max(2, skipped[-1] - skipped[0]) if skipped else 1

    def worth(index: int) -> float:
        """A commit that does not build is seldom alone, so those near one are likely a waste too."""
        if not skipped:
            return balance[index]
        distance = min(abs(index - other) for other in skipped)
        return balance[index] * (1 - math.exp(-distance / reach))

    ranked = sorted(untried, key=worth, reverse=True)
    if not ranked:
        return None
    least = 2 * _STORED_IS_NEAR * worth(ranked[0])
    near = takewhile(lambda index: worth(index) >= least, ranked)
    return next(filter(is_built, near), ranked[0])
