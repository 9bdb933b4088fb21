"""The Recipe screen: the choices on the left, and what follows from them on the right."""

from textual.binding import Binding

from workbench.base.checks import Check
from workbench.engine.planning.planner import make_plan
from workbench.features.launch.report import outlook_report
from workbench.features.launch.script import ScriptWriter
from workbench.tui.drawing import key_hints
from workbench.tui.form.sections import Section, recipe_sections
from workbench.tui.outlook import OutlookWatch
from workbench.tui.pages.form import Form
from workbench.tui.widgets.pane import Pane


class RecipeScreen(Form):
    BINDINGS = [
        Binding("Y", "copy_script", "Copy script", show=False, tooltip="Copy a shell script that needs no workbench"),
    ]

    def __init__(self) -> None:
        self._plan = Pane(id="plan")
        super().__init__(self._plan)
        self._next_run = OutlookWatch(self, self._show_outlook)

    def sections(self) -> list[Section]:
        return recipe_sections(self.host.recipe, self.host.state.until)

    def resolved(self, name: str) -> str:
        return self._next_run.resolved(name)

    def checks(self) -> list[Check]:
        return self._next_run.checks

    def on_mount(self) -> None:
        self.fields.border_title = "Recipe"
        self._plan.border_title = "What r will do"

    def reload(self) -> None:
        super().reload()
        self._next_run.plan_again()

    def runs_changed(self) -> None:
        self._next_run.plan_again()

    def _show_outlook(self) -> None:
        next_run = self._next_run
        hints = key_hints(self.host, *next_run.fix_hints())
        verdict = next_run.verdict(self.host)
        self.fields.border_subtitle = hints + self.host.paint("  ") + verdict if hints else verdict
        self.fields.refresh()
        self._plan.border_subtitle = hints
        if next_run.failure:
            self._plan.show_failure(next_run.failure)
        elif next_run.outlook:
            self._plan.show_report(outlook_report(next_run.outlook))

    def action_copy_script(self) -> None:
        host = self.host
        recipe = host.recipe

        def write() -> str:
            return ScriptWriter(host.home, make_plan(host.home, recipe, host.state.until, reuse=False)).write()

        host.in_background(self, write, lambda script: host.copy(script, "the script"))
