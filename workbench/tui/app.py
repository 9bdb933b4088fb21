"""The app: the current recipe, the screens, and the keys that work on all of them.

Screens and the planner are imported when they are first used, so that the first page of commits need not wait.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from textual.binding import Binding
from textual.screen import Screen

from workbench.adapters.sources.spec import parse_source
from workbench.base.debug_log import explained
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.base.vocabulary import Status
from workbench.engine.recipe.model import Recipe
from workbench.features.commits.service import FirstPage
from workbench.features.slurm.jobs import asking_in_background
from workbench.features.tour.screens.panel import TourPanel
from workbench.tui.base import BaseApp
from workbench.tui.monitor import Monitor, News
from workbench.tui.pages.page import Page
from workbench.tui.start import EarlyScreen
from workbench.tui.widgets.header import TABS, Header

if TYPE_CHECKING:
    from workbench.engine.records.folder import RunFolder
    from workbench.engine.records.plan import Plan
    from workbench.engine.records.record import Record
    from workbench.engine.runs.watch import Watch
    from workbench.features.tour.screens.guide import Guide
    from workbench.features.tour.service import Tour

T = TypeVar("T")
_LOOK_SECONDS = 0.5


_MODULES = {
    "commits": "commits.screens.commits",
    "recipe": "launch.screens",
    "tests": "jax_tests.screens",
    "runs": "history.screens.runs",
    "wheels": "environments.screens",
    "machine": "machine.screens",
    "bisect": "bisect.screens",
    "matrix": "matrix.screens",
}


def _screen(name: str) -> Callable[[], Screen[Any]]:
    return lambda: getattr(import_module(f"workbench.features.{_MODULES[name]}"), f"{name.capitalize()}Screen")()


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
        Binding("colon", "command", show=False, key_display=":", tooltip="Run any workbench command on the terminal"),
        Binding("T", "tour", show=False, tooltip="Begin, leave or resume the tour"),
        Binding("ctrl+n", "tour_next", show=False, tooltip="Go to the tour's next step"),
        Binding("E", "tour_edit(False)", show=False, tooltip="Open the file of the tour's step in $EDITOR"),
        Binding("A", "tour_edit(True)", show=False, tooltip="Have the tour's edit made for you"),
    ]

    def __init__(
        self,
        home: Home,
        recipe: Recipe | None = None,
        first_page: FirstPage | None = None,
        early: EarlyScreen | None = None,
        tour: "Tour | None" = None,
    ) -> None:
        super().__init__(home, early)
        self.first_page = first_page
        self.machine_summary = "looking for GPUs…"
        self._live: list[Record] = []
        self._monitor = Monitor(home)
        self._progress: dict[int, str] = {}
        self._watch: Watch | None = None
        self._has_missed_news = False
        self._while_open = ExitStack()
        self._is_starting = False
        self._to_fetch = ""
        self._first_tour = tour
        self.guide: Guide | None = None
        if recipe is not None:
            self.remember(recipe=recipe, screen="commits", open_run=None, is_touring=False)

    def on_unmount(self) -> None:
        self._while_open.close()

    def on_mount(self) -> None:
        self._while_open.enter_context(asking_in_background())
        self.theme_changed_signal.subscribe(self, lambda _theme: self._reload())
        if not (self.state.screen == "runs" and self.state.open_run and self.open_run(self.state.open_run)):
            self.action_go(self.state.screen if self.state.screen in TABS else TABS[0])
        if self._first_tour:
            self._guide_through(self._first_tour)
        elif self.state.is_touring:
            self.action_tour()
        elif self.state.recipe is None:
            self.action_welcome()
        self.set_timer(0.3, self.look_at_machine)
        self.set_timer(0.3, self._look_at_runs)

    # The recipe

    @property
    def recipe(self) -> Recipe:
        return self.state.recipe or Recipe()

    def with_changes(self, **changes: Any) -> Recipe:
        return self.recipe.replace(**changes)

    def change_recipe(self, **changes: Any) -> None:
        self.use_recipe(self.with_changes(**changes))

    def use_recipe(self, recipe: Recipe) -> None:
        self.remember(recipe=recipe)
        if self._watch:
            self._watch = None
            self.tell("The recipe changed, so watching has stopped. Press w to watch again.")
        self._reload()

    def plan(self, recipe: Recipe | None = None) -> "Plan":
        from workbench.engine.planning.planner import make_plan

        return make_plan(self.home, recipe or self.recipe, self.state.until, self.show_progress)

    def action_welcome(self) -> None:
        from workbench.features.tour.screens.welcome import TOUR, first_recipe, welcome_dialog

        def begin(recipe: Recipe) -> None:
            self._to_fetch = parse_source(recipe.jax).repo
            self.use_recipe(recipe)
            self.action_go("commits")

        def chosen(choice: str | None) -> None:
            if choice == TOUR:
                if self.guide is None:
                    self.action_tour()
            elif choice:
                self.in_background(self, lambda: first_recipe(self.home, choice), begin)

        self.push_screen(welcome_dialog(), chosen)

    def take_wish_to_fetch(self, repo: str) -> bool:
        """True once for the repository that the user has just asked for."""
        is_wished, self._to_fetch = repo == self._to_fetch, "" if repo == self._to_fetch else self._to_fetch
        return is_wished

    # The tour

    def action_tour(self) -> None:
        from workbench.features.tour.service import Tour

        def begin(tour: Tour) -> None:
            if tour.is_new or not self.state.is_touring:
                self.use_recipe(tour.recipe)
            self._guide_through(tour)

        if self.guide:
            self.guide.leave()
            self.tell("T or 'workbench tour' goes on from here.")
        else:
            self.in_background(self, lambda: Tour(self.home, self.state.tour), begin, only_latest="tour")

    def _guide_through(self, tour: "Tour") -> None:
        from workbench.features.tour.screens.guide import Guide

        self.guide = Guide(self, tour)
        self.remember(tour=tour.file, is_touring=True)
        self.refresh_frame()

    def action_tour_next(self) -> None:
        if self.guide:
            self.guide.move_on()

    def action_tour_edit(self, for_me: bool) -> None:
        if self.guide and for_me:
            self.guide.tour.make_edit()
            self.tell("The edit is made.")
        elif self.guide:
            self.open_editor(self.guide.tour.place_of_edit())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self.guide is not None or not action.startswith("tour_")

    # Screens

    @property
    def page(self) -> Page | None:
        """None under a dialog, and while the app starts or ends."""
        return self.screen if self.screen_stack and isinstance(self.screen, Page) else None

    def action_command(self) -> None:
        from workbench.tui.dialogs import Prompt, words_of

        def run(text: str) -> None:
            words = words_of(text)
            self.call_later(self.run_workbench, *(words[words[:1] == ["workbench"] :] or ["--help"]))

        self.push_screen(Prompt("workbench …", "Any command, such as: explain ci.log. Empty lists them.", "", run))

    def action_go(self, name: str) -> None:
        """Another screen is found as it was left. The key of the current one leads back to its top."""
        self.remember(screen=name, open_study=self.state.open_study if name == self.state.screen else None)
        if self.current_mode != name:
            self.switch_mode(name)
            return
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def open_run(self, number: int) -> bool:
        from workbench.engine.records.folder import RunFolder
        from workbench.features.history.screens.run import RunScreen

        folder = RunFolder(self.home, number)
        try:
            if (record := folder.read()) is None:
                if problem := folder.problem():
                    self.report(problem)
                return False
            screen = RunScreen(folder, record)
        except OSError as error:
            self.report(explained(error))
            return False
        # Once to get there, and once to close the run that was open.
        self.action_go("runs")
        self.action_go("runs")
        self.push_screen(screen)
        return True

    def _reload(self) -> None:
        if self.page:
            self.page.reload()
        self._refresh_header()

    # The header

    def refresh_frame(self) -> None:
        for screen in self.screen_stack:
            for panel in screen.query(TourPanel):
                panel.show_step()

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
        doing = stage.name + share if stage and record.status == Status.RUNNING else "queued"
        return f"{watching}● run {record.id} {doing}" + (f" +{others}" if others else "")

    def look_at_machine(self) -> None:
        def look() -> str:
            from workbench.engine.planning.machine import Machine

            machine = Machine(self.home, self.recipe)
            return f"{machine.detection.summary()} · {f'ROCm {machine.rocm.version}' if machine.rocm else 'no ROCm'}"

        def show(summary: str) -> None:
            self.machine_summary = summary
            self._refresh_header()

        self.in_background(self, look, show, failed=lambda error: show(error.message))

    # Runs

    def _look_at_runs(self) -> None:
        self.in_background(self, self._monitor.look, self._take_news, failed=self._look_again)

    def _look_again(self, error: WorkbenchError) -> None:
        self.set_timer(_LOOK_SECONDS, self._look_at_runs)
        self._has_missed_news = True
        self.report(error)

    def _take_news(self, news: News) -> None:
        self.set_timer(_LOOK_SECONDS, self._look_at_runs)
        before, self._live = self.activity(), news.live
        for line in news.studies:
            self.bell()
            self.tell(line)
        for record in (record for record in news.ended if not record.study):
            if record.status != Status.CANCELLED:
                self.bell()
            if record.id != self.state.open_run or self.current_mode != "runs":
                self.tell(f"Run {record.id} {record.status}: {record.outcome()}")
        if (news.has_changed or self._has_missed_news) and self.page:
            self._has_missed_news = False
            self.page.runs_changed()
        if self.activity() != before:
            self._refresh_header()

    def action_run(self) -> None:
        if self.state.recipe is None:
            self.action_welcome()
        elif self.page:
            self.page.start()

    def start(self, make_plan: Callable[[], "Plan"]) -> None:
        def launch() -> "RunFolder":
            from workbench.engine.runs.launch import start_run

            return start_run(self.home, make_plan())

        self.launch("run", launch, lambda folder: self.open_run(folder.id))

    def launch(self, what: str, begin: Callable[[], T], then: Callable[[T], object]) -> None:
        def ended(outcome: T | WorkbenchError) -> None:
            from workbench.tui.dialogs import TextDialog

            self._is_starting = False
            self._refresh_header()
            if not isinstance(outcome, WorkbenchError):
                then(outcome)
                return
            hint = "\n\nThe Recipe screen (2) has every flag, skip_check among them."
            self.push_screen(TextDialog(f"The {what} did not start", self.paint(str(outcome), (hint, "muted"))))

        if not self._is_starting:
            self._is_starting = True
            self._refresh_header()
            self.in_background(self, begin, ended, failed=ended)

    def action_watch(self) -> None:
        from workbench.engine.runs.watch import POLL_SECONDS, Watch

        def poll(watch: Watch) -> None:
            def polled(outcome: "RunFolder | WorkbenchError | None") -> None:
                if isinstance(outcome, WorkbenchError):
                    self.report(outcome)
                elif outcome and (self.current_mode == "runs" or outcome is watch.first_run) and self.page:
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
