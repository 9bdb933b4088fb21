"""Small pieces that many screens draw: meters, hints at keys, and lists of changed files."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rich.style import Style
from rich.text import Text
from textual.keys import format_key

from workbench.adapters.sources.kept import ChangedFile
from workbench.base.text import one_line
from workbench.tui.painter import Painter

_CHANGE_SIGNS = 8


class Hint(NamedTuple):
    """`key` is Textual's name for it, such as "enter"."""

    key: str
    label: str


def key_hints(painter: Painter, *hints: Hint) -> Text:
    """Return hints such as "⏎ Open  r Run", for a panel's border or its text. A click on one presses its key."""
    labels = []
    for hint in hints:
        label = painter.paint((format_key(hint.key).replace("ctrl+", "^"), "heading"), (f" {hint.label}", "muted"))
        label.stylize(Style.from_meta({"@click": f"app.simulate_key({hint.key!r})"}))
        labels.append(label)
    return Text("  ").join(labels)


def meter(painter: Painter, share: float, width: int, role: str = "primary") -> Text:
    """Return a bar on a track, which is always `width` cells long."""
    filled = round(min(max(share, 0), 1) * width)
    return painter.paint(("■" * filled, role), ("·" * (width - filled), "muted"))


def spread(left: Text, right: Text, width: int) -> Text:
    """Return one line with `right` at its right edge. Where both do not fit, `left` is cut short."""
    line = left.copy()
    line.truncate(max(width - right.cell_len - 1, 0), overflow="ellipsis", pad=True)
    return line + Text(" ") + right


def keep_end(text: str, width: int) -> str:
    """Return as much of a path's end as fits, since that says more than its start."""
    return text if len(text) <= width else "…" + text[len(text) - max(width - 1, 0) :]


def changed_file_lines(painter: Painter, files: Sequence[ChangedFile], width: int) -> list[Text]:
    """Return a line for each file, as `git diff --stat` would."""
    most = max((file.added + file.removed for file in files), default=0)
    scale = min(_CHANGE_SIGNS / max(most, 1), 1)
    lines = []
    for file in files:
        counts = painter.paint((f"+{file.added}", "success"), (f" -{file.removed}".ljust(5), "error"))
        if width > 60:
            added = "+" * math.ceil(file.added * scale)
            removed = "-" * math.ceil(file.removed * scale)
            counts += painter.paint(" ", (added, "success"), (removed.ljust(_CHANGE_SIGNS + 1 - len(added)), "error"))
        lines.append(spread(painter.paint(keep_end(one_line(file.path), width - counts.cell_len - 1)), counts, width))
    return lines
