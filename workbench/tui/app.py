"""The app: the current recipe, the tabs, and the keys that work on all of them.

The planner is imported where it is first used, on a thread. At the top it would delay the first answered key.
"""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from textual import events
from textual.app import SuspendNotSupported
from textual.binding import Binding
from textual.message_pump import MessagePump
from textual.widget import Widget

from workbench.base.errors import NotReady, WorkbenchError
from workbench.base.settings import Home
from workbench.base.vocabulary import Backend, StageName, Status
from workbench.engine.features import PageSpec, installed_features, load_target
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder, run_numbers
from workbench.engine.records.launcher import all_launchers
from workbench.engine.records.record import Record
from workbench.tui.base import BaseApp
from workbench.tui.bindings import add_bindings, added_actions, binding_of
from workbench.tui.dialogs import Prompt, TextDialog, words_of
from workbench.tui.extension import AppExtension
from workbench.tui.host import Workbench
from workbench.tui.menus import Entry
from workbench.tui.monitor import Monitor, News, describe_live_runs
from workbench.tui.pages.page import RUN_PAGE, RUNS_TAB, Page, make_page, tabs
from workbench.tui.palette import actions_by_page
from workbench.tui.poller import Poller
from workbench.tui.recipe_line import Hardware, recipe_parts
from workbench.tui.starter import Started, Starter
from workbench.tui.state import AppState, load_state
from workbench.tui.terminal import Terminal
from workbench.tui.watcher import Watcher
from workbench.tui.widgets.header import Header, HeaderText

if TYPE_CHECKING:
    from workbench.engine.records.plan import Plan

T = TypeVar("T")
COMMAND_KEY = Binding("colon", "command", "Command", show=False, tooltip="Run any workbench command on the terminal")
# The first page is drawn before the machine and the runs are looked at.
_FIRST_LOOK_SECONDS = 0.3
_LOOK_SECONDS = 0.5
# The time that a page gets to read what it shows, before the palette presses a key on it.
_PAGE_READ_SECONDS = 0.3


def _changed_keys(one: Recipe, other: Recipe) -> str:
    names = one.chosen_values() | other.chosen_values()
    return ", ".join(KEYS[name].label for name in names if one.value(name) != other.value(name))


