"""From repeated runs to the side that a point is on. What the user said of a point overrules its runs."""

import math
import statistics
from collections.abc import Mapping, Sequence

from workbench.studies.bisect.search import NEW, OLD, SKIP, UNSURE, Point

PASS, FAIL = "pass", "fail"
USUAL_REPEATS = 5
_MOST_REPEATS = 30
# How often a flaky test may pass every repeat on a bad commit: on the way, and where it would decide the answer.
_SLIP_ON_THE_WAY, _SLIP_AT_THE_END = 0.1, 0.0005
_LEAST_MISS_RATE = 0.3
_MEASURES_OF_AN_END, _MOST_MEASURES = 3, 10


class Outcomes:
    """A failure counts for much and a pass for little, since a flaky test passes on bad commits too."""

    def __init__(
        self,
        runs: Mapping[Point, Sequence[str]],
        failing_end: Point,
        passing_end: Point,
        *,
        finds_fix: bool = False,
        repeats: int = USUAL_REPEATS,
        said: Mapping[Point, str] | None = None,
    ) -> None:
        self._runs, self._said, self._ends = runs, said or {}, (failing_end, passing_end)
        self._failing, self._passing = (OLD, NEW) if finds_fix else (NEW, OLD)
        self._failures_to_confirm = min(2, repeats)
        self.is_flaky = any(FAIL in results and PASS in results for results in runs.values())
        self._passes, self._passes_to_confirm = 1, repeats
        if self.is_flaky:
            sure = [result for results in runs.values() if results.count(FAIL) > 1 for result in results]
            misses = max((sure.count(PASS) + 1) / (len(sure) + 2), _LEAST_MISS_RATE)
            enough = [
                min(math.ceil(math.log(slip, misses)), _MOST_REPEATS) for slip in (_SLIP_ON_THE_WAY, _SLIP_AT_THE_END)
            ]
            self._passes, self._passes_to_confirm = enough[0], max(enough[1], repeats)

    def side(self, point: Point, *, thorough: bool = False) -> str | None:
        if point in self._said or not (results := self._runs.get(point)):
            return self._said.get(point)
        failures, passes, skips = map(results.count, (FAIL, PASS, SKIP))
        if failures >= self._failures_to_confirm:
            return self._failing
        # One failure that so many repeats can't bring back was an accident.
        if passes >= self._passes_to_confirm:
            return self._passing
        if skips > 1 or skips == len(results):
            return SKIP
        if thorough:
            return UNSURE
        return self._failing if failures else self._passing if passes >= self._passes else UNSURE

    def ends(self) -> list[tuple[Point, str, str | None]]:
        failing, passing = self._ends
        is_in_doubt = self.is_flaky or self.side(passing) == self._failing
        return [
            (failing, self._failing, self.side(failing, thorough=True)),
            (passing, self._passing, self.side(passing, thorough=is_in_doubt)),
        ]


class Numbers:
    """Each point is measured until its mean is clearly on one side of the middle between the ends'."""

    def __init__(
        self,
        values: Mapping[Point, Sequence[float | None]],
        old: Point,
        new: Point,
        said: Mapping[Point, str] | None = None,
    ) -> None:
        self._values, self._said, self._old, self._new = values, said or {}, old, new
        self._measured = {point: [value for value in found if value is not None] for point, found in values.items()}
        repeated = [found for found in self._measured.values() if len(found) > 1]
        squares = sum(statistics.variance(found) * (len(found) - 1) for found in repeated)
        self._noise = math.sqrt(squares / max(sum(len(found) - 1 for found in repeated), 1))
        self._from, self._to = (statistics.fmean(self._measured.get(end) or [0]) for end in (old, new))

    def side(self, point: Point, *, thorough: bool = False) -> str | None:
        if point in self._said or point not in self._values:
            return self._said.get(point)
        if point in (self._old, self._new):
            return OLD if point == self._old else NEW
        measured, gap = self._measured[point], self._to - self._from
        if not measured or not gap:
            return SKIP
        # A few samples can make the noise look smaller than it is.
        error = max(self._noise, abs(gap) / 10) / math.sqrt(len(measured))
        clarity = (statistics.fmean(measured) - self._from - gap / 2) / error * math.copysign(1, gap)
        is_confirmed = abs(clarity) >= 4 and len(measured) > 1
        if not is_confirmed and len(self._values[point]) >= _MOST_MEASURES:
            return SKIP
        return (NEW if clarity > 0 else OLD) if is_confirmed or (abs(clarity) >= 3 and not thorough) else UNSURE

    def ends(self) -> list[tuple[Point, str, str | None]]:
        return [
            (self._new, NEW, self._end_side(self._new, self._old, NEW)),
            (self._old, OLD, self._end_side(self._old, self._new, OLD)),
        ]

    def _end_side(self, end: Point, other: Point, expected: str) -> str:
        tries, count, others = (
            len(self._values.get(end, ())),
            len(self._measured.get(end, ())),
            len(self._measured.get(other, ())),
        )
        if tries > 2 * count:
            return SKIP
        if count < _MEASURES_OF_AN_END:
            return UNSURE
        if others < _MEASURES_OF_AN_END or abs(self._to - self._from) > 5 * self._noise * math.sqrt(
            1 / count + 1 / others
        ):
            return expected
        # The ends take turns until they are told apart.
        if count < _MOST_MEASURES and count <= others:
            return UNSURE
        return expected if others < _MOST_MEASURES else (OLD if expected == NEW else NEW)
