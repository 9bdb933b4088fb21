"""A screen with some of the recipe's keys on its left. Any such form can be saved, or copied as a command."""

from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widget import Widget

from workbench.base.vocabulary import StageName
from workbench.engine.features import all_workloads, installed_features
from workbench.engine.recipe.keys import KEYS, SwitchKey
from workbench.engine.recipe.reading import load_recipe
from workbench.engine.recipe.writing import as_command, as_toml
from workbench.tui.dialogs import Choice, Picker, Prompt, ask_to_save, path_of
from workbench.tui.form.fields import Field, Fields
from workbench.tui.form.sections import Section
from workbench.tui.form.value_dialogs import ask_for_value
from workbench.tui.form.work import WORK, WORK_HELP, WORK_LABEL, with_workload, work_choices
from workbench.tui.pages.page import Page
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.command_box import CommandBox


class Form(Page):
    # The command that does what r does on this form.
    COMMAND = "run"
    BINDINGS = [
        Binding("enter,space", "enter", "Edit", tooltip="Change this value, or open what is under the cursor"),
        Binding("x", "reset", "Clear", tooltip="Put this value back to its default"),
        Binding("u", "app.undo", "Undo", tooltip="Undo the last change to the recipe"),
        Binding("slash", "find", "Search", key_display="/", tooltip="Search all of the recipe's options"),
        Binding("s", "save", "Save", tooltip="Save the form as a recipe file"),
        Binding("O", "load", "Open", tooltip="Open a recipe file"),
        Binding("y", "copy_command", "Copy", show=False, tooltip="Copy the form as a command"),
    ]

    def __init__(self, beside: Widget) -> None:
        super().__init__()
        self.fields = Fields(self.resolved, self.checks)
        self._beside = beside
        self._help = ChangingText(id="field-help", classes="box")
        self._command = CommandBox("The same, as a command")

    def sections(self) -> list[Section]:
        raise NotImplementedError

    def resolved(self, _name: str) -> str:
        """Return what a key's value turned out to mean, if the form knows."""
        return ""

    def body(self) -> ComposeResult:
        yield TwoColumns(Vertical(self.fields, self._help), Vertical(self._beside, self._command))

    def reload(self) -> None:
        self.fields.show_sections(self.sections())
        self._command.show_command(as_command(self.COMMAND, self.host.recipe, self.host.state.until))

    def on_rows_highlighted(self) -> None:
        paint = self.host.paint
        row = self.fields.current
        if isinstance(row, Section):
            self._help.update(paint((", ".join(KEYS[name].label for name in row.names), "muted")))
        elif row and row.name == WORK:
            self._help.update(paint(WORK_HELP, ("  --until", "primary")))
        elif row:
            self._help.update(paint(KEYS[row.name].help, (f"  {KEYS[row.name].flag}", "primary")))

    def edit(self, name: str) -> None:
        host = self.host
        tabs = [feature.chosen_on[name] for feature in installed_features() if name in feature.chosen_on]
        if name == WORK:
            host.show(Picker(WORK_LABEL, work_choices(), intro=WORK_HELP), self._choose_work)
        elif tabs:
            host.go_to_tab(tabs[0])
        elif isinstance(KEYS[name], SwitchKey):
            host.use_recipe(host.recipe.replace(**{name: not host.recipe.value(name)}))
        else:
            ask_for_value(host, KEYS[name])

    def _choose_work(self, choice: str) -> None:
        host = self.host
        workload = next((workload for workload in all_workloads() if workload.name == choice), None)
        host.remember(until=StageName.TEST if workload else StageName(choice))
        if workload is None:
            host.use_recipe(host.recipe)
        elif recipe := with_workload(host.recipe, workload):
            host.use_recipe(recipe)
        else:
            self.edit(workload.form_fields[0])

    def action_enter(self) -> None:
        row = self.fields.current
        if not self.fields.has_focus or row is None:
            return
        if isinstance(row, Field):
            self.edit(row.name)
        else:
            self.fields.toggle(row)

    def action_find(self) -> None:
        def edit(name: str) -> None:
            self.fields.go_to_key(name)
            self.edit(name)

        keys = [key for key in KEYS.values() if key.FITS_ONE_LINE and key.is_read_by(self.COMMAND)]
        self.host.show(
            Picker("Options", [Choice(key.name, key.label, f"{key.flag}  {key.help}") for key in keys]), edit
        )

    def action_reset(self) -> None:
        host = self.host
        row = self.fields.current
        if not self.fields.has_focus or row is None:
            host.tell("Move to the form first, with Tab.")
        elif isinstance(row, Section):
            host.use_recipe(host.recipe.without(*row.names))
        elif row.name == WORK:
            self._choose_work(next(workload.name for workload in all_workloads() if workload.is_selected is None))
        else:
            host.use_recipe(host.recipe.without(row.name))

    def action_copy_command(self) -> None:
        self._command.copy()

    def action_save(self) -> None:
        host = self.host
        recipe = host.recipe

        def write(path: Path) -> None:
            path.write_text(as_toml(recipe))
            host.actions_taken.add("saved")

        ask_to_save(host, "Save the recipe", "recipe.toml", write)

    def action_load(self) -> None:
        prompt = Prompt(
            "Open a recipe",
            "It replaces the current choices. u brings them back.",
            "recipe.toml",
            read=lambda text: load_recipe(path_of(text)),
            use=self.host.use_recipe,
        )
        self.host.show(prompt)
