"""Sparklines, drawn with block characters."""

from collections.abc import Sequence

_LEVELS = "▁▂▃▄▅▆▇█"


def sparkline(values: Sequence[float], top: float | None = None) -> str:
    """Return one cell for each value, on a scale from zero to `top`, which by default is the largest value."""
    if top is None:
        top = max(values, default=0)
    if top <= 0:
        return _LEVELS[0] * len(values)
    levels = [round(min(max(value / top, 0), 1) * (len(_LEVELS) - 1)) for value in values]
    return "".join(_LEVELS[level] for level in levels)
