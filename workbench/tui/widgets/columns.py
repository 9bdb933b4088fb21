"""Two columns side by side. A narrow terminal shows only the one that has the focus."""

from textual import events
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input


class TwoColumns(Horizontal):
    BINDINGS = [
        Binding("tab", "next_panel(1)", "Next panel"),
        Binding("shift+tab", "next_panel(-1)", "Previous panel", show=False),
        Binding("left,h", "column(0)", "To the left", show=False),
        Binding("right,l", "column(1)", "To the right", show=False),
    ]

    def __init__(self, left: Widget, right: Widget, *, starts_right: bool = False) -> None:
        super().__init__(left, right)
        self._columns = (left, right)
        left.add_class("column")
        right.add_class("column")
        (right if starts_right else left).add_class("-current")

    def _panels_in(self, column: Widget) -> list[Widget]:
        widgets = column.walk_children(Widget, with_self=True)
        return [widget for widget in widgets if widget.can_focus and not isinstance(widget, Input)]

    def focus_panel(self, panel: Widget) -> None:
        # Textual takes the focus from a hidden widget, so its column is shown first.
        self._make_current(panel)
        self.screen.set_focus(panel)

    def _make_current(self, panel: Widget) -> None:
        if self not in panel.ancestors:
            return
        for column in self._columns:
            column.set_class(column in panel.ancestors_with_self, "-current")

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.has_focus:
            self._make_current(event.widget)

    def action_next_panel(self, step: int) -> None:
        panels = self._panels_in(self.screen)
        focused = self.screen.focused
        index = panels.index(focused) if focused in panels else 0
        self.screen.minimize()
        self.focus_panel(panels[(index + step) % len(panels)])

    def action_column(self, index: int) -> None:
        if panels := self._panels_in(self._columns[index]):
            self.focus_panel(panels[0])
