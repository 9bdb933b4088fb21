"""Shell completion."""

import os
from contextlib import suppress

import click

from workbench.base.settings import Home


def environment_names(typed: str) -> list[str]:
    with suppress(OSError):
        return sorted(name for name in os.listdir(Home().envs) if name.startswith(typed))
    return []


def run_names(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from workbench.base.detached import numbers_in

    return [name for name in ("last", *map(str, numbers_in(Home().runs)[:20])) if name.startswith(typed)]
