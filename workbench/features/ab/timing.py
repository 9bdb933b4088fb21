"""The order of the timed processes, and what their numbers say."""

import statistics
from collections.abc import Callable
from typing import NamedTuple

from workbench.base.measure.intervals import Ratio, Speed
from workbench.features.ab.model import Experiment, Purpose, SideName, Trial

# In this order, a steady drift of the machine falls on both sides alike.
_TURNS = (SideName.A, SideName.B, SideName.B, SideName.A)


class Figure(NamedTuple):
    """One quantity of the timed processes. `a` and `b` are geometric means."""

    a: float
    b: float
    ratio: Ratio


def next_timed_side(experiment: Experiment) -> SideName | None:
    """Return whose turn it is, or None once the answer is clear or the budget is spent."""
    processes = len(experiment.done(Purpose.TIMED))
    is_between_pairs = processes % 2 == 0
    is_clear = experiment.verdict not in (None, Speed.UNKNOWN)
    if is_between_pairs and (is_clear or processes >= 2 * experiment.options.pairs):
        return None
    return _TURNS[processes % len(_TURNS)]


def figure_of(experiment: Experiment, quantity: Callable[[Trial], float | None]) -> Figure | None:
    """Return None unless some pair has the quantity on both sides."""
    both = [(quantity(a), quantity(b)) for a, b in experiment.timed_pairs()]
    pairs = [(a, b) for a, b in both if a and b]
    if not pairs:
        return None
    of_a, of_b = zip(*pairs, strict=True)
    return Figure(statistics.geometric_mean(of_a), statistics.geometric_mean(of_b), Ratio.of(of_a, of_b))


def judge(experiment: Experiment) -> None:
    """Write the verdict on the pairs so far. The ratio is always one of times, so a rate's is turned over."""

    def time_of(trial: Trial) -> float | None:
        return 1 / trial.value if trial.value and experiment.options.higher_is_better else trial.value

    if figure := figure_of(experiment, time_of):
        experiment.pairs = len(experiment.timed_pairs())
        experiment.ratio, experiment.interval = figure.ratio
        experiment.verdict = figure.ratio.speed(experiment.same_within)
