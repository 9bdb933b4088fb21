"""A screen with some of the recipe's keys on its left. Any such form can be saved, or copied as a command."""

import re
from pathlib import Path
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget

from workbench.base.redaction import without_secrets
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.keys import KEYS, EnumKey, Key, ListKey, Options, SwitchKey
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import load_recipe, override
from workbench.engine.recipe.writing import as_command, as_toml
from workbench.tui.dialogs import Choice, Picker, Prompt, path_of, save_prompt
from workbench.tui.pages.page import Page
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.rows import Rows


class _Until(Options):
    """Not a key of the recipe, but a form shows it like one."""

    until = EnumKey(-1, "STAGE", "The last stage to run.", default=StageName.TEST)


UNTIL = _Until.until


def fields_named(*names: str) -> list[Key[Any]]:
    return [UNTIL if name == UNTIL.name else KEYS[name] for name in names]


class Form(Page):
    COMMAND = "run"
    BINDINGS = [
        Binding("enter", "enter", "Edit", tooltip="Change this value, or open what is under the cursor"),
        Binding("x", "reset", "Reset", tooltip="Put this value back to its default"),
        Binding("y", "copy_command", "Copy", tooltip="Copy the form as a command"),
        Binding("s", "save", "Save", tooltip="Save the form as a recipe file"),
        Binding("o", "load", show=False, tooltip="Open a recipe file"),
        Binding("slash", "find", show=False, key_display="/", tooltip="Search all of the recipe's keys"),
        Binding("left,h,right,l", "app.focus_next", "To the other pane", show=False),
    ]

    def __init__(self, beside: Widget) -> None:
        super().__init__()
        self.fields = Rows(self._draw, id="fields")
        self._beside = beside
        self._help = ChangingText(id="field-help")

    @property
    def recipe(self) -> Recipe:
        """As this form would start it."""
        return self.app.recipe

    def body(self) -> ComposeResult:
        yield Horizontal(self.fields, self._beside)
        yield self._help

    def _current_key(self) -> Key[Any] | None:
        return self.fields.items[self.fields.cursor] if self.fields.items else None

    def _typed(self, field: Key[Any], recipe: Recipe | None = None) -> str:
        if field is UNTIL:
            return self.app.state.until if recipe is None else UNTIL.default
        return field.as_text((recipe or self.recipe).value(field.name))

    def _draw(self, field: Key[Any], width: int) -> Text:
        longest = max(len(other.name) for other in self.fields.items)
        value, label = self._typed(field), f" {field.name:{8 if width < 44 and longest > 15 else longest}} "
        is_chosen, room = value != self._typed(field, Recipe()), width - len(label)
        value = re.sub(r"\b([0-9a-f]{10})[0-9a-f]{30}\b", r"\1", without_secrets(value))
        # The end of a path or a source says more than its start.
        shown = value if len(value) <= room or room < 4 else f"…{value[1 - room :]}"
        return self.app.paint(label, (shown, "accent" if is_chosen else "muted"))

    def on_rows_highlighted(self) -> None:
        if field := self._current_key():
            self._help.update(self.app.paint((f" {field.flag} ", "primary"), (field.help, "muted")))

    def _set(self, field: Key[Any], text: str) -> None:
        if field is UNTIL:
            self.app.remember(until=StageName(text or UNTIL.default))
            self.reload()
        elif not text.strip():
            self.app.use_recipe(self.app.recipe.without(field.name))
        else:
            cleared = self.app.with_changes(set_env=[]) if field.name == "set_env" else self.app.recipe
            self.app.use_recipe(override(cleared, {field.name: text}, Path.cwd()))

    def action_enter(self) -> None:
        if field := self._current_key():
            self._edit(field)

    def _edit(self, field: Key[Any]) -> None:
        if isinstance(field, SwitchKey):
            self._set(field, str(not self.app.recipe.value(field.name)))
        elif field.choices and not isinstance(field, ListKey):
            picker = Picker(field.name, [Choice(name, name) for name in field.choices], intro=field.help)
            self.app.push_screen(picker, lambda name: self._set(field, name) if name else None)
        else:
            explanation = f"{field.help}\n{', '.join(field.choices) or field.metavar}. Empty means the default."
            self.app.push_screen(
                Prompt(field.name, explanation, self._typed(field), lambda text: self._set(field, text))
            )

    def action_find(self) -> None:
        keys = [Choice(key, key, field.help) for key, field in KEYS.items() if field.FITS_ONE_LINE]
        self.app.push_screen(Picker("Change a key", keys), lambda key: self._edit(KEYS[key]) if key else None)

    def action_reset(self) -> None:
        if self.fields.has_focus and (field := self._current_key()):
            self._set(field, "")
        else:
            self.app.tell("Move to the form first, with h.")

    def action_copy_command(self) -> None:
        self.app.copy(as_command(self.COMMAND, self.recipe, self.app.state.until), "the command")

    def action_save(self) -> None:
        def write(path: Path) -> None:
            path.write_text(as_toml(self.recipe))
            self.app.actions_taken.add("saved")

        self.app.push_screen(save_prompt("Save the recipe", "recipe.toml", write))

    def action_load(self) -> None:
        def load(text: str) -> None:
            self.app.use_recipe(load_recipe(path_of(text)))

        self.app.push_screen(Prompt("Open a recipe", "It replaces the current choices.", "recipe.toml", load))
