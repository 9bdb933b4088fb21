"""A panel whose lines depend on the room that it gets."""

from collections.abc import Callable

from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from workbench.tui.widgets.rows import as_strip


class Drawn(Widget):
    """Shows the lines that `draw` returns for its width and height. A change never needs a new layout."""

    def __init__(
        self, draw: Callable[[int, int], list[Text]], *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._draw = draw
        self._lines: list[Text] = []

    def redraw(self) -> None:
        """Call `draw` again, and repaint only the lines that have changed."""
        width, height = self.size
        if width == 0:
            return
        earlier = self._lines
        self._lines = self._draw(width, height)
        for y in range(height):
            if earlier[y : y + 1] != self._lines[y : y + 1]:
                self.refresh(Region(0, y, width, 1))

    def want_lines(self, count: int) -> None:
        """Ask for that many lines inside the border. The style sheet's limits still hold."""
        height = count + self.styles.gutter.height
        if self.styles.height is None or self.styles.height.value != height:
            self.styles.height = height

    def on_resize(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        line = self._lines[y].copy() if y < len(self._lines) else Text()
        line.truncate(self.size.width, overflow="ellipsis")
        return as_strip(self, line)
