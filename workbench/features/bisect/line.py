"""Halving one line of commits.

As `git bisect` does, it tries the stop that splits the remaining commits most evenly. Unlike git, it counts the XLA
commits behind each move of the pin, keeps away from commits that do not build, and prefers a stop that is built.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from workbench.features.bisect.evidence import Evidence, Side
from workbench.features.bisect.moves import Move, MoveKind, Purpose, Span
from workbench.features.bisect.points import Bounds, Node, Point

# A stop that needs no build is taken if it is worth at least this share of the best stop.
_WORTH_OF_A_BUILT_STOP = 1 / 3


class Stop(NamedTuple):
    """A place on a line. Any of its points will do, and one that can't be judged gives way to the next."""

    points: tuple[Point, ...]
    node: Node


def narrow(
    stops: Sequence[Stop], evidence: Evidence, is_built: Callable[[Point], bool], *, skips_broken_pins: bool = False
) -> Move:
    """Return the next stop to try, or the answer. The first stop is known to be old, and the last to be new."""
    points = _choose_points(stops, evidence)
    sides = [evidence.side(point) for point in points]
    if skips_broken_pins and Side.SKIP in sides:
        sides = _skip_broken_pins(stops, sides)
    low, high = _find_bounds(sides)
    answer = answer_between(stops, low, high, Bounds(points[low], points[high]))
    balance = _balance(stops, low, high)
    if unsure := [index for index in balance if sides[index] == Side.UNSURE]:
        return answer.trying(points[max(unsure, key=balance.__getitem__)], Purpose.REPEAT)
    worth = _worth_of_untried(balance, sides)
    if not worth:
        return answer
    return answer.trying(_best_point(worth, points, is_built), Purpose.SEARCH)


def answer_between(stops: Sequence[Stop], low: int, high: int, bounds: Bounds) -> Move:
    """Return the answer that blames the commits after stop `low`, up to and with stop `high`."""
    reached = [0, *accumulate(stop.node.weight for stop in stops[1:])]
    candidates = [stop.node.change for stop in stops[low + 1 : high + 1] if stop.node.change]
    return Move(MoveKind.ANSWER, candidates, bounds, Span(reached[low], reached[high], reached[-1]))


def without_weights(stops: Sequence[Stop]) -> list[Stop]:
    """Return the stops as one commit each, for a search that does not look inside a move of the pin."""
    return [Stop(stop.points, stop.node._replace(weight=1)) for stop in stops]


def _choose_points(stops: Sequence[Stop], evidence: Evidence) -> list[Point]:
    """Return the point that stands for each stop: one that has been judged, or else one that is untried."""
    points = []
    prefers_newer_jax = False
    for stop in stops:
        if len(stop.points) == 1:
            points.append(stop.points[0])
            continue
        choices = stop.points[::-1] if prefers_newer_jax else stop.points
        judged = [point for point in choices if evidence.side(point) not in (Side.UNTRIED, Side.SKIP)]
        untried = [point for point in choices if evidence.side(point) == Side.UNTRIED]
        points.append((judged or untried or choices)[0])
        # Once an XLA commit has needed the newer JAX, so will those after it.
        if judged and judged[0] != stop.points[0]:
            prefers_newer_jax = True
    return points


def _skip_broken_pins(stops: Sequence[Stop], sides: Sequence[Side]) -> list[Side]:
    """Return the sides, with all commits of a pin skipped where two of them could not be judged and none could.

    The pinned XLA is then likely at fault, so those commits are left for a search with another XLA.
    """
    sides_by_pin: list[list[Side]] = [[]]
    for stop, side in zip(stops, sides, strict=True):
        moves_the_pin = stop.node.weight > 1
        if moves_the_pin:
            sides_by_pin.append([])
        sides_by_pin[-1].append(side)
    result: list[Side] = []
    for group in sides_by_pin:
        is_broken = group.count(Side.SKIP) > 1 and set(group) <= {Side.SKIP, Side.UNTRIED}
        result.extend(Side.SKIP if is_broken else side for side in group)
    return result


def _find_bounds(sides: list[Side]) -> tuple[int, int]:
    """Return the index of the last old stop before the first new one, and the index of that new one."""
    high = sides.index(Side.NEW, 1) if Side.NEW in sides[1:] else len(sides) - 1
    for low in range(high - 1, 0, -1):
        if sides[low] == Side.OLD:
            return low, high
    return 0, high


def _balance(stops: Sequence[Stop], low: int, high: int) -> dict[int, float]:
    """Return, for each stop between two bounds, the share of the commits on its smaller side. A half is best."""
    total = sum(stop.node.weight for stop in stops[low + 1 : high + 1])
    balance = {}
    before = 0
    for index in range(low + 1, high):
        before += stops[index].node.weight
        balance[index] = min(before, total - before) / total
    return balance


def _worth_of_untried(balance: dict[int, float], sides: Sequence[Side]) -> dict[int, float]:
    """Return the balance of each untried stop, lowered near a skipped one, since a broken commit is seldom alone."""
    worth = {index: share for index, share in balance.items() if sides[index] == Side.UNTRIED}
    skipped = [index for index in balance if sides[index] == Side.SKIP]
    if not skipped:
        return worth
    # The wider the skipped stops are spread, the further the breakage is likely to reach.
    reach = max(2, skipped[-1] - skipped[0])
    for index in worth:
        distance = min(abs(index - other) for other in skipped)
        worth[index] *= 1 - math.exp(-distance / reach)
    return worth


def _best_point(worth: dict[int, float], points: Sequence[Point], is_built: Callable[[Point], bool]) -> Point:
    """Return the best point that needs no build if it is good enough, or else the best of all."""
    ranked = sorted(worth, key=worth.__getitem__, reverse=True)
    good_enough = _WORTH_OF_A_BUILT_STOP * worth[ranked[0]]
    for index in ranked:
        if worth[index] < good_enough:
            break
        if is_built(points[index]):
            return points[index]
    return points[ranked[0]]
