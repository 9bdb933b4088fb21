"""The keys that matter here, on one line. Textual's own footer mounts a widget per key on every change of focus."""

from collections.abc import Callable

from rich.style import Style
from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget

from workbench.tui.bindings import action_id
from workbench.tui.host import Hosted

# These stay at the right, however narrow the terminal is.
_ALWAYS_SHOWN = ("run", "help", "quit")


class Footer(Hosted, Widget):
    # What can be clicked keeps its own colours.
    auto_links = reactive(False)

    def __init__(self, idle_actions: Callable[[], set[str]] = set) -> None:
        """`idle_actions` returns the ids of the actions to leave out just now."""
        super().__init__()
        self._idle_actions = idle_actions

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _screen: self.refresh())

    def _labels(self) -> dict[str, Text]:
        """Return, by action, a label that presses the key when it is clicked."""
        labels: dict[str, Text] = {}
        idle = self._idle_actions()
        for key, active in self.screen.active_bindings.items():
            binding = active.binding
            if binding.show and binding.action not in labels and action_id(binding) not in idle:
                shown_key = self.app.get_key_display(binding)
                label = self.host.paint(" ", (shown_key, "heading"), f" {binding.description} ")
                label.stylize(Style.from_meta({"@click": f"app.simulate_key({key!r})"}))
                labels[binding.action] = label
        return labels

    def render(self) -> Text:
        labels = self._labels()
        right = Text().join(labels.pop(action) for action in _ALWAYS_SHOWN if action in labels)
        room = max(self.size.width - right.cell_len, 0)
        left = Text(no_wrap=True)
        for label in labels.values():
            # The last label may lose the space at its end.
            if left.cell_len + label.cell_len <= room + 1:
                left += label
        left.truncate(room, pad=True)
        return left + right
