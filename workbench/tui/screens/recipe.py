"""The Recipe screen: every choice on the left, and the plan that follows from them on the right."""

import re
import shlex
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Static

from workbench.errors import BadInput, WorkbenchError
from workbench.recipe.fields import FIELDS, Field
from workbench.recipe.model import STAGES, Recipe
from workbench.recipe.reading import load_recipe, override
from workbench.recipe.writing import as_flags, as_toml
from workbench.runs.plan import Plan
from workbench.runs.planning.planner import make_plan
from workbench.runs.script import ScriptWriter
from workbench.runs.summary import plan_facts
from workbench.tui.dialogs import Choice, Picker, Prompt
from workbench.tui.screens.page import Page
from workbench.tui.widgets.pane import Pane, checks_table, two_columns
from workbench.tui.widgets.rows import Rows
from workbench.typed_files import expand_path

_UNTIL = Field("until", "text", "STAGE", "The last stage to run.", STAGES)
_FIRST = ("jax", "xla", "build", "backend", "gfx", "rocm", "python", "env", "suite", "test", "symbols")
_ROWS = [
    *(FIELDS[key] for key in _FIRST),
    _UNTIL,
    *(field for field in FIELDS.values() if field.key not in _FIRST and field.shape != "table"),
]


class RecipeScreen(Page):
    BINDINGS = [
        Binding("enter", "edit", "Edit", tooltip="Change this value"),
        Binding("x", "reset", "Reset", tooltip="Put this value back to its default"),
        Binding("y", "copy_command", "Copy", tooltip="Copy the recipe as a command"),
        Binding("Y", "copy_script", show=False, tooltip="Copy a shell script that needs no workbench"),
        Binding("s", "save", "Save", tooltip="Save the recipe as a file"),
        Binding("o", "load", "Open", tooltip="Open a recipe file"),
        Binding("left,h,right,l", "app.focus_next", "To the other pane", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._fields = Rows(self._draw, id="fields")
        self._plan = Pane(id="plan")
        self._help = Static(id="field-help")

    def body(self) -> ComposeResult:
        self._fields.border_title, self._plan.border_title = "Recipe", "Plan"
        yield Horizontal(self._fields, self._plan)
        yield self._help

    def reload(self) -> None:
        self._fields.show(_ROWS)
        self._plan.border_subtitle = "planning…"
        self.app.in_background(self, self.app.plan, self._show_plan, only_latest="plan", failed=self._show_failure)

    def _show_failure(self, error: WorkbenchError) -> None:
        self._plan.border_subtitle = "no plan"
        self._plan.update(self.app.paint((f"✗ {error.message}\n", "error"), error.fix))

    def _show_plan(self, plan: Plan) -> None:
        app = self.app
        self._plan.border_subtitle = "not ready" if plan.errors else "r starts it"
        facts = two_columns((app.paint((name, "muted")), app.paint(value)) for name, value in plan_facts(plan))
        steps = [app.paint((f"# {step.stage}\n", "muted"), step.shell_line()) for step in plan.steps]
        problems = [check for check in plan.checks if check.level != "ok"]
        urgent: list[RenderableType] = [checks_table(app, problems), Text()] if problems else []
        self._plan.update(
            *urgent,
            facts,
            app.paint(("\nChecks", "heading")),
            checks_table(app, plan.checks[len(problems) :]),
            app.paint(("\nCommands", "heading")),
            *steps,
        )

    def _typed(self, field: Field, recipe: Recipe | None = None) -> str:
        if field is _UNTIL:
            return self.app.state.until if recipe is None else "test"
        value = getattr(recipe or self.app.recipe, field.key)
        if isinstance(value, list):
            return ",".join(value) if field.shape == "names" else shlex.join(value)
        return "" if value is None else str(value)

    def _draw(self, field: Field, width: int) -> Text:
        value, label = self._typed(field), f" {field.key:{8 if width < 44 else 21}} "
        is_chosen, room = value != self._typed(field, Recipe()), width - len(label)
        value = re.sub(r"\b([0-9a-f]{10})[0-9a-f]{30}\b", r"\1", value)
        # The end of a path or a source says more than its start.
        shown = value if len(value) <= room or room < 4 else f"…{value[1 - room :]}"
        return self.app.paint(label, (shown, "accent" if is_chosen else "muted"))

    def on_rows_highlighted(self) -> None:
        if field := self._fields.current:
            self._help.update(self.app.paint((f" {field.flag} ", "primary"), (field.help, "muted")))

    def _set(self, field: Field, text: str) -> None:
        if field is _UNTIL:
            self.app.remember(until=text or "test")
            self.reload()
        elif not text.strip():
            self.app.change_recipe(**{field.key: getattr(Recipe(), field.key)})
        else:
            cleared = self.app.with_changes(set_env=[]) if field.key == "set_env" else self.app.recipe
            self.app.use_recipe(override(cleared, {field.key: text}, Path.cwd()))

    def action_edit(self) -> None:
        field = self._fields.current
        assert field is not None
        if field.choices and field.shape == "text":
            picker = Picker(field.key, [Choice(name, name) for name in field.choices], intro=field.help)
            self.app.push_screen(picker, lambda name: self._set(field, name) if name else None)
            return
        explanation = f"{field.help}\n{', '.join(field.choices) or field.metavar}. Empty means the default."
        self.app.push_screen(Prompt(field.key, explanation, self._typed(field), lambda text: self._set(field, text)))

    def action_reset(self) -> None:
        if field := self._fields.current:
            self._set(field, "")

    def action_copy_command(self) -> None:
        until = [f"--until={self.app.state.until}"] if self.app.state.until != "test" else []
        self.app.copy(shlex.join(["workbench", "run", *as_flags(self.app.recipe), *until]), "the command")

    def action_copy_script(self) -> None:
        app = self.app

        def write() -> str:
            return ScriptWriter(app.home, make_plan(app.home, app.recipe, app.state.until, reuse=False)).write()

        app.in_background(self, write, lambda script: app.copy(script, "the script"))

    def action_save(self) -> None:
        def save(text: str) -> None:
            path = Path(expand_path(text.strip(), Path.cwd()))
            if path.exists():
                raise BadInput(f"{path} already exists.", "Give another name.")
            path.write_text(as_toml(self.app.recipe))
            self.app.tell(f"Saved {path}.")

        self.app.push_screen(Prompt("Save the recipe", "The name of a new file.", "recipe.toml", save))

    def action_load(self) -> None:
        def load(text: str) -> None:
            self.app.use_recipe(load_recipe(Path(expand_path(text.strip(), Path.cwd()))))

        self.app.push_screen(Prompt("Open a recipe", "It replaces the choices on this screen.", "recipe.toml", load))
