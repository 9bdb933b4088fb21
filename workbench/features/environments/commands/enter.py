"""Commands that run something on an environment's wheels, and that verify them."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import click

from workbench.adapters.envs.choosing import named_environment
from workbench.adapters.envs.environment import Environment
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import Level, StageName
from workbench.cli.completion import environment_names
from workbench.cli.output import json_option, print_json, say
from workbench.cli.recipe_options import F, TakesCommand, flags_from, key_options
from workbench.cli.reports import print_report
from workbench.cli.starting import start
from workbench.cli.terminal import need_terminal
from workbench.engine.recipe.model import DEBUG_KEYS
from workbench.features.environments import service
from workbench.features.environments.report import damage_report
from workbench.features.environments.service import Terminal
from workbench.features.jax_tests.options import is_xla_test
from workbench.features.xla_tests import service as xla_tests

env_option = click.option(
    "--env",
    "--into",
    "env_name",
    default="",
    metavar="NAME",
    help="An environment's name, or the Python that --into named. By default the one changed last.",
    shell_complete=lambda _context, _option, typed: environment_names(typed),
)


def enter_options(command: F) -> F:
    rebuild = click.option("--rebuild", is_flag=True, help="First build and install the environment's recipe again.")
    keys = ("backend", "gpus", "gfx", "topology", "gpu_spec", "set_env", *DEBUG_KEYS)
    return env_option(rebuild(key_options(keys)(command)))


def _confirm(question: str) -> bool:
    """Return the user's answer, or no when nobody is there to ask."""
    return sys.stdin.isatty() and sys.stderr.isatty() and click.confirm(question, err=True)


# Standard output belongs to the program that is run.
_TERMINAL = Terminal(show=partial(print_report, err=True), confirm=_confirm)


def _enter(env_name: str, rebuild: bool, enter: Callable[[Environment], int]) -> int:
    environment = named_environment(Home(), env_name)
    if rebuild:
        with redirect_stdout(sys.stderr):
            exit_code = start(service.recipe_to_rebuild(environment), StageName.INSTALL)
        if exit_code:
            return exit_code
    return enter(environment)


@click.command("exec", cls=TakesCommand)
@enter_options
def exec_(env_name: str, rebuild: bool, command: tuple[str, ...], **options: Any) -> int:
    if not command:
        raise BadInput("There is no command to run.", "Write it after two dashes: workbench exec -- python train.py")
    flags = flags_from(options)
    return _enter(env_name, rebuild, lambda env: service.run_command(env, list(command), _TERMINAL, flags))


@click.command()
@enter_options
def shell(env_name: str, rebuild: bool, **options: Any) -> int:
    return _enter(env_name, rebuild, lambda env: service.open_shell(env, _TERMINAL, flags_from(options)))


@click.command(cls=TakesCommand)
@enter_options
@click.option(
    "--test",
    "test_id",
    default="",
    metavar="ID",
    help="A test of the commit that was last tested there, or XLA's //LABEL::CASE.",
)
def gdb(env_name: str, rebuild: bool, test_id: str, command: tuple[str, ...], **options: Any) -> int:
    if bool(command) == bool(test_id):
        raise BadInput("Say what to debug.", "Give either --test ID or -- COMMAND.")
    need_terminal("workbench exec --backtrace -- COMMAND")
    flags = flags_from(options)
    if is_xla_test(test_id):
        return xla_tests.open_debugger(xla_tests.last_run_with(Home(), test_id), test_id, flags, partial(say, err=True))
    return _enter(env_name, rebuild, lambda env: service.open_debugger(env, list(command), test_id, _TERMINAL, flags))


@click.command()
@env_option
@click.option("--restore", is_flag=True, help="Install the wheels again where they were changed.")
@json_option
def verify(env_name: str, restore: bool, as_json: bool) -> int:
    def confirm(question: str) -> bool:
        return restore or (not as_json and _confirm(question))

    environment = named_environment(Home(), env_name)
    damages = service.verify_wheels(environment)
    print_report(damage_report(damages), err=as_json)
    is_restored = bool(damages) and service.offer_restore(environment, _TERMINAL._replace(confirm=confirm))
    is_whole = is_restored or not damages
    name = environment.spec.name
    wheels = environment.state.wheels
    if as_json:
        print_json({"name": name, "wheels": wheels, "problems": damages, "restored": is_restored})
    elif is_whole:
        say(f"'{name}' has exactly its {len(wheels)} wheels.", status=Level.OK)
    return 0 if is_whole else 1
