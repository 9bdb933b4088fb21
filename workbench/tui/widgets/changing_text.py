"""Text that takes as many rows as it needs, each time it changes."""

from textual.reactive import reactive
from textual.visual import VisualType
from textual.widgets import Static


class ChangingText(Static):
    # What can be clicked keeps its own colours.
    auto_links = reactive(False)

    def update(self, content: VisualType = "", *, layout: bool = True) -> None:
        # Textual keeps the size that it measured if a layout is already pending, which would cut the new text short.
        if layout:
            self._box_model_cache.clear()
        super().update(content, layout=layout)
