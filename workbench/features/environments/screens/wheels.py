"""The Wheels screen: the environments, and the store."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.envs.environment import Environment, EnvState, list_environments
from workbench.adapters.envs.verify import Damage, find_damage
from workbench.adapters.sources.kept import subjects_of
from workbench.adapters.store.wheels import Entry, Store
from workbench.adapters.wheels.inspection import inspect_wheel
from workbench.base.errors import BadInput
from workbench.base.process import Console
from workbench.base.reports.blocks import Report
from workbench.base.settings import parse_size
from workbench.base.text import ago, counted, size
from workbench.engine.runs import switch
from workbench.features.environments import service
from workbench.features.environments.cleanup import clean_up
from workbench.features.environments.inventory import wheel_users
from workbench.features.environments.model import Cleanup
from workbench.features.environments.report import describe_cleanup, gc_report, inspection_report
from workbench.features.environments.screens.changing import change_environment
from workbench.tui.dialogs import Choice, Confirm, Picker, Prompt, ReportDialog, words_of
from workbench.tui.pages.page import Page
from workbench.tui.poller import Poller
from workbench.tui.terminal import Terminal
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.table_rows import Column, TableRows

_ENV_COLUMNS = [
    Column("", 1),
    Column("Name", 18, grows=1),
    Column("Holds", 22),
    Column("Python", 20, grows=3),
]
_WHEEL_COLUMNS = [
    Column("", 1),
    Column("Wheel", 26),
    Column("Size", 7, is_right_aligned=True),
    Column("Made by", 8),
    Column("When", 8, is_right_aligned=True, shown_from=100),
    Column("From", 20, grows=1),
]


class _Holdings(NamedTuple):
    environments: list[EnvState]
    # Newest first.
    wheels: list[Entry]
    # By a wheel's key: the environments that have it.
    users: dict[str, list[str]]
    # By commit.
    subjects: dict[str, str]


class WheelsScreen(Page):
    AUTO_FOCUS = "#store"
    BINDINGS = [
        Binding("I", "switch", "Install", tooltip="Give the marked environment this wheel, and those built with it"),
        Binding("u", "roll_back", "Undo install", tooltip="Give the marked environment the wheels that it had before"),
        Binding("S", "shell", "Shell", tooltip="Open a shell in the marked environment"),
        Binding("V", "verify", "Verify", tooltip="Check the marked environment's files against its wheels"),
        Binding(
            "exclamation_mark", "execute", "Execute", show=False, tooltip="Run a command in the marked environment"
        ),
        Binding("Z", "originals", "Restore", show=False, tooltip="Put back the packages that your own environment had"),
        Binding("i", "inspect", "Inspect", tooltip="Show the wheel's gfx targets and libraries"),
        Binding("slash", "search", "Search", show=False, key_display="/", tooltip="Search the stored wheels"),
        Binding("C", "clean", "Clean up", tooltip="Remove the least recently used wheels and caches"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._envs = TableRows(
            _ENV_COLUMNS,
            self._environment_cells,
            id="envs",
            classes="box",
            empty="There are no environments yet. A run makes one.",
        )
        self._wheels = TableRows(
            _WHEEL_COLUMNS,
            self._wheel_cells,
            id="store",
            classes="box",
            empty="No wheels are stored yet. Press r to start a run.",
        )
        self._details = Pane(id="details")
        self._details.can_focus = False
        self._users: dict[str, list[str]] = {}
        self._subjects: dict[str, str] = {}
        self._store = Store(self.host.home)
        self._holdings = Poller(self, self._read_holdings, self._show_holdings)

    def body(self) -> ComposeResult:
        self._envs.border_title = "Environments"
        yield self._envs
        yield self._wheels
        yield self._details

    def runs_changed(self) -> None:
        self.reload()

    def reload(self) -> None:
        self._holdings.refresh()

    def _read_holdings(self) -> _Holdings:
        home = self.host.home
        wheels = sorted(self._store.entries(), key=lambda entry: entry.created, reverse=True)
        subjects = subjects_of(home, (commit for entry in wheels for commit in entry.commits.values()))
        return _Holdings(list_environments(home), wheels, wheel_users(home), subjects)

    def _show_holdings(self, holdings: _Holdings) -> None:
        self._users = holdings.users
        self._subjects = holdings.subjects
        marked = self._envs.current
        names = [state.spec.name for state in holdings.environments]
        cursor = names.index(marked.spec.name) if marked and marked.spec.name in names else 0
        self._envs.show(holdings.environments, cursor)
        total = sum(entry.size for entry in holdings.wheels)
        self._wheels.border_title = f"Store: {counted(len(holdings.wheels), 'wheel')}, {size(total)}"
        self._wheels.show(holdings.wheels)

    def _environment_cells(self, state: EnvState) -> list[Text]:
        paint = self.host.paint
        mark = "▶" if state is self._envs.current else ""
        return [
            paint((mark, "accent")),
            paint((state.spec.name, "primary")),
            paint(state.holdings),
            paint((state.spec.python, "muted")),
        ]

    def _wheel_cells(self, entry: Entry) -> list[Text]:
        paint = self.host.paint
        commits = [
            paint((f"{name} {commit[:7]} ", "muted"), self._subjects.get(commit, ""))
            for name, commit in reversed(entry.commits.items())
        ]
        return [
            paint((self._mark_of(entry), "accent")),
            paint(entry.title),
            paint(size(entry.size)),
            paint((f"run {entry.run}" if entry.run else "prebuilt", "primary")),
            paint((ago(time.time() - entry.created), "muted")),
            Text("  ").join(commits) or paint((entry.origin, "muted")),
        ]

    def _mark_of(self, entry: Entry) -> str:
        """Return ● for a wheel in the marked environment, and ○ for one in another."""
        if entry.key not in self._users:
            return " "
        marked = self._envs.current
        return "●" if marked and marked.spec.name in self._users[entry.key] else "○"

    def on_rows_highlighted(self) -> None:
        self._wheels.refresh()
        if entry := self._wheels.current:
            read = partial(self._store.last_used, entry)
            self.host.in_background(self, read, partial(self._show_details, entry), only_latest="details")

    def _show_details(self, entry: Entry, last_used: float) -> None:
        users = ", ".join(self._users.get(entry.key, [])) or "no environment"
        text = f"From {entry.origin}.\nLast used {ago(time.time() - last_used)}. In {users}.\n"
        self._details.border_title = self.host.paint(entry.name)
        self._details.update(self.host.paint(text, (f"sha256 {entry.sha256}", "muted")))

    def _marked_environment(self) -> Environment:
        if (state := self._envs.current) is None:
            raise BadInput("There is no environment yet.", "A run makes one.")
        return Environment(self.host.home, state.spec)

    # Entering an environment

    def action_shell(self) -> None:
        environment = self._marked_environment()

        def open_shell(terminal: Terminal) -> int:
            return service.open_shell(environment, service.Terminal(terminal.show, terminal.confirm))

        self.host.on_terminal(open_shell)

    def action_execute(self) -> None:
        environment = self._marked_environment()

        def read_command(text: str) -> list[str]:
            if not (argv := words_of(text)):
                raise BadInput("There is no command to run.", "Type one, or press Esc.")
            return argv

        def run(argv: list[str], terminal: Terminal) -> int:
            return service.run_command(environment, argv, service.Terminal(terminal.show, terminal.confirm))

        prompt = Prompt(
            f"Run in '{environment.spec.name}'",
            "A command, such as: pip install flax",
            "",
            read=read_command,
            use=lambda argv: self.host.on_terminal(partial(run, argv), pause=True),
        )
        self.host.show(prompt)

    # Changing an environment

    def _change_environment(self, change: Callable[[Environment, Console], object], done: str) -> None:
        change_environment(self, self._marked_environment(), change, done)

    def action_verify(self) -> None:
        environment = self._marked_environment()

        def show(damages: list[Damage]) -> None:
            if damages:
                restore = partial(self._change_environment, switch.restore, "Restored")
                self.host.show(Confirm("Restore the wheels?", "\n".join(map(str, damages)), restore))
            else:
                self.host.tell(f"'{environment.spec.name}' has exactly its wheels.")

        self.host.in_background(self, lambda: find_damage(environment), show)

    def action_originals(self) -> None:
        self._change_environment(switch.put_originals_back, "Put the earlier packages back in")

    def action_roll_back(self) -> None:
        self._change_environment(switch.roll_back, "Rolled back")

    def action_switch(self) -> None:
        entry = self._wheels.current
        if entry is None:
            self.host.tell("There is no wheel to switch to yet.")
            return

        def change(environment: Environment, console: Console) -> None:
            switch.switch(environment, switch.wheels_beside(self.host.home, entry, environment), console, entry.run)

        self._change_environment(change, "Switched")

    # The store

    def action_search(self) -> None:
        choices = [Choice(str(index), entry.title, entry.origin) for index, entry in enumerate(self._wheels.items)]
        self.host.show(Picker("Wheels", choices), lambda index: self._wheels.go_to(int(index)))

    def action_inspect(self) -> None:
        entry = self._wheels.current
        if entry is None:
            return

        def inspect() -> Report:
            return inspection_report(inspect_wheel(Path(self._store.file(entry))))

        self.host.tell(f"Reading {entry.title}…")
        self.host.in_background(self, inspect, lambda report: self.host.show(ReportDialog(entry.title, report)))

    def action_clean(self) -> None:
        home = self.host.home

        def measure(limit: int) -> None:
            self.host.in_background(self, lambda: service.plan_collection(home, limit), self._offer_to_clean)

        question = "How much may wheels and caches take?"
        self.host.show(Prompt("Free space", question, home.settings.size_limit, parse_size, measure))

    def _offer_to_clean(self, planned: service.Collection) -> None:
        host = self.host
        cleanup = planned.cleanup
        if not cleanup.remove:
            host.show(ReportDialog("Free space", gc_report(cleanup, planned.leftovers)))
            return

        def cleaned(done: Cleanup) -> None:
            host.tell(f"Freed {size(done.freed)}.")
            self.reload()

        def clean() -> None:
            host.in_background(self, lambda: clean_up(host.home, cleanup.limit), cleaned)

        lines = [describe_cleanup(cleanup), *(f"  {item.label()}" for item in cleanup.remove)]
        host.show(Confirm("Remove these?", "\n".join(lines), clean))