class WorkbenchApp(BaseApp):
    """Implements `Workbench`, where its methods are described."""

    TITLE = "workbench"
    BINDINGS = [
        Binding("r", "run", "Run", tooltip="Run the recipe that the header shows"),
        Binding("W", "watch", "Watch", show=False, tooltip="Run again on every save, or stop doing so"),
        Binding("u", "undo", "Undo", show=False, tooltip="Undo the last change to the recipe"),
        Binding("U", "redo", "Redo", show=False, tooltip="Make the undone change to the recipe again"),
    ]

    def __init__(self, home: Home, recipe: Recipe | None = None, state: AppState | None = None) -> None:
        """Open on `recipe`, or else as `state` says, which by default is as the app was left."""
        super().__init__(home, state or load_state(home))
        if recipe is not None:
            self.state.open_on(recipe)
        self._state_saver.save_changes()
        # The settings are read once. Here is before there is a UI thread to hold up.
        _ = home.settings
        self._tabs = tabs()
        self._actions = added_actions(None)
        self._extensions: list[AppExtension] = [
            load_target(target)(self) for feature in installed_features() for target in feature.app_extensions
        ]
        self._hardware = Hardware()
        self._undone_recipes: list[Recipe] = []
        self._machine = Poller(self, self._describe_machine, self._show_machine, self._show_machine_failure)
        self._news = Poller(self, Monitor(home).look, self._take_news, self._miss_news)
        self._has_missed_news = False
        self._live_runs: list[Record] = []
        self._progress_by_thread: dict[int, str] = {}
        self._watcher: Watcher | None = None
        self._is_launching = False
        self._starter = Starter(home)
        self._repo_to_fetch = ""
        self._while_open = ExitStack()
        for launcher in all_launchers():
            self._while_open.enter_context(launcher.asking_in_background())
        self._add_tabs_and_keys()

    def _add_tabs_and_keys(self) -> None:
        bindings = []
        for tab in self._tabs:
            self.add_mode(tab.id, partial(make_page, tab.id))
            bindings.append(
                Binding(tab.key, f"go({tab.id!r})", "Go", show=False, tooltip=f"Go to {tab.id.capitalize()}")
            )
        add_bindings(self, [*bindings, COMMAND_KEY])
        add_bindings(self, map(binding_of, self._actions.values()))

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _theme: self._reload())
        last_tab = self.state.screen
        last_run = self.state.open_run
        was_on_run = last_tab == RUNS_TAB and last_run is not None
        # The app opens on its first tab, unless the user left it in the middle of something.
        was_busy = was_on_run or self.state.open_study is not None or self.state.is_touring
        is_known = any(tab.id == last_tab for tab in self._tabs)
        self.go_to_tab(last_tab if was_busy and is_known else self._tabs[0].id)
        if was_on_run and last_run:
            self.open_run(last_run)
        for extension in self._extensions:
            extension.on_start()
        self.set_timer(_FIRST_LOOK_SECONDS, self.look_at_machine)
        self.set_timer(_FIRST_LOOK_SECONDS, self._news.refresh)
        self._news.repeat(_LOOK_SECONDS)

    async def on_unmount(self) -> None:
        self._stop_watching()
        self._while_open.close()

    # The recipe

    @property
    def recipe(self) -> Recipe:
        return self.state.recipe or Recipe()

    def use_recipe(self, recipe: Recipe) -> None:
        for extension in self._extensions:
            recipe = extension.adjust_recipe(self.recipe, recipe)
        self._undone_recipes = []
        self.state.change_recipe(recipe)
        self._recipe_changed()

    def _recipe_changed(self) -> None:
        self.remember()
        if self._watcher:
            self._stop_watching()
            self.tell("The recipe changed, so watching has stopped. Press W to watch again.")
        self.look_at_machine()
        self._reload()

    def action_undo(self) -> None:
        if not self.state.earlier_recipes:
            self.tell("There is no change to the recipe to undo.")
            return
        undone = self.recipe
        self._undone_recipes.append(undone)
        self.state.recipe = self.state.earlier_recipes[-1]
        self.state.earlier_recipes = self.state.earlier_recipes[:-1]
        self._recipe_changed()
        self.tell(f"Undid the change to {_changed_keys(undone, self.recipe)}. U makes it again.")

    def action_redo(self) -> None:
        if not self._undone_recipes:
            self.tell("There is no undone change to make again.")
            return
        self.state.change_recipe(self._undone_recipes.pop())
        self._recipe_changed()

    def request_fetch(self, repo: str) -> None:
        self._repo_to_fetch = repo

    def consume_fetch_request(self, repo: str) -> bool:
        if repo != self._repo_to_fetch:
            return False
        self._repo_to_fetch = ""
        return True

    # What features add

    def extension(self, kind: type[T]) -> T:
        return next(extension for extension in self._extensions if isinstance(extension, kind))

    def extension_panels(self) -> list[Widget]:
        return [panel for extension in self._extensions for panel in extension.panels()]

    def action_added(self, action_id: str) -> None:
        self.actions_taken.add(action_id)
        host: Workbench = self
        load_target(self._actions[action_id].target)(host)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action != "added":
            return True
        return not any(parameters[0] in extension.unavailable_actions() for extension in self._extensions)

    # Pages

    @property
    def _page(self) -> Page | None:
        """The page on top. There is none under a dialog, nor while the app starts or ends."""
        screens = self.screen_stack
        return screens[-1] if screens and isinstance(screens[-1], Page) else None

    @property
    def page_id(self) -> str | None:
        page = self._page
        return page.page_id if page else None

    @property
    def tab(self) -> MessagePump:
        return self.screen_stack[0]

    def action_go(self, page_id: str) -> None:
        # The first tab is where one goes to find one's way again, so nothing may lie on top of it.
        if page_id == self._tabs[0].id:
            self.open_tab_top(page_id)
        else:
            self.go_to_tab(page_id)

    def go_to_tab(self, page_id: str) -> None:
        if page_id != self.state.screen:
            self.remember(screen=page_id, open_study=None)
        if page_id != self.current_mode:
            self.switch_mode(page_id)
            return
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def open_tab_top(self, page_id: str) -> None:
        if page_id != self.current_mode:
            self.go_to_tab(page_id)
        self.go_to_tab(page_id)

    def open_run(self, number: int) -> None:
        def read() -> Record | None:
            folder = RunFolder(self.home, number)
            record = folder.read()
            if record is None and (problem := folder.problem()):
                raise problem
            return record

        def show(record: Record | None) -> None:
            if record:
                self.open_tab_top(RUNS_TAB)
                self.show_run(record)

        self.in_background(self.tab, read, show, holds_keys=True)

    def show_run(self, record: Record) -> None:
        self.show(make_page(RUN_PAGE, record))

    def _reload(self) -> None:
        if self._page:
            self._page.reload()
        self._refresh_header()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded and self._page and self._page.holds_key(event):
            return
        await super().on_event(event)

    def on_app_focus(self) -> None:
        """The user is back from another window, where they may have edited their sources."""
        if self._page:
            self._page.runs_changed()

    # The palette

    def entries_elsewhere(self) -> list[Entry]:
        entries = []
        for page, binding in actions_by_page():
            where = page.key or "…"
            keys = f"{where} {self.get_key_display(binding)}"
            entries.append(Entry(keys, binding.tooltip, partial(self._act_on_page, page, binding)))
        return entries

    async def _act_on_page(self, page: PageSpec, binding: Binding) -> None:
        """Go to the page that has an action, and press its key there."""
        if page.key:
            self.press_on_tab(page.id, binding.key)
        elif page.shows_run and (numbers := await asyncio.to_thread(run_numbers, self.home)):
            record = await asyncio.to_thread(RunFolder(self.home, numbers[0]).record)
            self.show(make_page(page.id, record))
            self.set_timer(_PAGE_READ_SECONDS, partial(self.simulate_key, binding.key))
        else:
            self.tell(f"Open a {page.id} first. The key for that is then {self.get_key_display(binding)}.")

    def press_on_tab(self, page_id: str, key: str) -> None:
        self.open_tab_top(page_id)
        self.set_timer(_PAGE_READ_SECONDS, partial(self.simulate_key, key))

    # The terminal

    def on_terminal(self, work: Callable[[Terminal], int], *, pause: bool = False) -> None:
        def step_aside() -> None:
            try:
                with self.suspend():
                    Terminal(self.home, self).lend(work, pause=pause)
                # If the terminal is resized just as Textual takes it back, the old size can overtake the new one.
                signal.raise_signal(signal.SIGWINCH)
            except SuspendNotSupported:
                self.tell("This terminal can't hand over to another program.")

        # A dialog that asked for this closes first.
        self.call_later(step_aside)

    def action_command(self) -> None:
        def run(words: list[str]) -> None:
            if words[:1] == ["workbench"]:
                words = words[1:]
            argv = [sys.executable, "-P", "-m", "workbench", *(words or ["--help"])]
            self.on_terminal(lambda terminal: terminal.run(argv), pause=True)

        self.show(Prompt("workbench …", "Any command, such as: explain ci.log. Empty lists them.", "", words_of, run))

    # The header

    def header_text(self) -> HeaderText:
        pages = [screen for screen in self.screen_stack if isinstance(screen, Page)]
        record = pages[-1].run_in_header() if pages else None
        if record:
            owner = f"Run {record.id}"
            recipe = record.recipe
            hardware = Hardware(",".join(record.targets), f"ROCm {record.rocm}" if record.rocm else "")
            parts = recipe_parts(recipe, record.until, hardware)
        else:
            owner = "Next"
            recipe = self.recipe
            parts = recipe_parts(recipe, self.state.until, self._hardware)
        added = [word for extension in self._extensions for word in extension.header_words(recipe)]
        return HeaderText(self._tabs, self.current_mode, owner, [*added, *parts], self._activity())

    def _refresh_header(self) -> None:
        for screen in self.screen_stack:
            screen.query(Header).refresh()

    def _activity(self) -> str:
        if messages := list(self._progress_by_thread.values()):
            return messages[0]
        if self._is_launching:
            return "planning…"
        running = describe_live_runs(self._live_runs)
        if self._watcher:
            return f"watching · {running}" if running else "watching"
        return running

    def show_progress(self, message: str) -> None:
        self._progress_by_thread[threading.get_ident()] = message
        self.call_later(self._refresh_header)

    def background_work_ended(self) -> None:
        if self._progress_by_thread.pop(threading.get_ident(), None):
            self.call_later(self._refresh_header)

    def look_at_machine(self) -> None:
        self._machine.restart()

    def _describe_machine(self) -> Hardware:
        recipe = self.recipe
        if recipe.backend != Backend.ROCM:
            return Hardware()
        from workbench.engine.planning.machine import Machine

        machine = Machine(self.home, recipe)
        rocm = f"ROCm {machine.rocm.version}" if machine.rocm else "no ROCm"
        return Hardware(machine.detection.summary(), rocm)

    def _show_machine(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self._refresh_header()

    def _show_machine_failure(self, error: WorkbenchError) -> None:
        self._show_machine(Hardware(error.message))

    # News of runs

    def _take_news(self, news: News) -> None:
        earlier_activity = self._activity()
        self._live_runs = news.live
        for line in news.studies:
            self.bell()
            self.tell(line)
        for record in news.ended:
            if not record.study:
                self._announce_end(record)
        if (news.has_changed or self._has_missed_news) and self._page:
            self._has_missed_news = False
            self._page.runs_changed()
        if self._activity() != earlier_activity:
            self._refresh_header()

    def _miss_news(self, error: WorkbenchError) -> None:
        self._has_missed_news = True
        self.report(error)

    def _announce_end(self, record: Record) -> None:
        if record.status != Status.CANCELLED:
            self.bell()
        is_on_screen = record.id == self.state.open_run and self.current_mode == RUNS_TAB
        if not is_on_screen:
            self.tell(f"Run {record.id} {record.status}: {record.outcome()}")

    # Starting runs

    def action_run(self) -> None:
        if self.state.recipe is None:
            for extension in self._extensions:
                extension.ask_for_recipe()
        elif self._page:
            self._page.start()

    def start_recipe(self, recipe: Recipe, until: StageName | None = None) -> None:
        last_stage = until or self.state.until

        def plan() -> "Plan":
            from workbench.engine.planning.planner import make_plan

            return make_plan(self.home, recipe, last_stage, self.show_progress)

        self.start_run(plan)

    def start_run(self, make_plan: Callable[[], "Plan"]) -> None:
        def show(started: Started) -> None:
            self.open_run(started.run)
            if not started.is_new:
                self.tell(f"Run {started.run} is already doing just that.")

        self.launch("run", lambda: self._starter.start(make_plan()), show)

    def launch(self, noun: str, begin: Callable[[], T], then: Callable[[T], object]) -> None:
        def started(value: T) -> None:
            self._set_launching(False)
            then(value)

        def failed(error: WorkbenchError) -> None:
            self._set_launching(False)
            hint = "\n\nThe Recipe screen (2) shows each check with its fix." if isinstance(error, NotReady) else ""
            self.show(TextDialog(f"The {noun} did not start", self.paint(str(error), (hint, "muted"))))

        if not self._is_launching:
            self._set_launching(True)
            self.in_background(self, begin, started, failed=failed)

    def _set_launching(self, is_launching: bool) -> None:
        self._is_launching = is_launching
        self._refresh_header()

    # Watching

    def action_watch(self) -> None:
        if self._watcher:
            self._stop_watching()
        else:
            self._watcher = Watcher(self, self, self._show_watched_run, self._stop_watching)
            self._refresh_header()

    def _stop_watching(self) -> None:
        if self._watcher:
            self._watcher.stop()
            self._watcher = None
            self._refresh_header()

    def _show_watched_run(self, number: int, is_first: bool) -> None:
        """Open a watch's first run, and its later ones only for a user who is looking at the runs."""
        if self._page and (is_first or self.current_mode == RUNS_TAB):
            self.open_run(number)
