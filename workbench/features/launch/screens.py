"""The Recipe screen: the choices on the left, and the plan that follows from them on the right."""

from pathlib import Path

from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding

from workbench.base.errors import WorkbenchError
from workbench.base.vocabulary import Level
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.keys import KEYS, keys_only_for
from workbench.engine.recipe.model import DEBUG_KEYS, Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.records.plan import Plan
from workbench.features.launch.report import plan_facts
from workbench.features.launch.script import ScriptWriter
from workbench.features.maxtext.options import AUTO, MaxTextOptions
from workbench.tui.pages.form import Form, fields_named
from workbench.tui.widgets.pane import Pane, checks_table, two_columns

_FIRST = (
    "jax",
    "xla",
    "build",
    "backend",
    "gfx",
    "rocm",
    "python",
    "env",
    "suite",
    "test",
    "symbols",
    "until",
    "command",
)
_SECTIONS = {
    "Recipe": fields_named(
        *_FIRST, *(key for key in keys_only_for("") if key not in _FIRST and KEYS[key].FITS_ONE_LINE)
    ),
    "MaxText": fields_named(
        "maxtext", "maxtext_option", "python", "env", "gpus", "set_env", "command_timeout", *DEBUG_KEYS
    ),
    "Debug switches": fields_named(*DEBUG_KEYS, "symbols"),
}


class RecipeScreen(Form):
    BINDINGS = [
        Binding("m", "section('MaxText')", "MaxText", tooltip="The form for a short MaxText run"),
        Binding("d", "section('Debug switches')", "Debug", tooltip="Logs, HLO dumps, symbols, backtraces and traces"),
        Binding("escape", "section('Recipe')", "Back to the whole recipe", show=False),
        Binding("Y", "copy_script", show=False, tooltip="Copy a shell script that needs no workbench"),
    ]

    def __init__(self) -> None:
        self._plan = Pane(id="plan")
        self._section = "Recipe"
        super().__init__(self._plan)

    @property
    def recipe(self) -> Recipe:
        recipe = self.app.recipe
        return (
            override(recipe, {"maxtext": recipe[MaxTextOptions].maxtext or AUTO}, Path.cwd())
            if self._section == "MaxText"
            else recipe
        )

    def start(self) -> None:
        recipe = self.recipe
        self.app.start(lambda: self.app.plan(recipe))

    def action_section(self, name: str) -> None:
        self._section, self.fields.cursor = "Recipe" if name == self._section else name, 0
        self.set_focus(self.fields)
        self.reload()

    def reload(self) -> None:
        recipe = self.recipe
        self.fields.border_title, self._plan.border_title = self._section, "Plan"
        self.fields.show(_SECTIONS[self._section], self.fields.cursor)
        self._plan.border_subtitle = "planning…"
        self.app.in_background(
            self, lambda: self.app.plan(recipe), self._show_plan, only_latest="plan", failed=self._show_failure
        )

    def _show_failure(self, error: WorkbenchError) -> None:
        self._plan.border_subtitle = "no plan"
        self._plan.update(self.app.paint((f"✗ {error.message}\n", "error"), error.fix))

    def _show_plan(self, plan: Plan) -> None:
        app = self.app
        self._plan.border_subtitle = "not ready" if plan.errors else "r starts it"
        facts = two_columns((app.paint((name, "muted")), app.paint(value)) for name, value in plan_facts(plan))
        steps = [app.paint((f"# {step.stage}\n", "muted"), step.shell_line()) for step in plan.steps]
        problems = [check for check in plan.checks if check.level != Level.OK]
        urgent: list[RenderableType] = [checks_table(app, problems), Text()] if problems else []
        self._plan.update(
            *urgent,
            facts,
            app.paint(("\nChecks", "heading")),
            checks_table(app, plan.checks[len(problems) :]),
            app.paint(("\nCommands", "heading")),
            *steps,
        )

    def action_copy_script(self) -> None:
        app = self.app

        def write() -> str:
            return ScriptWriter(app.home, make_plan(app.home, self.recipe, app.state.until, reuse=False)).write()

        app.in_background(self, write, lambda script: app.copy(script, "the script"))
