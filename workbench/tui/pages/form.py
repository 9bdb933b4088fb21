"""A screen with some of the recipe's keys on its left. Any such form can be saved, or copied as a command."""

import re
from functools import partial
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
from workbench.tui.dialogs import Choice, Picker, Prompt, ask_to_save, path_of
from workbench.tui.pages.page import Page
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.rows import Rows

_FULL_HASH = re.compile(r"\b([0-9a-f]{10})[0-9a-f]{30}\b")


class _Until(Options):
    """Not a key of the recipe, but a form shows it like one."""

    until = EnumKey(-1, "STAGE", "The last stage to run.", default=StageName.TEST)


UNTIL = _Until.until


def fields_named(*names: str) -> list[Key[Any]]:
    return [UNTIL if name == UNTIL.name else KEYS[name] for name in names]


def _with_value(recipe: Recipe, field: Key[Any], text: str) -> Recipe:
    """Return the recipe with a key set to what was typed. Empty text means the default."""
    if not text.strip():
        return recipe.without(field.name)
    if field.name == "set_env":
        # As a flag it adds variables, but the form shows and edits all of them.
        recipe = recipe.without(field.name)
    return override(recipe, {field.name: text}, Path.cwd())


def _shortened(value: str, room: int) -> str:
    """Return a value that fits. The end of a path or a source says more than its start."""
    value = _FULL_HASH.sub(r"\1", without_secrets(value))
    if len(value) <= room or room < 4:
        return value
    return f"…{value[1 - room :]}"


class Form(Page):
    # The command that does what r does on this form.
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
        self.fields: Rows[Key[Any]] = Rows(self._draw, id="fields")
        self._beside = beside
        self._help = ChangingText(id="field-help")

    @property
    def recipe(self) -> Recipe:
        """The recipe as this form would start it."""
        return self.host.recipe

    def body(self) -> ComposeResult:
        yield Horizontal(self.fields, self._beside)
        yield self._help

    def _current_field(self) -> Key[Any] | None:
        # To a type checker, `fields.current` would be the key's value, since a key is a descriptor.
        return self.fields.items[self.fields.cursor] if self.fields.items else None

    def _text_of(self, field: Key[Any]) -> str:
        value = self.host.state.until if field is UNTIL else self.recipe.value(field.name)
        return field.as_text(value)

    def _draw(self, field: Key[Any], width: int) -> Text:
        label_width = max(len(other.name) for other in self.fields.items)
        if width < 44 and label_width > 15:
            # In a narrow pane, the values matter more than their being lined up.
            label_width = 8
        label = f" {field.name:{label_width}} "
        value = self._text_of(field)
        role = "muted" if value == field.as_text(field.default) else "accent"
        return self.host.paint(label, (_shortened(value, width - len(label)), role))

    def on_rows_highlighted(self) -> None:
        if field := self._current_field():
            self._help.update(self.host.paint((f" {field.flag} ", "primary"), (field.help, "muted")))

    def _choose(self, field: Key[Any], text: str) -> None:
        """Set a key to one of its own choices, or with empty text to its default. Neither reads a file."""
        if field is UNTIL:
            self.host.remember(until=StageName(text or UNTIL.default))
            self.reload()
        else:
            self.host.use_recipe(_with_value(self.host.recipe, field, text))

    def _edit(self, field: Key[Any]) -> None:
        host = self.host
        if isinstance(field, SwitchKey):
            self._choose(field, str(not host.recipe.value(field.name)))
        elif field.choices and not isinstance(field, ListKey):
            choices = [Choice(name, name) for name in field.choices]
            host.show(Picker(field.name, choices, intro=field.help), partial(self._choose, field))
        else:
            explanation = f"{field.help}\n{', '.join(field.choices) or field.metavar}. Empty means the default."
            prompt = Prompt(
                field.name,
                explanation,
                self._text_of(field),
                read=lambda text: _with_value(host.recipe, field, text),
                use=host.use_recipe,
            )
            host.show(prompt)

    def action_enter(self) -> None:
        if field := self._current_field():
            self._edit(field)

    def action_find(self) -> None:
        choices = [Choice(name, name, field.help) for name, field in KEYS.items() if field.FITS_ONE_LINE]
        self.host.show(Picker("Change a key", choices), lambda name: self._edit(KEYS[name]))

    def action_reset(self) -> None:
        if self.fields.has_focus and (field := self._current_field()):
            self._choose(field, "")
        else:
            self.host.tell("Move to the form first, with h.")

    def action_copy_command(self) -> None:
        self.host.copy(as_command(self.COMMAND, self.recipe, self.host.state.until), "the command")

    def action_save(self) -> None:
        host = self.host
        recipe = self.recipe

        def write(path: Path) -> None:
            path.write_text(as_toml(recipe))
            host.actions_taken.add("saved")

        ask_to_save(host, "Save the recipe", "recipe.toml", write)

    def action_load(self) -> None:
        prompt = Prompt(
            "Open a recipe",
            "It replaces the current choices.",
            "recipe.toml",
            read=lambda text: load_recipe(path_of(text)),
            use=self.host.use_recipe,
        )
        self.host.show(prompt)
