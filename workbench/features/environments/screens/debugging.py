"""The keys that look into a run with gdb."""

from functools import partial
from pathlib import Path

from workbench.adapters.envs.choosing import named_environment
from workbench.adapters.envs.environment import Environment
from workbench.adapters.testing.results import Result
from workbench.base.errors import BadInput
from workbench.engine.runs.stacks import ask_for_stacks
from workbench.features.command.options import CommandOptions
from workbench.features.environments import service
from workbench.features.xla_tests import service as xla_tests
from workbench.features.xla_tests.options import selects_xla_tests
from workbench.tui.dialogs import DiffDialog
from workbench.tui.pages.run import RunPage
from workbench.tui.terminal import Terminal


def show_stacks(page: RunPage) -> None:
    host = page.host
    host.tell("Asking gdb for the stacks…")
    host.in_background(
        page, lambda: ask_for_stacks(page.folder), lambda text: host.show(DiffDialog("Native stacks", text))
    )


def debug(page: RunPage) -> None:
    """Open gdb on the selected test, or else on the run's command."""
    host = page.host
    record = page.record
    if selects_xla_tests(record.recipe):
        _debug_xla_test(page)
        return
    command_dir = record.recipe[CommandOptions].command_dir

    def find_target() -> tuple[Environment, str]:
        test = page.find_test()
        if record.env is None or not (test or record.command):
            raise BadInput("There is no command or test to debug here.", "Press t, and move to a test.")
        environment = named_environment(host.home, record.env.name)
        if environment.state.run != record.id:
            message = f"'{record.env.name}' has moved on since this run."
            raise BadInput(message, "Press I to give it this run's wheels again.")
        return environment, test.pytest_id if test else ""

    def open_debugger(environment: Environment, test_id: str, terminal: Terminal) -> int:
        argv = record.command.argv if record.command and not test_id else []
        user = service.Terminal(terminal.show, terminal.confirm)
        return service.open_debugger(environment, argv, test_id, user, cwd=Path(command_dir) if command_dir else None)

    host.in_background(page, find_target, lambda found: host.on_terminal(partial(open_debugger, *found)))


def _debug_xla_test(page: RunPage) -> None:
    host, folder = page.host, page.folder

    def open_debugger(test: Result | None) -> None:
        if test is None:
            raise BadInput("There is no failed test to debug here.", "Press t, and move to a test.")
        host.on_terminal(lambda terminal: xla_tests.open_debugger(folder, test.pytest_id, {}, terminal.say))

    host.in_background(page, page.find_test, open_debugger)
