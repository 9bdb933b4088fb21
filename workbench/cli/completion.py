"""Arguments that name a run or an environment, and their completion in a shell."""

import os

import click

from workbench.base.detached import numbers_in
from workbench.base.settings import Home

_RUNS_OFFERED = 20


def environment_names(typed: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(Home().envs) if name.startswith(typed))
    except OSError:
        return []


def run_names(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    newest = numbers_in(Home().runs)[:_RUNS_OFFERED]
    return [name for name in ("last", *map(str, newest)) if name.startswith(typed)]


run_argument = click.argument("name", metavar="RUN", shell_complete=run_names)
