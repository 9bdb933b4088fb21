"""The recipe file and flags that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from workbench.recipe import FIELDS, STAGES, Recipe, load_recipe, override

F = TypeVar("F", bound=Callable[..., Any])

until_option = click.option(
    "--until", type=click.Choice(STAGES), default="test", metavar="STAGE", help=f"The last stage: {', '.join(STAGES)}."
)


def recipe_options(command: F) -> F:
    for field in reversed(FIELDS.values()):
        if field.shape != "table":
            many = field.shape in ("names", "words")
            command = click.option(field.flag, field.key, metavar=field.metavar, help=field.help, multiple=many)(
                command
            )
    return click.argument("recipe_file", required=False, type=click.Path(path_type=Path), metavar="[RECIPE]")(command)


def recipe_from(options: dict[str, Any]) -> Recipe:
    file = options.get("recipe_file")
    if file and file.is_dir():
        file /= "recipe.toml"
    flags = {key: value for key, value in options.items() if key in FIELDS and value not in (None, ())}
    return override(load_recipe(file) if file else Recipe(), flags, Path.cwd())
