"""The first training step at which the sides' losses part by more than the runs of one side do."""

import math
from collections.abc import Sequence
from itertools import accumulate

from workbench.base.measure.training import TrainingStep

# A step's few runs may agree by chance, so the spread of this many later steps counts too.
_STEPS_AHEAD = 10
# Printed losses are rounded, and two equal differences between them need not be equal as floats.
_ROUNDING = 1.001

# By step. A loss that is not finite is NaN.
Losses = dict[int, float]


def losses_of(steps: Sequence[TrainingStep]) -> Losses:
    return {
        step.step: math.nan if step.loss is None else step.loss
        for step in steps
        if step.is_nan or step.loss is not None
    }


def diverges_at(a: Sequence[Losses], b: Sequence[Losses]) -> int | None:
    """Return the first step at which every run of one side is further from every run of the other than the spread.

    The spread is the most that two runs of one side have differed by then, or soon after. Each side needs two runs.
    """
    if len(a) < 2 or len(b) < 2:
        return None
    steps = sorted(set.intersection(*(set(run) for run in (*a, *b))))
    by_step = [([run[step] for run in a], [run[step] for run in b]) for step in steps]
    spreads = list(accumulate((max(_spread(of_a), _spread(of_b)) for of_a, of_b in by_step), max))
    for index, (of_a, of_b) in enumerate(by_step):
        spread = spreads[min(index + _STEPS_AHEAD, len(steps) - 1)]
        if _gap(of_a, of_b) > spread * _ROUNDING:
            return steps[index]
    return None


def _spread(losses: list[float]) -> float:
    finite = [loss for loss in losses if not math.isnan(loss)]
    return max(finite) - min(finite) if finite else 0


def _gap(a: list[float], b: list[float]) -> float:
    """Return how far apart the nearest runs of the two sides are. It is infinite where only one side is all NaN."""
    nan_in_a, nan_in_b = ({math.isnan(loss) for loss in losses} for losses in (a, b))
    if True in nan_in_a | nan_in_b:
        return math.inf if nan_in_a.isdisjoint(nan_in_b) else 0
    return max(min(a) - max(b), min(b) - max(a))
