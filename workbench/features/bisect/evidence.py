"""From repeated runs to the side that a point is on. What the user said of a point overrules its runs."""

import math
import statistics
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import msgspec

from workbench.features.bisect.search import NEW, OLD, SKIP, UNSURE, Point

PASS, FAIL = "pass", "fail"
USUAL_REPEATS = 5
# The bad end is given up when it passes this often and never fails, or this often and fails only once.
_TRIES_FOR_A_FAILURE, _TRIES_FOR_A_SECOND = 20, 40
# So many failures of the bad end tell a steady failure from a flaky one, and roughly how flaky that is.
_FAILURES_OF_THE_END = 6
# How often a flaky test may pass every repeat on a bad commit. A slip on the way is found later, and costs builds.
_SLIP_ON_THE_WAY, _SLIP_AT_THE_END = 0.1, 0.00005
_MEASURES_OF_AN_END, _MOST_MEASURES = 3, 10


class Flakiness(msgspec.Struct, frozen=True):
    """How often bad commits failed, and how many passes in a row it therefore takes to confirm the answer."""

    failures: int
    runs: int
    passes_to_confirm: int


class _Tally(NamedTuple):
    failures: int
    passes: int
    skips: int


class Outcomes:
    """A failure counts for much and a pass for little, since a flaky test passes on bad commits too.

    `runs` is in the order in which the points were first tried. `repeats` is the user's number of passes that confirm
    the answer, and only a test that was seen to be flaky gets more.
    """

    def __init__(
        self,
        runs: Mapping[Point, Sequence[str]],
        failing_end: Point,
        passing_end: Point,
        *,
        finds_fix: bool = False,
        repeats: int | None = None,
        said: Mapping[Point, str] | None = None,
    ) -> None:
        self._tallies = {
            point: _Tally(results.count(FAIL), results.count(PASS), results.count(SKIP))
            for point, results in runs.items()
            if results
        }
        self._said, self._repeats = said or {}, repeats
        self._failing_end, self._passing_end = failing_end, passing_end
        self._failing, self._passing = (OLD, NEW) if finds_fix else (NEW, OLD)
        self._passes_on_the_way, self._passes_to_confirm = 1, repeats or USUAL_REPEATS
        self._failures_to_confirm = min(2, self._passes_to_confirm)
        self._passes_in_doubt: dict[Point, int] = {}
        self.flakiness: Flakiness | None = None
        if any(tally.failures and tally.passes for tally in self._tallies.values()):
            failures, passes = self._runs_of_bad_commits(runs)
            self._passes_on_the_way = _passes_needed(failures, passes, _SLIP_ON_THE_WAY)
            self._passes_to_confirm = max(_passes_needed(failures, passes, _SLIP_AT_THE_END), self._passes_to_confirm)
            self._passes_in_doubt = self._doubt_last_pass(failures, passes)
            self.flakiness = Flakiness(failures, failures + passes, self._passes_to_confirm)

    def _doubt_last_pass(self, failures: int, passes: int) -> dict[Point, int]:
        """Return the passes that the last commit to pass needs, given how many have failed since.

        Had it passed by luck, all later ones would fail. So each that does doubles the odds of that.
        """
        slip = _SLIP_ON_THE_WAY
        for point, tally in reversed(self._tallies.items()):
            if tally.failures:
                slip = max(slip / 2, _SLIP_AT_THE_END)
            elif tally.passes:
                return {point: _passes_needed(failures, passes, slip)}
        return {}

    def _runs_of_bad_commits(self, runs: Mapping[Point, Sequence[str]]) -> tuple[int, int]:
        """Count the failures and the passes of the commits that are known to fail."""
        failures = passes = 0
        for point, tally in self._tallies.items():
            if tally.failures > 1 or point == self._failing_end:
                passes += tally.passes
            elif tally.failures:
                # The passes after a single failure are on trial: they may yet show that it was an accident.
                passes += runs[point][: runs[point].index(FAIL)].count(PASS)
            failures += tally.failures
        return failures, passes

    def side(self, point: Point, *, thorough: bool = False) -> str | None:
        if point in self._said or point not in self._tallies:
            return self._said.get(point)
        failures, passes, skips = self._tallies[point]
        if failures >= self._failures_to_confirm:
            return self._failing
        # One failure that so many repeats can't bring back was an accident.
        if passes >= self._passes_to_confirm:
            return self._passing
        if skips > failures + passes:
            return SKIP
        if thorough:
            return UNSURE
        if failures:
            return self._failing
        return self._passing if passes >= self._passes_in_doubt.get(point, self._passes_on_the_way) else UNSURE

    def ends(self) -> list[tuple[Point, str, str | None]]:
        is_in_doubt = self.side(self._passing_end) == self._failing
        return [
            (self._failing_end, self._failing, self._side_of_failing_end()),
            (self._passing_end, self._passing, self.side(self._passing_end, thorough=is_in_doubt)),
        ]

    def _side_of_failing_end(self) -> str | None:
        """Return UNSURE until it is known how readily the bad end fails. Repeats are cheap, and builds are not."""
        end = self._failing_end
        if end in self._said or end not in self._tallies:
            return self._said.get(end)
        failures, passes, skips = self._tallies[end]
        if failures >= self._failures_to_confirm:
            is_taken_as_steady = self._repeats is not None and not passes
            is_measured = failures + skips >= _FAILURES_OF_THE_END or passes >= _TRIES_FOR_A_SECOND
            return self._failing if is_taken_as_steady or is_measured else UNSURE
        if skips > failures + passes:
            return SKIP
        tries = max(_TRIES_FOR_A_SECOND, self._repeats or 0) if failures else self._repeats or _TRIES_FOR_A_FAILURE
        return self._passing if passes >= tries else UNSURE


@cache
def _passes_needed(failures: int, passes: int, slip: float) -> int:
    """Return the fewest passes in a row that a bad commit gives less often than `slip`, after these runs of bad ones.

    The failure's rate is not known exactly, so each pass makes the next likelier (Laplace's rule of succession).
    """
    needed, chance = 0, 1.0
    while chance > slip:
        chance *= (passes + needed + 1) / (failures + passes + needed + 2)
        needed += 1
    return needed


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
