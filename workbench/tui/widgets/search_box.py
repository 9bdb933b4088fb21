"""A one-line search field that shows only while it is in use."""

from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input

from workbench.tui.widgets.rows import Rows


def holds_all(text: str, words: list[str]) -> bool:
    """Return whether `text`, in any case, holds each of these lower-case words."""
    lowered = text.lower()
    return all(word in lowered for word in words)


class SearchBox(Input):
    BINDINGS = [
        Binding("escape", "dismiss", "Clear"),
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
    ]

    def __init__(self, target: Widget, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=True)
        self.target = target
        self.cursor_blink = False
        self.display = False

    @property
    def words(self) -> list[str]:
        return self.value.lower().split()

    def open(self) -> None:
        self.display = True
        self.screen.set_focus(self)

    def action_dismiss(self) -> None:
        self.value = ""
        self.screen.set_focus(self.target)
        self.display = False

    def action_move(self, count: int) -> None:
        if isinstance(self.target, Rows):
            self.target.action_move(count)

    def on_input_submitted(self) -> None:
        self.screen.set_focus(self.target)
        self.display = bool(self.value)
