"""The side of a point, from the passes and failures of a test that may be flaky.

A failure counts for much and a pass for little, since a flaky test passes on bad commits too. The bad end is repeated
first, to learn how readily it fails. That rate says how many passes in a row make a commit good: a few on the way,
where a mistake is found later and only costs builds, and many before an answer is given.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import msgspec

from workbench.features.bisect.evidence import End, Side, Verdict
from workbench.features.bisect.points import Point

USUAL_REPEATS = 5
# The bad end is given up when it passes this often and never fails.
_TRIES_FOR_A_FAILURE = 20
# It is also given up when it passes this often and fails only once.
_TRIES_FOR_A_SECOND = 40
# So many failures of the bad end tell a steady failure from a flaky one, and roughly how flaky that is.
_FAILURES_OF_THE_END = 6
# The accepted chance that a bad commit passes every repeat, during the search and when its answer is confirmed.
_RISK_ON_THE_WAY = 0.1
_RISK_AT_THE_END = 0.00005


class Flakiness(msgspec.Struct, frozen=True):
    """How often bad commits failed, and how many passes in a row it therefore takes to confirm the answer."""

    failures: int
    runs: int
    passes_to_confirm: int


class _Tally(NamedTuple):
    failures: int
    passes: int
    skips: int

    @property
    def is_mostly_skipped(self) -> bool:
        return self.skips > self.failures + self.passes


class Outcomes:
    """Evidence from the verdicts of single runs.

    `runs` is in the order in which the points were first tried. `repeats` is the user's number of passes that confirm
    the answer, and only a test that was seen to be flaky gets more. A side in `overruled` holds whatever the runs say.
    """

    def __init__(
        self,
        runs: Mapping[Point, Sequence[Verdict]],
        bad_end: Point,
        good_end: Point,
        *,
        finds_fix: bool = False,
        repeats: int | None = None,
        overruled: Mapping[Point, Side] | None = None,
    ) -> None:
        self._tallies = {point: _tally(verdicts) for point, verdicts in runs.items() if verdicts}
        self._overruled = overruled or {}
        self._repeats = repeats
        self._bad_end = bad_end
        self._good_end = good_end
        self._bad_side = Side.OLD if finds_fix else Side.NEW
        self._good_side = Side.NEW if finds_fix else Side.OLD
        self._passes_on_the_way = 1
        self._passes_to_confirm = repeats or USUAL_REPEATS
        self._failures_to_confirm = min(2, self._passes_to_confirm)
        # The passes that a point needs in place of `_passes_on_the_way`.
        self._passes_in_doubt: dict[Point, int] = {}
        self.flakiness: Flakiness | None = None
        if any(tally.failures and tally.passes for tally in self._tallies.values()):
            self._allow_for_flakiness(runs)

    def _allow_for_flakiness(self, runs: Mapping[Point, Sequence[Verdict]]) -> None:
        """Raise the numbers of passes that make a commit good, to suit how often bad commits have passed."""
        failures = sum(tally.failures for tally in self._tallies.values())
        passes = sum(self._passes_of_a_bad_commit(point, runs[point]) for point in self._tallies)
        self._passes_on_the_way = _passes_needed(failures, passes, _RISK_ON_THE_WAY)
        self._passes_to_confirm = max(_passes_needed(failures, passes, _RISK_AT_THE_END), self._passes_to_confirm)
        self._passes_in_doubt = self._doubt_last_pass(failures, passes)
        self.flakiness = Flakiness(failures, failures + passes, self._passes_to_confirm)

    def _passes_of_a_bad_commit(self, point: Point, verdicts: Sequence[Verdict]) -> int:
        """Return how often the point passed although it is known to fail."""
        tally = self._tallies[point]
        if tally.failures > 1 or point == self._bad_end:
            return tally.passes
        if not tally.failures:
            return 0
        # The passes after a single failure are left out, since they may yet show that it was an accident.
        return verdicts[: verdicts.index(Verdict.BAD)].count(Verdict.GOOD)

    def _doubt_last_pass(self, failures: int, passes: int) -> dict[Point, int]:
        """Return the passes that the last commit to pass needs, given how many commits have failed since.

        Had it passed by luck, all later ones would fail. So each that does doubles the odds of that.
        """
        risk = _RISK_ON_THE_WAY
        for point, tally in reversed(self._tallies.items()):
            if tally.failures:
                risk = max(risk / 2, _RISK_AT_THE_END)
            elif tally.passes:
                return {point: _passes_needed(failures, passes, risk)}
        return {}

    def side(self, point: Point, *, thorough: bool = False) -> Side:
        if point in self._overruled:
            return self._overruled[point]
        if (tally := self._tallies.get(point)) is None:
            return Side.UNTRIED
        if tally.failures >= self._failures_to_confirm:
            return self._bad_side
        # One failure that so many repeats can't bring back was an accident.
        if tally.passes >= self._passes_to_confirm:
            return self._good_side
        if tally.is_mostly_skipped:
            return Side.SKIP
        if thorough:
            return Side.UNSURE
        if tally.failures:
            return self._bad_side
        if tally.passes >= self._passes_in_doubt.get(point, self._passes_on_the_way):
            return self._good_side
        return Side.UNSURE

    def ends(self) -> list[End]:
        # A good end that seems to fail stops the search, so one failure there is not enough.
        seems_bad = self.side(self._good_end) == self._bad_side
        return [
            End(self._bad_end, self._bad_side, self._side_of_bad_end()),
            End(self._good_end, self._good_side, self.side(self._good_end, thorough=seems_bad)),
        ]

    def _side_of_bad_end(self) -> Side:
        """Return UNSURE until it is known how readily the bad end fails. Repeats are cheap, and builds are not."""
        if self._bad_end in self._overruled or self._bad_end not in self._tallies:
            return self.side(self._bad_end)
        tally = self._tallies[self._bad_end]
        if tally.failures >= self._failures_to_confirm:
            is_taken_as_steady = self._repeats is not None and not tally.passes
            is_measured = tally.failures + tally.skips >= _FAILURES_OF_THE_END or tally.passes >= _TRIES_FOR_A_SECOND
            return self._bad_side if is_taken_as_steady or is_measured else Side.UNSURE
        if tally.is_mostly_skipped:
            return Side.SKIP
        return self._good_side if tally.passes >= self._passes_to_give_up(tally) else Side.UNSURE

    def _passes_to_give_up(self, bad_end: _Tally) -> int:
        """Return after how many passes the bad end is taken not to have the failure."""
        if bad_end.failures:
            return max(_TRIES_FOR_A_SECOND, self._repeats or 0)
        return self._repeats or _TRIES_FOR_A_FAILURE


def _tally(verdicts: Sequence[Verdict]) -> _Tally:
    return _Tally(verdicts.count(Verdict.BAD), verdicts.count(Verdict.GOOD), verdicts.count(Verdict.SKIP))


@cache
def _passes_needed(failures: int, passes: int, risk: float) -> int:
    """Return the fewest passes in a row that a bad commit gives less often than `risk`, after these runs of bad ones.

    The failure's rate is not known exactly, so each pass makes the next likelier (Laplace's rule of succession).
    """
    needed = 0
    chance = 1.0
    while chance > risk:
        chance *= (passes + needed + 1) / (failures + passes + needed + 2)
        needed += 1
    return needed
