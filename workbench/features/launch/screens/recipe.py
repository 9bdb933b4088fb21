"""The Recipe screen: the choices on the left, and the plan that follows from them on the right."""

from pathlib import Path
from typing import Any

from textual.binding import Binding

from workbench.base.errors import WorkbenchError
from workbench.engine.features import FormSectionSpec, installed_features
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.keys import KEYS, Key, keys_only_for
from workbench.engine.recipe.model import DEBUG_KEYS, Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.records.plan import Plan
from workbench.features.launch.report import plan_report
from workbench.features.launch.script import ScriptWriter
from workbench.tui.bindings import add_bindings
from workbench.tui.pages.form import Form, fields_named
from workbench.tui.poller import PreviewPoller
from workbench.tui.widgets.pane import Pane

_WHOLE_RECIPE = "Recipe"
_FIRST_FIELDS = (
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
_DEBUG_SECTION = FormSectionSpec(
    title="Debug switches",
    key="d",
    label="Debug",
    help="Logs, HLO dumps, symbols, backtraces and traces",
    fields=[*DEBUG_KEYS, "symbols"],
)


def _all_fields() -> list[Key[Any]]:
    others = [name for name in keys_only_for("") if name not in _FIRST_FIELDS and KEYS[name].FITS_ONE_LINE]
    return fields_named(*_FIRST_FIELDS, *others)


def _binding_of(section: FormSectionSpec) -> Binding:
    return Binding(section.key, f"section({section.title!r})", section.label, tooltip=section.help)


class RecipeScreen(Form):
    BINDINGS = [
        Binding("escape", f"section({_WHOLE_RECIPE!r})", "Back to the whole recipe", show=False),
        Binding("Y", "copy_script", show=False, tooltip="Copy a shell script that needs no workbench"),
    ]

    def __init__(self) -> None:
        self._plan = Pane(id="plan")
        super().__init__(self._plan)
        added = [section for feature in installed_features() for section in feature.form_sections]
        self._sections = {section.title: section for section in (*added, _DEBUG_SECTION)}
        # None while the whole recipe is shown.
        self._section: FormSectionSpec | None = None
        self._planner = PreviewPoller(self, self._preview, self._show_plan, self._show_failure)
        add_bindings(self, map(_binding_of, self._sections.values()))

    @property
    def recipe(self) -> Recipe:
        recipe = self.host.recipe
        section = self._section
        if section is None or section.defaults is None:
            return recipe
        unset = {name: text for name, text in section.defaults.items() if not recipe.value(name)}
        return override(recipe, unset, Path())

    def start(self) -> None:
        self.host.start_recipe(self.recipe)

    def action_section(self, title: str) -> None:
        """Show a section, or the whole recipe if that section is already shown."""
        chosen = self._sections.get(title)
        self._section = None if chosen is self._section else chosen
        self.fields.cursor = 0
        self.set_focus(self.fields)
        self.reload()

    def reload(self) -> None:
        section = self._section
        self.fields.border_title = section.title if section else _WHOLE_RECIPE
        self.fields.show(fields_named(*section.fields) if section else _all_fields(), self.fields.cursor)
        self._plan.border_title = "Plan"
        self._plan.border_subtitle = "planning…"
        self._planner.restart()

    def _preview(self) -> Plan:
        host = self.host
        return make_plan(host.home, self.recipe, host.state.until, host.show_progress)

    def _show_failure(self, error: WorkbenchError) -> None:
        self._plan.border_subtitle = "no plan"
        self._plan.show_failure(error)

    def _show_plan(self, plan: Plan) -> None:
        self._plan.border_subtitle = "not ready" if plan.errors else "r starts it"
        self._plan.show_report(plan_report(plan))

    def action_copy_script(self) -> None:
        host = self.host
        recipe = self.recipe

        def write() -> str:
            return ScriptWriter(host.home, make_plan(host.home, recipe, host.state.until, reuse=False)).write()

        host.in_background(self, write, lambda script: host.copy(script, "the script"))
