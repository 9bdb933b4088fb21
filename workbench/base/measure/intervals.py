"""Telling a difference from noise, while looking at the numbers after every run.

An ordinary t-test that is repeated after each run soon finds a difference where there is none. These intervals are a
confidence sequence: with normal noise, the chance that any of them ever misses the truth is at most ERROR_RATE. So one
may stop as soon as the answer is clear, or go on for as long as one likes.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

ERROR_RATE = 0.05
# The square of the difference that is found soonest, in standard deviations. Any value keeps the error rate.
_EFFECT_SQUARED = 8


class Noise(NamedTuple):
    """How much repeats of one thing differ."""

    deviation: float
    degrees_of_freedom: int

    @classmethod
    def within(cls, groups: Iterable[Sequence[float]]) -> "Noise":
        repeated = [samples for samples in groups if len(samples) > 1]
        squares = sum(map(_squares_about_the_mean, repeated))
        degrees = sum(len(samples) - 1 for samples in repeated)
        return cls(math.sqrt(squares / max(degrees, 1)), degrees)

    def margin(self, weight: float) -> float:
        """Return how far off an estimate may be that is as good as the mean of `weight` runs. It may be infinite.

        This is where the t-test's Bayes factor, with a normal prior on the effect, reaches 1 / ERROR_RATE.
        """
        degrees = self.degrees_of_freedom
        gain = 1 + weight * _EFFECT_SQUARED
        needed = (math.sqrt(gain) / ERROR_RATE) ** (2 / (degrees + 1))
        if needed >= gain:
            return math.inf
        standard_errors = math.sqrt(degrees * (needed - 1) / (1 - needed / gain))
        return standard_errors * self.deviation / math.sqrt(weight)


def _squares_about_the_mean(samples: Sequence[float]) -> float:
    mean = statistics.fmean(samples)
    return math.fsum((value - mean) ** 2 for value in samples)


def weight_of_difference(one: Sequence[float], other: Sequence[float]) -> float:
    """Return the `weight` of the difference between the means of these two."""
    return len(one) * len(other) / (len(one) + len(other))


class Speed(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    SAME = "same"
    UNKNOWN = "unknown"


class Ratio(NamedTuple):
    """B's geometric mean over A's. There is no interval while the runs are too few."""

    value: float
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, a: Sequence[float], b: Sequence[float]) -> "Ratio":
        """Each number is that of one process, and above 0.

        Where the sides took turns, a slow drift of the machine widens the interval and hardly moves the ratio.
        """
        logs_a = [math.log(value) for value in a]
        logs_b = [math.log(value) for value in b]
        difference = statistics.fmean(logs_b) - statistics.fmean(logs_a)
        margin = Noise.within([logs_a, logs_b]).margin(weight_of_difference(a, b))
        if math.isinf(margin):
            return cls(math.exp(difference), None)
        return cls(math.exp(difference), (math.exp(difference - margin), math.exp(difference + margin)))

    def speed(self, same_within: float) -> Speed:
        """Judge a ratio of times. A difference that is surely within this fraction counts as none."""
        if self.interval is None:
            return Speed.UNKNOWN
        low, high = self.interval
        if 1 - same_within <= low and high <= 1 + same_within:
            return Speed.SAME
        if low > 1:
            return Speed.SLOWER
        return Speed.FASTER if high < 1 else Speed.UNKNOWN
