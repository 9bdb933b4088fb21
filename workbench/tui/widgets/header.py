"""The two lines at the top: the tabs, and the GPUs, ROCm and what is running."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, cast

from rich.style import Style
from rich.text import Text
from textual.widget import Widget

from workbench.engine.features import PageSpec
from workbench.tui.host import Hosted

_WIDTH_FOR_NAME = 90


class HeaderText(NamedTuple):
    tabs: Sequence[PageSpec]
    current_tab: str
    machine: str
    recipe_words: list[str]
    activity: str


class _HasHeader(Protocol):
    def header_text(self) -> HeaderText: ...


class Header(Hosted, Widget):
    def render(self) -> Text:
        text = cast(_HasHeader, self.app).header_text()
        return Text("\n", no_wrap=True).join([self._tab_line(text), self._status_line(text)])

    def _tab_line(self, text: HeaderText) -> Text:
        line = Text()
        if self.size.width >= _WIDTH_FOR_NAME:
            line += self.host.paint((" workbench ", "heading"))
        for tab in text.tabs:
            style = Style.from_meta({"@click": f"app.go({tab.id!r})"})
            if tab.id == text.current_tab:
                style += Style(reverse=True, bold=True) + self.host.colour("primary")
            line.append(f" {tab.key} {tab.id.capitalize()} ", style)
        return line

    def _status_line(self, text: HeaderText) -> Text:
        width = self.size.width
        recipe = "".join(f" · {word}" for word in text.recipe_words)
        left = self.host.paint((f" {text.machine}", "muted"), (recipe, "accent"))
        right = self.host.paint((text.activity, "primary"), " ")
        # What is going on matters more than the end of the machine's description.
        left.truncate(max(width - right.cell_len - 1, width // 3), overflow="ellipsis")
        right.truncate(width - left.cell_len - 1, overflow="ellipsis")
        left.pad_right(width - left.cell_len - right.cell_len)
        return left + right
