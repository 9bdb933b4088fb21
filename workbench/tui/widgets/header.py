"""The two lines at the top: the tabs, and then the recipe and what is running."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, cast

from rich.style import Style
from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget

from workbench.base.text import one_line
from workbench.engine.features import PageSpec
from workbench.tui.drawing import Hint, key_hints, spread
from workbench.tui.host import Hosted

_WIDTH_FOR_NAME = 110
_WIDTH_FOR_PADDED_TABS = 90
_ARROW = " ▸ "


class HeaderText(NamedTuple):
    tabs: Sequence[PageSpec]
    current_tab: str
    # Whose recipe it is, such as "Next" or "Run 41".
    owner: str
    recipe_parts: list[str]
    activity: str


class _HasHeader(Protocol):
    def header_text(self) -> HeaderText: ...


def _shortened(parts: list[str], room: int) -> list[Text]:
    """Return the parts with the longest ones cut, so that all of them fit."""
    texts = [Text(part) for part in parts]
    room -= len(_ARROW) * (len(parts) - 1)
    longest = max((text.cell_len for text in texts), default=0)
    while longest > 1 and sum(min(text.cell_len, longest) for text in texts) > room:
        longest = min(longest - 1, room)
    for text in texts:
        text.truncate(max(longest, 1), overflow="ellipsis")
    return texts


class Header(Hosted, Widget):
    # What can be clicked keeps its own colours.
    auto_links = reactive(False)

    def render(self) -> Text:
        text = cast(_HasHeader, self.app).header_text()
        return Text("\n", no_wrap=True).join([self._tab_line(text), self._recipe_line(text)])

    def _tab_line(self, text: HeaderText) -> Text:
        width = self.size.width
        line = Text()
        if width >= _WIDTH_FOR_NAME:
            line += self.host.paint((" ◆ workbench ", "heading"))
        for tab in text.tabs:
            label = self.host.paint(" ", (tab.key, "muted"), f" {tab.id.capitalize()}")
            if width >= _WIDTH_FOR_PADDED_TABS or tab.id == text.current_tab:
                label.append(" ")
            if tab.id == text.current_tab:
                label.stylize(Style(reverse=True, bold=True) + self.host.colour("primary"))
            label.stylize(Style.from_meta({"@click": f"app.go({tab.id!r})"}))
            line += label
        menu = key_hints(self.host, Hint("ctrl+p", "Menu")) + Text(" ")
        return spread(line, menu, width) if line.cell_len + menu.cell_len < width else line

    def _recipe_line(self, text: HeaderText) -> Text:
        paint = self.host.paint
        width = self.size.width
        right = paint((text.activity, "primary"), " ")
        right.truncate(width // 2, overflow="ellipsis")
        left = paint((f" {text.owner} ", "muted"))
        parts = [one_line(paint(part).plain) for part in text.recipe_parts]
        left += paint((_ARROW, "muted")).join(_shortened(parts, width - right.cell_len - left.cell_len - 1))
        return spread(left, right, width)
