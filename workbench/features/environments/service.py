"""Entering an environment, checking and switching its wheels, and freeing space."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.verify import Damage, find_damage
from workbench.adapters.host import debugger
from workbench.adapters.host.rocm import find_rocm
from workbench.base.errors import BadInput
from workbench.base.process import Console, PlainConsole, Step, run_in_foreground
from workbench.base.reports.blocks import Line, Report, marked
from workbench.base.settings import Home
from workbench.base.storage import locked
from workbench.base.vocabulary import Level
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.record import Record
from workbench.engine.runs import switch
from workbench.features.environments.cleanup import clean_up, plan_cleanup
from workbench.features.environments.interactive import InteractiveEnv
from workbench.features.environments.leftovers import find_leftovers
from workbench.features.environments.model import Cleanup, Leftover, Removable
from workbench.features.environments.old_runs import OldRuns, find_old_runs, remove_old_runs
from workbench.features.environments.report import damage_report

# Recipe keys and their typed values, such as {"gpus": ("0",)}, which replace those that the environment has.
Flags = Mapping[str, Any]


class Terminal(NamedTuple):
    """How to talk to the user around a program that takes the terminal over."""

    show: Callable[[Report], None]
    # Asks a question, and returns whether the answer was yes.
    confirm: Callable[[str], bool]

    def say(self, text: str) -> None:
        self.show([Line(text)])


class Collection(NamedTuple):
    """What gc removed or would remove, and what it leaves."""

    old_runs: OldRuns | None
    cleanup: Cleanup
    leftovers: list[Leftover]

    @property
    def removed(self) -> list[Removable]:
        runs = self.old_runs.remove.values() if self.old_runs else ()
        return [*runs, *self.cleanup.remove]


def run_command(environment: Environment, argv: list[str], terminal: Terminal, flags: Flags | None = None) -> int:
    """Run a command on the environment's wheels, on this terminal. Return its exit code."""
    return _enter(environment, lambda entered: entered.command(argv), terminal, flags, argv)


def open_shell(environment: Environment, terminal: Terminal, flags: Flags | None = None) -> int:
    """Open the user's shell in the environment. Return its exit code."""

    def make_step(entered: InteractiveEnv) -> Step:
        terminal.say(f"This shell is in '{environment.spec.name}'. exit leaves it.")
        return entered.shell()

    # A shell may stay open for days, so it does not keep runs from changing the wheels.
    return _enter(environment, make_step, terminal, flags, [], holds_wheels=False)


def open_debugger(
    environment: Environment,
    argv: list[str],
    test_id: str,
    terminal: Terminal,
    flags: Flags | None = None,
    cwd: Path | None = None,
) -> int:
    """Open gdb or rocgdb on the test, or with no `test_id` on the command. Return its exit code."""
    terminal.say("Set your breakpoints, then type: run")
    return _enter(environment, lambda entered: entered.debugger(argv, test_id), terminal, flags, argv, cwd=cwd)


def _enter(
    environment: Environment,
    make_step: Callable[[InteractiveEnv], Step],
    terminal: Terminal,
    flags: Flags | None,
    argv: list[str],
    *,
    cwd: Path | None = None,
    holds_wheels: bool = True,
) -> int:
    """Run a step in the foreground, and check the wheels before and after it."""
    if damages := find_damage(environment, quickly=True):
        terminal.show(damage_report(damages))
        if not offer_restore(environment, terminal):
            return 1
    with locked(environment.visitors, shared=True) if holds_wheels else nullcontext():
        entered = InteractiveEnv(environment, flags or {}, cwd or Path.cwd())
        step = make_step(entered)
        terminal.show([marked(warning, Level.WARNING) for warning in entered.warnings(argv)])
        exit_code = run_in_foreground(step)
    for damage in find_damage(environment, quickly=True):
        terminal.show([marked(f"{damage}. Restore it with: workbench verify --restore", Level.WARNING)])
    if entered.output.exists():
        terminal.say(f"Its dumps and traces are in {entered.output}")
    return exit_code


def recipe_to_rebuild(environment: Environment) -> Recipe:
    recipe = switch.recipe_in(environment)
    if recipe is None:
        raise BadInput(f"No run has filled '{environment.spec.name}'.", "Leave --rebuild out.")
    return recipe


def verify_wheels(environment: Environment) -> list[Damage]:
    """Return how the installed files differ from the environment's wheels."""
    if not environment.state.wheels:
        raise BadInput(f"'{environment.spec.name}' has no wheels of ours.", "'workbench envs' lists the others.")
    return find_damage(environment)


def offer_restore(environment: Environment, terminal: Terminal) -> bool:
    """Install the environment's wheels again if the user agrees. Return whether they did."""
    name = environment.spec.name
    if not terminal.confirm(f"Restore '{name}'?"):
        terminal.say(f"Restore the wheels with: workbench verify --env {name} --restore")
        return False
    switch.restore(environment, PlainConsole(terminal.say))
    return True


def switch_to_run(environment: Environment, record: Record, console: Console) -> None:
    if not record.wheels:
        raise BadInput(f"Run {record.id} has no wheels.", "'workbench wheels' shows which runs built some.")
    switch.switch(environment, switch.merge_wheel_sets(environment, record.wheels), console, record.id)


def stacks_of_process(pid: int) -> str:
    """Return the native stacks of a process and of its descendants."""
    program = debugger.find_debugger(find_rocm())
    if program is None:
        raise debugger.no_debugger()
    processes = debugger.process_trees([pid])
    if not processes:
        raise BadInput(f"There is no process {pid}.", "Find it with ps.")
    return "\n\n".join(debugger.native_stacks(program, process) for process in processes)


def plan_collection(home: Home, limit: int, runs_before: float | None = None) -> Collection:
    """Return what `collect_garbage` would remove."""
    old_runs = None if runs_before is None else find_old_runs(home, runs_before)
    return Collection(old_runs, plan_cleanup(home, limit), find_leftovers(home))


def collect_garbage(
    home: Home, limit: int, runs_before: float | None, announce: Callable[[Removable], None]
) -> Collection:
    """Remove the runs that ended before a time, if one is given, and then wheels and caches down to `limit` bytes."""
    home.create()
    old_runs = None if runs_before is None else remove_old_runs(home, runs_before, announce)
    return Collection(old_runs, clean_up(home, limit, announce), find_leftovers(home))
