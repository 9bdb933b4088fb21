"""Line charts in Braille dots, as plain lines of text, so that the app and the commands draw the same ones."""

from collections.abc import Sequence
from itertools import pairwise

Points = Sequence[tuple[float, float]]
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
AXIS_WIDTH = 8


def value_range(*curves: Points) -> tuple[float, float]:
    values = [value for points in curves for _, value in points]
    return min(values, default=0.0), max(values, default=0.0)


def chart(title: str, points: Points, width: int, height: int, scale: tuple[float, float] | None = None) -> list[str]:
    """Exactly `height` lines of `width` cells: the title, the curve beside its values, and the steps."""
    columns, rows = max(width - AXIS_WIDTH - 1, 2), max(height - 2, 1)
    low, high = scale or value_range(points)
    first, last = (points[0][0], points[-1][0]) if points else (0, 0)
    cells = [[0] * columns for _ in range(rows)]

    def place(step: float, value: float) -> tuple[int, int]:
        across = (step - first) / (last - first) if last > first else 0
        down = (high - value) / (high - low) if high > low else 0.5
        return round(min(max(across, 0), 1) * (2 * columns - 1)), round(min(max(down, 0), 1) * (4 * rows - 1))

    places = list(dict.fromkeys(place(*point) for point in points))
    for (x0, y0), (x1, y1) in pairwise(places[:1] + places):
        length = max(abs(x1 - x0), abs(y1 - y0), 1)
        for part in range(length + 1):
            x, y = x0 + round((x1 - x0) * part / length), y0 + round((y1 - y0) * part / length)
            cells[y // 4][x // 2] |= _DOTS[y % 4][x % 2]
    labels = {rows - 1: low, 0: high} if points else {}
    lines = [title]
    for row, dots in enumerate(cells):
        label = f"{labels[row]:.4g}┤" if row in labels else "│"
        lines.append(label.rjust(AXIS_WIDTH) + "".join(chr(0x2800 + cell) if cell else " " for cell in dots))
    start, end = (f"step {first:.0f}", f"{last:.0f}") if points else ("no steps yet", "")
    lines.append(" " * AXIS_WIDTH + start + end.rjust(columns - len(start)))
    return [line[:width].ljust(width) for line in lines]


def side_by_side(charts: Sequence[list[str]]) -> list[str]:
    return ["".join(row).rstrip() for row in zip(*charts, strict=True)]
