"""Counts an A/B's false alarms, its finds and its processes, on simulated timings."""

import math
import random
import statistics
import sys
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import NamedTuple

from workbench.base.measure.intervals import Ratio, Speed
from workbench.features.ab.options import AbOptions

ROUNDS = 4000
# Each process gives the median of 50 steps, which jitter by 1%.
NOISE_OF_A_MEDIAN = 0.01 * math.sqrt(math.pi / 2 / 50)
FIXED_PAIRS = 10
# For two samples of ten, Mann and Whitney's test has p < 0.05 up to this U.
CRITICAL_U = 23
MOST_ALARMS = 0.04
LEAST_FOUND = 0.95
MOST_PROCESSES = 10

Pairs = Iterator[tuple[float, float]]


class Case(NamedTuple):
    name: str
    # The standard deviation between processes.
    drift: float
    slowdown: float = 0.0
    # How much slower the machine gets with each process, and how often a process is 20% slower by accident.
    trend: float = 0.0
    accidents: float = 0.0


class Answer(NamedTuple):
    speed: Speed
    processes: int


IDENTICAL = [
    *(Case(f"Identical, {drift:.1%} drift", drift) for drift in (0.002, 0.005, 0.01, 0.02)),
    Case("… 1%, on a machine that slows by 0.3% with each process", 0.01, trend=0.003),
    Case("… 1%, and one process in twenty is 20% slower", 0.01, accidents=0.05),
]
THE_GOAL = Case("B is 3% slower, 1.0% drift", 0.01, slowdown=0.03)
OTHERS = [Case("B is 3% slower, 2.0% drift", 0.02, slowdown=0.03), Case("B is 10% slower, 1.0% drift", 0.01, 0.1)]


def timings(case: Case, dice: random.Random) -> Pairs:
    """Yield A's and B's time of each pair, in which they take turns to go first."""

    def process(place: int) -> float:
        luck = dice.gauss(0, case.drift) + dice.gauss(0, NOISE_OF_A_MEDIAN)
        return math.exp(luck + place * case.trend) * (1.2 if dice.random() < case.accidents else 1)

    for pair in count():
        first, second = process(2 * pair), process(2 * pair + 1)
        a, b = (second, first) if pair % 2 else (first, second)
        yield a, b * (1 + case.slowdown)


def ours(pairs: Pairs) -> Answer:
    """Look after each pair, with the command's defaults."""
    a, b = [], []
    for time_a, time_b in islice(pairs, AbOptions.pairs.default):
        a.append(time_a)
        b.append(time_b)
        speed = Ratio.of(a, b).speed(float(AbOptions.same_within.default) / 100)
        if speed != Speed.UNKNOWN:
            break
    return Answer(speed, 2 * len(a))


def fixed_pairs(pairs: Pairs) -> Answer:
    """Take ten pairs, and then the test that benchstat uses."""
    a, b = zip(*islice(pairs, FIXED_PAIRS), strict=True)
    b_is_faster = sum(time_b < time_a for time_a in a for time_b in b)
    speed = Speed.UNKNOWN
    if b_is_faster <= CRITICAL_U:
        speed = Speed.SLOWER
    elif FIXED_PAIRS**2 - b_is_faster <= CRITICAL_U:
        speed = Speed.FASTER
    return Answer(speed, 2 * FIXED_PAIRS)


def tally(case: Case, rule: Callable[[Pairs], Answer], rounds: int = ROUNDS) -> tuple[float, float]:
    """Return how often the rule raised an alarm, or found the slowdown, and its mean number of processes."""
    answers = [rule(timings(case, random.Random(seed))) for seed in range(rounds)]
    counted = (Speed.SLOWER,) if case.slowdown else (Speed.SLOWER, Speed.FASTER)
    share = statistics.fmean(answer.speed in counted for answer in answers)
    return share, statistics.fmean(answer.processes for answer in answers)


def main() -> int:
    print(
        "| Sides | Ours: called different | Processes | Target | Holds | Fixed 10 pairs: called different | Processes |"
    )
    print("|---" * 7 + "|")
    all_hold = True
    for case in (*IDENTICAL, THE_GOAL, *OTHERS):
        share, processes = tally(case, ours)
        fixed_share, fixed_processes = tally(case, fixed_pairs)
        if case in IDENTICAL:
            target, holds = f"at most {MOST_ALARMS:.0%}", share <= MOST_ALARMS
        else:
            target = f"at least {LEAST_FOUND:.0%}, in at most {MOST_PROCESSES}"
            holds = case in OTHERS or (share >= LEAST_FOUND and processes <= MOST_PROCESSES)
        all_hold &= holds
        goal = "- | -" if case in OTHERS else f"{target} | {'yes' if holds else 'NO'}"
        print(f"| {case.name} | {share:.1%} | {processes:.1f} | {goal} | {fixed_share:.1%} | {fixed_processes:.0f} |")
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
