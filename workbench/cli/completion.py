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


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in your shell.

    Put this in ~/.bashrc:  eval "$(workbench completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(context.find_root().command, {}, "workbench", "_WORKBENCH_COMPLETE").source())
