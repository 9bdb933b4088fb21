"""Opening the app."""

from contextlib import suppress
from typing import Any

import click

from workbench.base.settings import Home
from workbench.cli.recipe_options import recipe_from, recipe_options
from workbench.cli.terminal import need_terminal
from workbench.engine.recipe.model import Recipe
from workbench.tui.start import run_app


def open_app(recipe: Recipe | None = None) -> int:
    need_terminal("workbench --help")
    home = Home()
    # A home that can't be written can still be read.
    with suppress(OSError):
        home.create()
    # Reading the settings now tells of a mistake in them on the terminal, where the message stays.
    _ = home.settings
    return run_app(home, recipe)


@click.command("open")
@recipe_options
def open_(**options: Any) -> int:
    recipe = recipe_from(options)
    return open_app(recipe if recipe != Recipe() else None)
