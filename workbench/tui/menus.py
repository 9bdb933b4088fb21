"""The list of keys and the palette. Typing narrows each, and Enter does what the entry says."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from rich.text import Text
from textual.app import App
from textual.binding import Binding

from workbench.tui.dialogs import Choice, Picker


class Entry(NamedTuple):
    keys: str
    purpose: str
    run: Callable[[], object]


def _is_textuals_own(binding: Binding) -> bool:
    return binding.system or binding.key == "ctrl+q" or binding.action.startswith(("scroll_", "page_", "screen."))


def entries_on_screen(app: App[Any]) -> list[Entry]:
    """Return what the keys do just now. The screen's own actions come before the ways to move about."""
    active = [active for active in app.screen.active_bindings.values() if not _is_textuals_own(active.binding)]
    active.sort(key=lambda active: not active.binding.tooltip)
    entries: dict[str, Entry] = {}
    for node, binding, *_ in active:
        purpose = binding.tooltip or binding.description
        key = app.get_key_display(binding)
        if purpose in entries:
            entries[purpose] = entries[purpose]._replace(keys=f"{entries[purpose].keys} {key}")
        elif purpose:
            entries[purpose] = Entry(key, purpose, partial(app.run_action, binding.action, node))
    return list(entries.values())


class Menu(Picker):
    LABEL_WIDTH = 12

    def __init__(self, title: str, entries: Sequence[Entry]) -> None:
        super().__init__(title, [], hint="Type to search. Enter does it")
        self._entries: list[Entry] = []
        self._add(entries)

    def _add(self, entries: Iterable[Entry]) -> None:
        known = {entry.purpose for entry in self._entries}
        self._entries += [entry for entry in entries if entry.purpose not in known]
        self.choices = [
            Choice(f"entry {index}", entry.keys, entry.purpose) for index, entry in enumerate(self._entries)
        ]

    def offer_more(self, entries: Iterable[Entry]) -> None:
        self._add(entries)
        self.offer(self.choices)

    def draw_choice(self, choice: Choice, _width: int) -> Text:
        return self.host.paint((f" {choice.label:>{self.LABEL_WIDTH}}  ", "heading"), choice.note)

    def entry_of(self, value: str) -> Entry:
        return self._entries[int(value.removeprefix("entry "))]
