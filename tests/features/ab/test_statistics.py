"""The sequential rule, and the comparison of losses."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.ab_simulation import THE_GOAL, Case, ours, tally
from workbench.base.measure.intervals import ERROR_RATE, Noise, Ratio, Speed
from workbench.features.ab.losses import diverges_at

NAN = math.nan


def test_identical_sides_seldom_raise_an_alarm_and_three_percent_is_found_in_few_processes():
    alarms, _ = tally(Case("identical", 0.02), ours, rounds=300)
    found, processes = tally(THE_GOAL, ours, rounds=300)
    assert alarms <= 0.04
    assert found >= 0.95
    assert processes <= 10


def test_no_interval_of_a_long_experiment_misses_the_truth_more_often_than_promised():
    def ever_misses(dice):
        a, b = ([dice.lognormvariate(mean, 0.05) for _ in range(40)] for mean in (0, math.log(1.3)))
        intervals = [Ratio.of(a[:pairs], b[:pairs]).interval for pairs in range(3, 41)]
        return any(not low <= 1.3 <= high for low, high in intervals)

    assert 0 < sum(ever_misses(random.Random(seed)) for seed in range(150)) <= ERROR_RATE * 150


def test_the_margin_is_where_the_bayes_factor_reaches_twenty():
    degrees, weight = 8, 2.5
    t = Noise(1, degrees).margin(weight) * math.sqrt(weight)
    wider = 1 + 8 * weight

    def density(spread):
        return (1 + t**2 / spread / degrees) ** (-(degrees + 1) / 2) / math.sqrt(spread)

    assert density(wider) / density(1) == pytest.approx(20)


@given(st.lists(st.tuples(st.floats(0.5, 2), st.floats(0.5, 2)), min_size=3, max_size=8), st.floats(1e-6, 1e6))
def test_the_unit_does_not_matter_and_swapping_the_sides_turns_the_interval_over(pairs, unit):
    a, b = zip(*pairs, strict=True)
    low, high = Ratio.of(a, b).interval
    swapped = Ratio.of([time * unit for time in b], [time * unit for time in a])
    assert swapped.interval == pytest.approx((1 / high, 1 / low), rel=1e-6)
    assert swapped.interval[0] <= swapped.value <= swapped.interval[1]


@pytest.mark.parametrize(
    ("a", "b", "speed"),
    [
        ([1, 1], [100, 100], Speed.UNKNOWN),
        ([1, 1.1, 0.9], [100, 110, 90], Speed.SLOWER),
        ([1, 1, 1], [0.9, 0.9, 0.9], Speed.FASTER),
        ([1, 1, 1], [1.01, 1.01, 1.01], Speed.SAME),
        ([1, 1.1, 0.9], [1, 1.1, 0.9], Speed.UNKNOWN),
    ],
)
def test_the_four_verdicts(a, b, speed):
    assert Ratio.of(a, b).speed(0.02) == speed


@pytest.mark.parametrize(
    ("a", "b", "step"),
    [
        ([[9, 8, 7]] * 2, [[9, 8, 7]] * 2, None),
        ([[9, 8, 7]] * 2, [[9, 8, 7.001]] * 2, 2),
        ([[9, 8, 7]], [[9, 1, 1]], None),
        ([[9, 8, 7], [9, 8.2, 7.3]], [[9, 8.3, 7.5], [9, 8.4, 7.6]], None),
        ([[9, 8, 7], [9, 8.2, 7.3]], [[9, 8.3, 8.0], [9, 8.4, 8.1]], 2),
        ([[1.234, 1.100], [1.234, 1.101]], [[1.235, 1.100], [1.235, 1.100]], None),
        ([[9, 8, 7]] * 2, [[9, NAN, NAN]] * 2, 1),
        ([[9, 8, 7], [9, NAN, NAN]], [[9, NAN, NAN]] * 2, None),
        ([[9, 8, 7]] * 2, [[9, 8]] * 2, None),
    ],
)
def test_losses_part_only_by_more_than_the_runs_of_one_side_do(a, b, step):
    assert diverges_at(*([dict(enumerate(run)) for run in side] for side in (a, b))) == step
