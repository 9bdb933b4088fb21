"""Home, where the app opens: the next run, the runs so far, the environments and the machine."""

from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.adapters.envs.environment import EnvState, is_for_studies, list_environments
from workbench.base.checks import Check
from workbench.engine.recipe.writing import as_command
from workbench.features.dashboard.listing import StudyRow
from workbench.features.dashboard.screens.next_run import NextRun
from workbench.features.dashboard.screens.runs import RunsScreen
from workbench.features.dashboard.screens.story import StoryPane
from workbench.tui.drawing import Hint, key_hints
from workbench.tui.poller import Poller
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.command_box import CommandBox
from workbench.tui.widgets.drawn import Drawn
from workbench.tui.widgets.load_meters import LoadMeters

# Planning takes a core for a moment, which a user who is only passing through must not wait for.
_SECONDS_BEFORE_PLANNING = 0.25


class HomeScreen(RunsScreen):
    IS_BRIEF = True
    BINDINGS = [
        Binding("space", "fold", "Unfold", tooltip="Show the runs of this bisection or matrix, or hide them"),
        Binding("y", "copy_command", "Copy", show=False, tooltip="Copy the next run as a command"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._next_run = NextRun()
        self._story = StoryPane()
        self._command = CommandBox("The next run, as a command")
        self._environments: list[EnvState] = []
        self._environments_panel = Drawn(self._draw_environments, id="home-envs", classes="box")
        self._environments_poller = Poller(self, partial(list_environments, self.host.home), self._show_environments)

    def body(self) -> ComposeResult:
        load = LoadMeters(id="home-load", sets_own_height=True)
        load.border_title = "Machine"
        load.border_subtitle = key_hints(self.host, Hint("6", "More"))
        self._environments_panel.border_title = "Environments"
        self._environments_panel.border_subtitle = key_hints(self.host, Hint("5", "Wheels"))
        status = Vertical(self._environments_panel, load, id="home-status")
        yield TwoColumns(Vertical(self._next_run, self.runs, status), Vertical(self._story, self._command))

    def reload(self) -> None:
        super().reload()
        host = self.host
        self._command.show_command(as_command("run", host.recipe, host.state.until))
        self._story.show_row(self.runs.current, again=True)
        self._environments_poller.refresh()
        self._next_run.watch_plan.forget_other_recipe()
        self.set_timer(_SECONDS_BEFORE_PLANNING, self._plan)

    def runs_changed(self) -> None:
        super().runs_changed()
        self._environments_poller.refresh()
        self._plan()

    def _plan(self) -> None:
        if self.is_current:
            self._next_run.watch_plan.plan_again()

    def checks(self) -> list[Check]:
        return self._next_run.watch_plan.checks

    def on_rows_highlighted(self) -> None:
        self._story.show_row(self.runs.current)

    def _show_environments(self, environments: list[EnvState]) -> None:
        # Each study leaves some of its own, which would crowd out the user's. Wheels lists them all.
        self._environments = [state for state in environments if not is_for_studies(state.spec.name)]
        self._environments_panel.want_lines(max(len(self._environments), 1))
        self._environments_panel.redraw()

    def _draw_environments(self, _width: int, height: int) -> list[Text]:
        paint = self.host.paint
        shown = self._environments[:height]
        longest = max((len(state.spec.name) for state in shown), default=0)
        lines = [paint((f"{state.spec.name:{longest}}  ", "primary"), state.holdings) for state in shown]
        return lines or [paint(("None yet. A run makes one.", "muted"))]

    def action_copy_command(self) -> None:
        self._command.copy()

    def idle_actions(self) -> set[str]:
        return super().idle_actions() | (set() if isinstance(self.runs.current, StudyRow) else {"fold"})

    def action_fold(self) -> None:
        self.runs.toggle_fold()
