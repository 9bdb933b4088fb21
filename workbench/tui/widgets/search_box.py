"""Fields in which typing narrows a list."""

from collections.abc import Callable

from textual import events
from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input

from workbench.tui.widgets.rows import Rows


def holds_all(text: str, words: list[str]) -> bool:
    """Return whether `text`, in any case, holds each of these lower-case words."""
    lowered = text.lower()
    return all(word in lowered for word in words)


class ListInput(Input):
    """With `tick`, Space calls that and starts the text afresh, so that several names can be typed in a row."""

    def __init__(self, text: str = "", *, placeholder: str, tick: Callable[[], object] | None = None) -> None:
        super().__init__(text, placeholder=placeholder, compact=True, select_on_focus=True)
        self.cursor_blink = False
        self._tick = tick

    def on_key(self, event: events.Key) -> None:
        # A binding would overtake the letters that are still queued here.
        if event.key == "space" and self._tick:
            event.prevent_default()
            event.stop()
            self._tick()
            self.value = ""


class SearchBox(ListInput):
    """It shows only while it is in use."""

    BINDINGS = [
        Binding("escape", "dismiss", "Clear"),
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
    ]

    def __init__(self, target: Widget, placeholder: str, tick: Callable[[], object] | None = None) -> None:
        super().__init__(placeholder=placeholder, tick=tick)
        self.target = target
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
