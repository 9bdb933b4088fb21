"""Opening the app."""

from contextlib import suppress
from typing import Any

import click

from workbench.base.settings import Home
from workbench.cli.recipe_options import recipe_from, recipe_options
from workbench.cli.terminal import need_terminal
from workbench.engine.recipe.model import Recipe


def open_app(recipe: Recipe | None = None) -> int:
    need_terminal("workbench --help")
    home = Home()
    # A home that can't be written can still be read.
    with suppress(OSError):
        home.create()
    # A mistake in the settings is told here, where it can be read at leisure.
    _ = home.settings
    from workbench.tui.start import run_app

    return run_app(home, recipe)


@click.command("open")
@recipe_options
def open_(**options: Any) -> int:
    recipe = recipe_from(options)
    return open_app(recipe if recipe != Recipe() else None)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Put this in ~/.bashrc:  eval "$(workbench completion bash)" """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(context.find_root().command, {}, "workbench", "_WORKBENCH_COMPLETE").source())
