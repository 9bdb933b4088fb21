"""Line charts in Braille dots, as plain lines of text, so that every front end draws the same ones."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

# Each is a step and its value.
Points = Sequence[tuple[float, float]]
# The lowest and the highest value on a chart's axis.
Scale = tuple[float, float]

AXIS_WIDTH = 8
# A Braille character is a grid of dots, two across and four down. Each dot is one bit above the blank character.
_DOTS_ACROSS = 2
_DOTS_DOWN = 4
_DOT_BITS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
_BLANK_BRAILLE = 0x2800


class Curve(NamedTuple):
    """`scale` lets several charts share an axis. Without it, the axis spans the curve's own values."""

    title: str
    points: Points
    scale: Scale | None = None


class _Dot(NamedTuple):
    x: int
    y: int


def value_range(*curves: Points) -> Scale:
    """Return the lowest and the highest value of all the curves."""
    values = [value for points in curves for _, value in points]
    return min(values, default=0.0), max(values, default=0.0)


def draw_charts(curves: Sequence[Curve], width: int, height: int) -> list[str]:
    """Return `height` lines that hold a chart of each curve, side by side."""
    charts = [chart(curve.title, curve.points, width // len(curves), height, curve.scale) for curve in curves]
    return ["".join(row).rstrip() for row in zip(*charts, strict=True)]


def chart(title: str, points: Points, width: int, height: int, scale: Scale | None = None) -> list[str]:
    """Return exactly `height` lines of `width` cells: the title, the curve beside its values, and the steps."""
    columns = max(width - AXIS_WIDTH - 1, 2)
    rows = max(height - 2, 1)
    low, high = scale or value_range(points)
    labels = {rows - 1: low, 0: high} if points else {}
    dots = _place_dots(points, (low, high), columns * _DOTS_ACROSS, rows * _DOTS_DOWN)
    lines = [title]
    for row, braille in enumerate(_as_braille(_connect(dots), columns, rows)):
        label = f"{labels[row]:.4g}┤" if row in labels else "│"
        lines.append(label.rjust(AXIS_WIDTH) + braille)
    lines.append(" " * AXIS_WIDTH + _step_axis(points, columns))
    return [line[:width].ljust(width) for line in lines]


def _place_dots(points: Points, scale: Scale, width: int, height: int) -> list[_Dot]:
    """Return where the points fall in a grid of dots, counted from its top left, without repeats."""
    if not points:
        return []
    low, high = scale
    first_step = points[0][0]
    last_step = points[-1][0]
    dots = []
    for step, value in points:
        across = (step - first_step) / (last_step - first_step) if last_step > first_step else 0
        down = (high - value) / (high - low) if high > low else 0.5
        dots.append(_Dot(_nearest_index(across, width), _nearest_index(down, height)))
    return list(dict.fromkeys(dots))


def _nearest_index(fraction: float, count: int) -> int:
    return round(min(max(fraction, 0), 1) * (count - 1))


def _connect(dots: list[_Dot]) -> set[_Dot]:
    """Return the dots, and those on the straight line from each to the next."""
    line = set(dots)
    for start, end in pairwise(dots):
        length = max(abs(end.x - start.x), abs(end.y - start.y))
        for distance in range(1, length):
            x = start.x + round((end.x - start.x) * distance / length)
            y = start.y + round((end.y - start.y) * distance / length)
            line.add(_Dot(x, y))
    return line


def _as_braille(dots: set[_Dot], columns: int, rows: int) -> list[str]:
    cells = [[0] * columns for _ in range(rows)]
    for x, y in dots:
        cells[y // _DOTS_DOWN][x // _DOTS_ACROSS] |= _DOT_BITS[y % _DOTS_DOWN][x % _DOTS_ACROSS]
    return ["".join(chr(_BLANK_BRAILLE + bits) if bits else " " for bits in row) for row in cells]


def _step_axis(points: Points, columns: int) -> str:
    if not points:
        return "no steps yet"
    first = f"step {points[0][0]:.0f}"
    last = f"{points[-1][0]:.0f}"
    return first + last.rjust(columns - len(first))
