"""Choosing the batches to compile, so that few compilations find the largest that fits."""

import math
from collections.abc import Mapping

from workbench.adapters.offline.compiled import Memory

# After so many guesses, memory is evidently not on a line, and the search stops trusting it.
_GUESSES = 4


def next_batch(tried: Mapping[int, Memory]) -> int | None:
    """Return the batch to compile next. None means that one fits and the next does not, or that not even 1 does."""
    too_large = min((batch for batch, memory in tried.items() if memory.total > memory.limit), default=None)
    fitting = max((batch for batch in tried if too_large is None or batch < too_large), default=0)
    if too_large == fitting + 1:
        return None
    guess = _where_the_line_meets_the_limit(tried, fitting)
    if too_large is None:
        least = fitting + 2 ** max(len(tried) - _GUESSES, 0)
        return max(guess, least)
    if len(tried) > _GUESSES and len(tried) % 2:
        return (fitting + too_large) // 2
    return min(max(guess, fitting + 1), too_large - 1)


def _where_the_line_meets_the_limit(tried: Mapping[int, Memory], fitting: int) -> int:
    """Memory grows about evenly with the batch, so draw a line through the two trials that are nearest to the edge."""
    below = sorted(batch for batch in tried if batch <= fitting)
    above = sorted(batch for batch in tried if batch > fitting)
    nearest = [below[-1], above[0]] if below and above else below[-2:] + above[:2]
    batch, memory = nearest[-1], tried[nearest[-1]]
    # With one trial, or with memory that does not grow, take all temporaries to grow with the batch.
    per_example = max(memory.temporaries, 1) / batch
    if len(nearest) == 2 and (growth := memory.total - tried[nearest[0]].total) > 0:
        # Where the weights' buffers set the peak, it hardly grows at first, and the line would lead far too high.
        per_example = max(growth / (batch - nearest[0]), per_example / 4)
    return math.floor(batch + (memory.limit - memory.total) / per_example)
