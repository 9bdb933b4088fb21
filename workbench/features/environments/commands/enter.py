"""Commands that run something on an environment's wheels, and that look into it."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.cli.completion import environment_names, run_names
from workbench.cli.output import json_option, print_json, say
from workbench.cli.recipe_options import (
    F,
    TakesCommand,
    flags_from,
    key_options,
)
from workbench.cli.starting import start
from workbench.cli.terminal import need_terminal
from workbench.engine.recipe.model import DEBUG_KEYS
from workbench.engine.runs.switch import recipe_in

if TYPE_CHECKING:
    from workbench.adapters.envs.environment import Environment
    from workbench.base.process import Step
    from workbench.features.environments.interactive import InteractiveEnv

env_option = click.option(
    "--env",
    "--into",
    "env_name",
    default="",
    metavar="NAME",
    help="An environment's name, or the Python that --into named. By default the one changed last.",
    shell_complete=lambda _context, _option, typed: environment_names(typed),
)


def visit_options(command: F) -> F:
    rebuild = click.option("--rebuild", is_flag=True, help="First build and install the environment's recipe again.")
    keys = ("backend", "gpus", "gfx", "topology", "gpu_spec", "set_env", *DEBUG_KEYS)
    return env_option(rebuild(key_options(keys)(command)))


def _enter(
    options: dict[str, Any], make_step: Callable[["InteractiveEnv"], "Step"], *, holds_wheels: bool = True
) -> int:
    from workbench.adapters.envs.environment import named_environment
    from workbench.adapters.envs.verify import find_damage
    from workbench.base.process import run_in_foreground
    from workbench.base.storage import locked
    from workbench.features.environments.interactive import InteractiveEnv

    environment, command = named_environment(Home(), options["env_name"]), list(options.pop("command", ()))
    if options["rebuild"] and (code := _rebuild(environment)):
        return code
    if not _is_whole(environment, quickly=True, restore=False):
        return 1
    with locked(environment.visitors, shared=True) if holds_wheels else nullcontext():
        visit = InteractiveEnv(environment, flags_from(options))
        step = make_step(visit)
        for warning in visit.warnings(command):
            say(warning, status="warning", err=True)
        code = run_in_foreground(step)
    for damage in find_damage(environment, quickly=True):
        say(f"{damage}. Restore it with: workbench verify --restore", status="warning", err=True)
    if visit.output.exists():
        say(f"Its dumps and traces are in {visit.output}", err=True)
    return code


def _rebuild(environment: "Environment") -> int:
    from contextlib import redirect_stdout

    recipe = recipe_in(environment)
    if recipe is None:
        raise BadInput(f"No run has filled '{environment.spec.name}'.", "Leave --rebuild out.")
    with redirect_stdout(sys.stderr):
        return start(recipe, StageName.INSTALL)


def _is_whole(environment: "Environment", *, quickly: bool, restore: bool, as_json: bool = False) -> bool:
    from workbench.adapters.envs.verify import find_damage
    from workbench.base.process import PlainConsole
    from workbench.engine.runs import switch

    name, found = environment.spec.name, find_damage(environment, quickly=quickly)
    for damage in found:
        say(str(damage), status="error", err=as_json or quickly)
    may_ask = not as_json and sys.stdin.isatty() and sys.stderr.isatty()
    restored = bool(found) and (restore or (may_ask and click.confirm(f"Restore '{name}'?", err=True)))
    if restored:
        switch.restore(environment, PlainConsole(lambda text: say(text, err=True)))
    elif found:
        say(f"Restore the wheels with: workbench verify --env {name} --restore", err=True)
    if as_json:
        print_json({"name": name, "wheels": environment.state.wheels, "problems": found, "restored": restored})
    return restored or not found


@click.command("exec", cls=TakesCommand)
@visit_options
def exec_(**options: Any) -> int:
    if not (command := list(options["command"])):
        raise BadInput("There is no command to run.", "Write it after two dashes: workbench exec -- python train.py")
    return _enter(options, lambda visit: visit.command(command))


@click.command()
@visit_options
def shell(**options: Any) -> int:

    def step(visit: "InteractiveEnv") -> "Step":
        say(f"This shell is in '{visit.environment.spec.name}'. exit leaves it.", err=True)
        return visit.shell()

    return _enter(options, step, holds_wheels=False)


@click.command(cls=TakesCommand)
@visit_options
@click.option("--test", "test_id", default="", metavar="ID", help="A test of the commit that was last tested there.")
def gdb(test_id: str, **options: Any) -> int:
    if bool(command := list(options["command"])) == bool(test_id):
        raise BadInput("Say what to debug.", "Give either --test ID or -- COMMAND.")
    need_terminal("workbench exec --backtrace -- COMMAND")
    say("Set your breakpoints, then type: run", err=True)
    return _enter(options, lambda visit: visit.debugger(command, test_id))


@click.command()
@env_option
@click.option("--restore", is_flag=True, help="Install the wheels again where they were changed.")
@json_option
def verify(env_name: str, restore: bool, as_json: bool) -> int:
    from workbench.adapters.envs.environment import named_environment

    environment = named_environment(Home(), env_name)
    if not environment.state.wheels:
        raise BadInput(f"'{environment.spec.name}' has no wheels of ours.", "'workbench envs' lists the others.")
    is_whole = _is_whole(environment, quickly=False, restore=restore, as_json=as_json)
    if is_whole and not as_json:
        say(f"'{environment.spec.name}' has exactly its {len(environment.state.wheels)} wheels.", status="ok")
    return 0 if is_whole else 1


@click.command()
@click.argument("name", metavar="[RUN]", required=False, shell_complete=run_names)
@click.option("--pid", type=click.IntRange(2), help="A process that is no run's, such as one under exec.")
def stack(name: str | None, pid: int | None) -> None:
    from workbench.adapters.host import debugger
    from workbench.adapters.host.rocm import find_rocm
    from workbench.engine.records.folder import find_run
    from workbench.engine.runs.stacks import ask_for_stacks

    if pid is None:
        say(ask_for_stacks(find_run(Home(), name or "last")))
        return
    if (program := debugger.find_debugger(find_rocm())) is None:
        raise debugger.no_debugger()
    if not (processes := debugger.process_trees([pid])):
        raise BadInput(f"There is no process {pid}.", "Find it with ps.")
    say("\n\n".join(debugger.native_stacks(program, process) for process in processes))
