"""The app: the current recipe, the screens, and the keys that work on all of them.

Screens and the planner are imported when they are first used, so that the first page of commits need not wait.
"""

import threading
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import msgspec
from textual.binding import Binding
from textual.screen import Screen

from workbench.errors import WorkbenchError
from workbench.recipe.model import Recipe, parse_source
from workbench.settings import Home
from workbench.tui.base import BaseApp
from workbench.tui.browsing import FirstPage
from workbench.tui.monitor import Monitor, News
from workbench.tui.screens.page import Page
from workbench.tui.start import EarlyScreen
from workbench.tui.widgets.header import TABS, Header

if TYPE_CHECKING:
    from workbench.runs.folder import RunFolder
    from workbench.runs.plan import Plan
    from workbench.runs.record import Record
    from workbench.runs.watch import Watch


def _screen(name: str) -> Callable[[], Screen[Any]]:
    return lambda: getattr(import_module(f"workbench.tui.screens.{name}"), f"{name.capitalize()}Screen")()


class WorkbenchApp(BaseApp):
    TITLE = "workbench"
    MODES = {name: _screen(name) for name in TABS}
    BINDINGS = [
        Binding("r", "run", "Run", tooltip="Build and test the current recipe"),
        Binding("w", "watch", show=False, tooltip="Run again on every save, or stop doing so"),
        *(
            Binding(str(key), f"go('{name}')", show=False, tooltip=f"Go to {name.capitalize()}")
            for key, name in enumerate(TABS, 1)
        ),
        Binding("P", "welcome", show=False, tooltip="Start over with the practice project or a repository"),
    ]

    def __init__(
        self,
        home: Home,
        recipe: Recipe | None = None,
        first_page: FirstPage | None = None,
        early: EarlyScreen | None = None,
    ) -> None:
        super().__init__(home, early)
        self.first_page = first_page
        self.machine_summary = "looking for GPUs…"
        self._live: list[Record] = []
        self._monitor = Monitor(home)
        self._progress: dict[int, str] = {}
        self._watch: Watch | None = None
        self._is_starting = False
        self._to_fetch = ""
        if recipe is not None:
            self.remember(recipe=recipe, screen="commits", open_run=None)

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _theme: self._reload())
        if not (self.state.screen == "runs" and self.state.open_run and self.open_run(self.state.open_run)):
            self.action_go(self.state.screen if self.state.screen in TABS else TABS[0])
        if self.state.recipe is None:
            self.action_welcome()
        self.set_timer(0.3, self.look_at_machine)
        self.set_timer(0.3, self._look_at_runs)

    # The recipe

    @property
    def recipe(self) -> Recipe:
        return self.state.recipe or Recipe()

    def with_changes(self, **changes: Any) -> Recipe:
        return msgspec.structs.replace(self.recipe, **changes)

    def change_recipe(self, **changes: Any) -> None:
        self.use_recipe(self.with_changes(**changes))

    def use_recipe(self, recipe: Recipe) -> None:
        self.remember(recipe=recipe)
        if self._watch:
            self._watch = None
            self.tell("The recipe changed, so watching has stopped. Press w to watch again.")
        self._reload()

    def plan(self) -> "Plan":
        from workbench.runs.planning.planner import make_plan

        return make_plan(self.home, self.recipe, self.state.until, self.show_progress)

    def action_welcome(self) -> None:
        from workbench.tui.welcome import first_recipe, welcome_dialog

        def begin(recipe: Recipe) -> None:
            self._to_fetch = parse_source(recipe.jax).repo
            self.use_recipe(recipe)
            self.action_go("commits")

        def chosen(choice: str | None) -> None:
            if choice:
                self.in_background(self, lambda: first_recipe(self.home, choice), begin)

        self.push_screen(welcome_dialog(), chosen)

    def take_wish_to_fetch(self, repo: str) -> bool:
        """True once for the repository that the user has just asked for."""
        is_wished, self._to_fetch = repo == self._to_fetch, "" if repo == self._to_fetch else self._to_fetch
        return is_wished

    # Screens

    def action_go(self, name: str) -> None:
        """Another screen is found as it was left. The key of the current one leads back to its top."""
        self.remember(screen=name)
        if self.current_mode != name:
            self.switch_mode(name)
            return
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def open_run(self, number: int) -> bool:
        from workbench.runs.folder import RunFolder
        from workbench.tui.screens.run import RunScreen

        folder = RunFolder(self.home, number)
        if (record := folder.read()) is None or not folder.log.exists():
            return False
        # Once to get there, and once to close the run that was open.
        self.action_go("runs")
        self.action_go("runs")
        self.push_screen(RunScreen(folder, record))
        return True

    def _reload(self) -> None:
        if isinstance(self.screen, Page):
            self.screen.reload()
        self._refresh_header()

    # The header

    def _refresh_header(self) -> None:
        for screen in self.screen_stack:
            screen.query(Header).refresh()

    def show_progress(self, message: str) -> None:
        """May be called from any thread. The message goes when that thread's work ends."""
        self._progress[threading.get_ident()] = message
        self.call_later(self._refresh_header)

    def background_work_ended(self) -> None:
        if self._progress.pop(threading.get_ident(), None):
            self.call_later(self._refresh_header)

    def say_later(self, message: str) -> None:
        """May be called from any thread."""
        self.call_later(self.tell, message)

    def activity(self) -> str:
        if messages := [*self._progress.values(), *["planning…"] * self._is_starting]:
            return messages[0]
        watching = "watching · " if self._watch else ""
        if not self._live:
            return f"{watching}nothing running"
        record, others = self._live[0], len(self._live) - 1
        stage, progress = record.current_stage, record.progress
        share = f" {progress.done / progress.total:.0%}" if progress and progress.total else ""
        doing = stage.name + share if stage and record.status == "running" else "queued"
        return f"{watching}● run {record.id} {doing}" + (f" +{others}" if others else "")

    def look_at_machine(self) -> None:
        def look() -> str:
            from workbench.runs.machine import Machine

            machine = Machine(self.home, self.recipe)
            return f"{machine.detection.summary()} · {f'ROCm {machine.rocm.version}' if machine.rocm else 'no ROCm'}"

        def show(summary: str) -> None:
            self.machine_summary = summary
            self._refresh_header()

        self.in_background(self, look, show, failed=lambda error: show(error.message))

    # Runs

    def _look_at_runs(self) -> None:
        self.in_background(self, self._monitor.look, self._take_news)

    def _take_news(self, news: News) -> None:
        before, self._live = self.activity(), news.live
        for record in news.ended:
            if record.status != "cancelled":
                self.bell()
            if record.id != self.state.open_run or self.current_mode != "runs":
                self.tell(f"Run {record.id} {record.status}: {record.outcome()}")
        if news.has_changed and isinstance(self.screen, Page):
            self.screen.runs_changed()
        if self.activity() != before:
            self._refresh_header()
        self.set_timer(0.5, self._look_at_runs)

    def action_run(self) -> None:
        if self.state.recipe is None:
            self.action_welcome()
        else:
            self.start(self.plan)

    def start(self, make_plan: Callable[[], "Plan"]) -> None:
        def launch() -> "RunFolder":
            from workbench.runs.launch import start_run

            return start_run(self.home, make_plan())

        def ended(outcome: "RunFolder | WorkbenchError") -> None:
            from workbench.tui.dialogs import TextDialog

            self._is_starting = False
            self._refresh_header()
            if not isinstance(outcome, WorkbenchError):
                self.open_run(outcome.id)
                return
            hint = "\n\nThe Recipe screen (2) has every flag, skip_check among them."
            self.push_screen(TextDialog("The run did not start", self.paint(str(outcome), (hint, "muted"))))

        if not self._is_starting:
            self._is_starting = True
            self._refresh_header()
            self.in_background(self, launch, ended, failed=ended)

    def action_watch(self) -> None:
        from workbench.runs.watch import POLL_SECONDS, Watch

        def poll(watch: Watch) -> None:
            def polled(outcome: "RunFolder | WorkbenchError | None") -> None:
                if isinstance(outcome, WorkbenchError):
                    self.report(outcome)
                elif (
                    outcome
                    and (self.current_mode == "runs" or outcome is watch.first_run)
                    and isinstance(self.screen, Page)
                ):
                    self.open_run(outcome.id)
                self.set_timer(POLL_SECONDS, lambda: poll(watch))

            if self._watch is watch:
                self.in_background(self, watch.poll, polled, failed=polled)

        def begin(watch: Watch) -> None:
            self._watch = watch
            self._refresh_header()
            poll(watch)

        if self._watch:
            self._watch = None
            self._refresh_header()
        else:
            self.in_background(self, lambda: Watch(self.home, self.recipe, self.state.until), begin)
