"""The keys that matter here, on one line. Textual's own footer mounts a widget per key on every change of focus."""

from typing import TYPE_CHECKING

from rich.style import Style
from rich.text import Text
from textual.widget import Widget

if TYPE_CHECKING:
    from workbench.tui.base import BaseApp

# These stay at the right, however narrow the terminal is.
_ALWAYS = ("run", "help", "quit")


class Footer(Widget):
    app: "BaseApp"

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _screen: self.refresh())

    def render(self) -> Text:
        keys: dict[str, Text] = {}
        idle: set[str] = getattr(self.screen, "idle_actions", set)()
        for key, active in self.screen.active_bindings.items():
            binding = active.binding
            if binding.show and binding.action not in (*keys, *idle):
                keys[binding.action] = self.app.paint(
                    " ", (self.app.get_key_display(binding), "heading"), f" {binding.description} "
                )
                keys[binding.action].stylize(Style.from_meta({"@click": f"app.simulate_key({key!r})"}))
        left, right = Text(no_wrap=True), Text().join(keys.pop(action) for action in _ALWAYS if action in keys)
        for text in keys.values():
            if left.cell_len + text.cell_len + right.cell_len <= self.size.width + 1:
                left += text
        left.truncate(max(self.size.width - right.cell_len, 0), pad=True)
        return left + right
