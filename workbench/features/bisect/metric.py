"""The side of a point, from a noisy number such as a step time.

The two ends are measured until their means differ clearly. Any other point is measured until its mean lies clearly on
one side of the middle between them. "Clearly" is by the intervals of an A/B, from the noise of all repeats together.
"""

import statistics
from collections.abc import Mapping, Sequence

from workbench.base.measure.intervals import Noise, weight_of_difference
from workbench.features.bisect.evidence import End, Side
from workbench.features.bisect.points import Point

_LEAST_RUNS_OF_AN_END = 3
_MOST_RUNS = 10
# A side that is only a step on the way needs this part of the margin. Those next to the answer need all of it.
_MARGIN_ON_THE_WAY = 0.75


class Numbers:
    """Evidence from the number of each run, or None where it gave none. A side in `overruled` holds regardless."""

    def __init__(
        self,
        runs: Mapping[Point, Sequence[float | None]],
        old: Point,
        new: Point,
        overruled: Mapping[Point, Side] | None = None,
    ) -> None:
        self._runs = runs
        self._overruled = overruled or {}
        self._old = old
        self._new = new
        self._samples = {point: [value for value in values if value is not None] for point, values in runs.items()}
        self._noise = Noise.within(self._samples.values())
        self._old_mean = self._mean(old)
        self._gap = self._mean(new) - self._old_mean

    def _mean(self, point: Point) -> float:
        samples = self._samples.get(point)
        return statistics.fmean(samples) if samples else 0.0

    def side(self, point: Point, *, thorough: bool = False) -> Side:
        if point in self._overruled:
            return self._overruled[point]
        if point not in self._runs:
            return Side.UNTRIED
        if point == self._old:
            return Side.OLD
        if point == self._new:
            return Side.NEW
        if not self._samples[point] or not self._gap:
            return Side.SKIP
        return self._side_by_mean(point, thorough=thorough)

    def _side_by_mean(self, point: Point, *, thorough: bool) -> Side:
        margins = self._margins_past_the_middle(point)
        nearer_side = Side.NEW if margins > 0 else Side.OLD
        if abs(margins) >= 1 and len(self._samples[point]) > 1:
            return nearer_side
        if len(self._runs[point]) >= _MOST_RUNS:
            return Side.SKIP
        if abs(margins) >= _MARGIN_ON_THE_WAY and not thorough:
            return nearer_side
        return Side.UNSURE

    def _margins_past_the_middle(self, point: Point) -> float:
        """Return how many margins the point's mean lies from the middle. It is positive towards the new end."""
        # A number without any noise, such as a count of bytes, must still lie near an end.
        noise = self._noise._replace(deviation=max(self._noise.deviation, abs(self._gap) / 10))
        margins = (self._mean(point) - self._old_mean - self._gap / 2) / noise.margin(len(self._samples[point]))
        return margins if self._gap > 0 else -margins

    def ends(self) -> list[End]:
        return [
            End(self._new, Side.NEW, self._side_of_end(self._new, self._old, Side.NEW)),
            End(self._old, Side.OLD, self._side_of_end(self._old, self._new, Side.OLD)),
        ]

    def _side_of_end(self, end: Point, other_end: Point, expected: Side) -> Side:
        """Return UNSURE when it is this end's turn to be measured, and the wrong side when the ends stay alike."""
        count = len(self._samples.get(end, ()))
        other_count = len(self._samples.get(other_end, ()))
        # Most of its runs gave no number.
        if len(self._runs.get(end, ())) > 2 * count:
            return Side.SKIP
        if count < _LEAST_RUNS_OF_AN_END:
            return Side.UNSURE
        if other_count < _LEAST_RUNS_OF_AN_END:
            return expected
        if abs(self._gap) > self._noise.margin(weight_of_difference(self._samples[end], self._samples[other_end])):
            return expected
        # The ends take turns until they are told apart.
        if count < _MOST_RUNS and count <= other_count:
            return Side.UNSURE
        if other_count < _MOST_RUNS:
            return expected
        return Side.OLD if expected == Side.NEW else Side.NEW
