"""The Wheels screen: the environments, and the store."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.envs.environment import Environment, EnvState, list_environments
from workbench.adapters.envs.verify import Damage, find_damage
from workbench.adapters.store.wheels import Entry, Store
from workbench.adapters.wheels.inspection import Inspection, inspect_wheel
from workbench.base.errors import BadInput
from workbench.base.process import Console, PlainConsole
from workbench.base.settings import parse_size
from workbench.base.text import ago, counted, size
from workbench.engine.runs import switch
from workbench.features.environments.cleanup import clean_up, plan_cleanup
from workbench.features.environments.inventory import wheel_users
from workbench.features.environments.leftovers import find_leftovers
from workbench.features.environments.model import Cleanup, Leftover
from workbench.tui.dialogs import Choice, Confirm, Picker, Prompt, TextDialog, words_of
from workbench.tui.pages.page import Page
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.rows import Rows


class WheelsScreen(Page):
    AUTO_FOCUS = "#store"
    BINDINGS = [
        Binding("s", "switch", "Switch", tooltip="Give the marked environment this wheel, and those built with it"),
        Binding("u", "roll_back", "Roll back", tooltip="Give the marked environment the wheels that it had before"),
        Binding("S", "shell", "Shell", tooltip="Open a shell in the marked environment"),
        Binding("v", "verify", "Verify", tooltip="Check the marked environment's files against its wheels"),
        Binding("e", "execute", show=False, tooltip="Run a command in the marked environment"),
        Binding("U", "originals", show=False, tooltip="Put back the packages that your own environment had"),
        Binding("i", "inspect", "Inspect", tooltip="Show the wheel's gfx targets and libraries"),
        Binding("slash", "search", show=False, key_display="/", tooltip="Search the stored wheels"),
        Binding("x", "clean", "Free space", tooltip="Remove the least recently used wheels and caches"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._envs = Rows(self._draw_environment, id="envs", empty="There are no environments yet. A run makes one.")
        self._wheels = Rows(self._draw_wheel, id="store", empty="No wheels are stored yet. Press r to start a run.")
        self._details = Pane(id="details")
        self._details.can_focus = False
        self._users: dict[str, list[str]] = {}
        self._store = Store(self.app.home)

    def body(self) -> ComposeResult:
        self._envs.border_title = "Environments"
        yield self._envs
        yield self._wheels
        yield self._details

    def runs_changed(self) -> None:
        self.reload()

    def reload(self) -> None:
        home = self.app.home

        def show(found: tuple[list[EnvState], list[Entry], dict[str, list[str]]]) -> None:
            states, entries, self._users = found
            marked = self._envs.current
            names = [state.spec.name for state in states]
            self._envs.show(states, names.index(marked.spec.name) if marked and marked.spec.name in names else 0)
            self._wheels.border_title = f"Store: {counted(len(entries), 'wheel')}, {size(sum(e.size for e in entries))}"
            self._wheels.show(sorted(entries, key=lambda entry: -entry.created))

        self.app.in_background(
            self, lambda: (list_environments(home), self._store.entries(), wheel_users(home)), show, only_latest="store"
        )

    def _draw_environment(self, state: EnvState, _width: int) -> Text:
        mark = ("▶ " if state is self._envs.current else "  ", "accent")
        held = counted(len(state.wheels), "wheel") + (f" from run {state.run}" if state.run else "")
        return self.app.paint(mark, (f"{state.spec.name:22} ", "primary"), f"{held:22} ", (state.spec.python, "muted"))

    def _draw_wheel(self, entry: Entry, _width: int) -> Text:
        marked = self._envs.current
        is_in = marked is not None and marked.spec.name in self._users.get(entry.key, [])
        mark = ("● " if is_in else "○ " if entry.key in self._users else "  ", "accent")
        made = f"run {entry.run}" if entry.run else "prebuilt"
        return self.app.paint(
            mark, f"{entry.title:27} {size(entry.size):>7}  ", (f"{made:9}", "primary"), (entry.origin, "muted")
        )

    def on_rows_highlighted(self) -> None:
        self._wheels.refresh()
        if entry := self._wheels.current:
            used = f"Last used {ago(time.time() - self._store.last_used(entry))}. "
            users = f"In {', '.join(self._users[entry.key])}." if entry.key in self._users else "In no environment."
            self._details.border_title = self.app.paint(entry.name)
            self._details.update(
                self.app.paint(f"From {entry.origin}.\n{used}{users}\n", (f"sha256 {entry.sha256}", "muted"))
            )

    def _marked(self) -> EnvState:
        if (state := self._envs.current) is None:
            raise BadInput("There is no environment yet.", "A run makes one.")
        return state

    def action_shell(self) -> None:
        self.app.run_workbench("shell", "--env", self._marked().spec.name, pause=False)

    def action_execute(self) -> None:
        name = self._marked().spec.name

        def run(text: str) -> None:
            self.app.call_later(self.app.run_workbench, "exec", "--env", name, "--", *words_of(text))

        self.app.push_screen(Prompt(f"Run in '{name}'", "A command, such as: pip install flax", "", run))

    def action_verify(self) -> None:
        environment = Environment(self.app.home, self._marked().spec)

        def show(found: list[Damage]) -> None:
            restore = partial(self._change_environment, switch.restore, "Restored")
            if found:
                self.app.push_screen(Confirm("Restore the wheels?", "\n".join(map(str, found)), restore))
            else:
                self.app.tell(f"'{environment.spec.name}' has exactly its wheels.")

        self.app.in_background(self, lambda: find_damage(environment), show)

    def action_originals(self) -> None:
        self._change_environment(switch.put_originals_back, "Put the earlier packages back in")

    def _change_environment(self, change: Callable[[Environment, Console], object], done: str) -> None:
        state = self._marked()
        environment = Environment(self.app.home, state.spec)

        def changed(_: object) -> None:
            self.app.tell(f"{done} '{state.spec.name}'.")
            self.reload()

        def begin() -> None:
            self.app.in_background(self, lambda: change(environment, PlainConsole(self.app.say_later)), changed)

        if state.spec.is_ours:
            begin()
        else:
            self.app.push_screen(
                Confirm("Change your own environment?", f"This installs into {state.spec.python}.", begin)
            )

    def action_switch(self) -> None:
        def change(environment: Environment, console: Console) -> None:
            assert entry is not None
            switch.switch(environment, switch.wheels_beside(self.app.home, entry, environment), console, entry.run)

        if entry := self._wheels.current:
            self._change_environment(change, "Switched")
        else:
            self.app.tell("There is no wheel to switch to yet.")

    def action_roll_back(self) -> None:
        self._change_environment(switch.roll_back, "Rolled back")

    def action_search(self) -> None:
        choices = [Choice(str(index), entry.title, entry.origin) for index, entry in enumerate(self._wheels.items)]
        self.app.push_screen(Picker("Wheels", choices), lambda index: self._wheels.go_to(int(index)) if index else None)

    def action_inspect(self) -> None:
        def show(found: Inspection) -> None:
            self.app.push_screen(TextDialog(f"{found.name} {found.version}", self.app.paint("\n".join(found.lines()))))

        if entry := self._wheels.current:
            self.app.tell(f"Reading {entry.title}…")
            self.app.in_background(self, lambda: inspect_wheel(Path(self._store.file(entry))), show)

    def action_clean(self) -> None:
        app = self.app

        def removed(cleanup: Cleanup) -> None:
            app.tell(f"Freed {size(cleanup.freed)}.")
            self.reload()

        def ask(found: tuple[Cleanup, list[Leftover]]) -> None:
            cleanup, leftovers = found
            rest = "\n".join(["", "", "These go only when you ask:", *(leftover.describe() for leftover in leftovers)])
            listing = "".join(f"\n  {item.label()}" for item in cleanup.remove)
            remove = partial(app.in_background, self, lambda: clean_up(app.home, cleanup.limit), removed)
            if listing:
                app.push_screen(Confirm("Remove these?", cleanup.summary() + listing, remove))
            else:
                app.push_screen(TextDialog("Free space", app.paint(cleanup.summary(), rest if leftovers else "")))

        def measure(text: str) -> None:
            limit = parse_size(text)
            app.in_background(self, lambda: (plan_cleanup(app.home, limit), find_leftovers(app.home)), ask)

        app.push_screen(
            Prompt("Free space", "How much may wheels and caches take?", app.home.settings.size_limit, measure)
        )
