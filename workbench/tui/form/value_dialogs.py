"""The dialogs that ask for the value of one key."""

from functools import partial
from pathlib import Path
from typing import Any

from rich.text import Text

from workbench.engine.features import installed_features, load_target
from workbench.engine.recipe.keys import Key, ListKey
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override
from workbench.tui.dialogs import Choice, Picker, Prompt
from workbench.tui.drawing import Hint
from workbench.tui.host import InWorkbench, Workbench

_AS_TYPED = "as typed"
_DEFAULT = Choice("", "The default")


def with_value(recipe: Recipe, key: Key[Any], typed: str | list[str]) -> Recipe:
    """Return the recipe with a key set to what was typed. Nothing at all means the default."""
    if not "".join(typed).strip():
        return recipe.without(key.name)
    if isinstance(key, ListKey):
        # A flag may add to a list, but the form shows and edits all of it.
        recipe = recipe.without(key.name)
    return override(recipe, {key.name: typed}, Path.cwd())


def ask_for_value(host: Workbench, key: Key[Any]) -> None:
    suggesters = [feature.suggestions[key.name] for feature in installed_features() if key.name in feature.suggestions]
    if not suggesters and not key.choices:
        read = partial(with_value, host.recipe, key)
        text = key.as_text(host.recipe.value(key.name))
        host.show(Prompt(key.label, f"{key.help}\nLeave it empty for the default.", text, read, host.use_recipe))
        return
    picker = TickPicker(key, host.recipe) if isinstance(key, ListKey) else ValuePicker(key, host.recipe)

    def suggest() -> list[Choice]:
        found = [suggestion for target in suggesters for suggestion in load_target(target)(host.home, host.recipe)]
        choices = [Choice(suggestion.value, suggestion.value, suggestion.note) for suggestion in found]
        return choices or [Choice(name, name) for name in map(str, key.choices)]

    host.show(picker)
    host.in_background(picker, suggest, picker.offer_with_current, holds_keys=True)


class _KeyPicker(InWorkbench, Picker):
    def __init__(self, key: Key[Any], recipe: Recipe, *, ticks: bool = False) -> None:
        hint = "Type to search, or type a value of your own"
        tick = self.tick if ticks else None
        super().__init__(key.label, [], intro=key.help, hint=hint, typed_note=_AS_TYPED, tick=tick)
        self._recipe = recipe
        # In a tuple, since a type checker takes a key in an attribute for its value.
        self._keys = (key,)

    def tick(self) -> None:
        """Called for Space, where it ticks."""

    def use(self, typed: str | list[str]) -> None:
        self.read_and_close(partial(with_value, self._recipe, self._keys[0], typed), self.host.use_recipe)


class ValuePicker(_KeyPicker):
    HINTS = [Hint("down", "Move"), Hint("enter", "Choose"), Hint("tab", "Complete a path")]

    def __init__(self, key: Key[Any], recipe: Recipe) -> None:
        super().__init__(key, recipe)
        self._current = key.as_text(recipe.value(key.name))
        self._has_empty_default = not key.default

    def offer_with_current(self, choices: list[Choice]) -> None:
        if self._has_empty_default:
            choices = [_DEFAULT, *choices]
        if all(choice.value != self._current for choice in choices):
            choices = [Choice(self._current, self._current, "as it is now"), *choices]
        self.offer(choices)
        if not self.typed:
            self.rows.go_to([choice.value for choice in choices].index(self._current))

    def choose(self, choice: Choice) -> None:
        self.use(choice.value)


class TickPicker(_KeyPicker):
    """For a list. Enter keeps the ticks if the user has changed any, and otherwise takes the chosen row alone."""

    HINTS = [Hint("down", "Move"), Hint("space", "Tick"), Hint("enter", "Done")]

    def __init__(self, key: Key[Any], recipe: Recipe) -> None:
        super().__init__(key, recipe, ticks=True)
        self._ticked: list[str] = list(recipe.value(key.name))
        self._has_ticked = False
        self._has_moved = False

    def offer_with_current(self, choices: list[Choice]) -> None:
        offered = [choice.value for choice in choices]
        self.offer([*(Choice(value, value) for value in self._ticked if value not in offered), *choices])

    def draw_choice(self, choice: Choice, width: int) -> Text:
        box = (" [x]", "accent") if choice.value in self._ticked else (" [ ]", "muted")
        return self.host.paint(box) + super().draw_choice(choice, width)

    def action_move(self, count: int) -> None:
        self._has_moved = True
        super().action_move(count)

    def on_rows_clicked(self) -> None:
        self.tick()

    def tick(self) -> None:
        if (choice := self.current_choice()) is None:
            return
        self._has_ticked = True
        if choice.value in self._ticked:
            self._ticked.remove(choice.value)
        else:
            self._ticked.append(choice.value)
        self.offer_with_current(list(self.choices))

    def choose(self, choice: Choice) -> None:
        if self._has_ticked:
            typed = [choice.value] if self.typed and choice.value not in self._ticked else []
            self.use([*self._ticked, *typed])
        elif self.typed or self._has_moved:
            self.use(choice.value)
        else:
            self.dismiss()
