"""The maxtext command."""

from pathlib import Path
from typing import Any

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.cli.github import github_option
from workbench.cli.output import json_option
from workbench.cli.recipe_options import (
    detach_option,
    key_options,
    recipe_from,
    until_option,
    watch_option,
)
from workbench.cli.starting import start
from workbench.engine.recipe.keys import keys_only_for
from workbench.features.maxtext.service import recipe_of_environment, with_maxtext

_KEYS_THAT_CHOOSE_WHEELS = ("jax", "xla", "build", "wheel", "prebuilt_version")


@click.command()
@click.argument("words", nargs=-1, metavar="[RECIPE] [KEY=VALUE]...")
@key_options(keys_only_for(""))
@until_option
@detach_option
@watch_option
@github_option
@json_option
def maxtext(
    words: tuple[str, ...], until: StageName, detach: bool, watch: bool, github: bool, as_json: bool, **options: Any
) -> int:
    """Without a recipe or a choice of wheels, it takes the recipe of the environment that was changed last.

    With --backend offline nothing trains: the step is compiled for --gfx, and exit code 1 says that it does not fit.
    """
    settings = [word for word in words if "=" in word]
    files = [word for word in words if "=" not in word]
    if len(files) > 1:
        raise BadInput(f"'{files[1]}' is neither the recipe nor KEY=VALUE.", "Name MaxText itself with --maxtext.")
    base = None
    if files:
        options["recipe_file"] = Path(files[0])
    elif not any(options[key] for key in _KEYS_THAT_CHOOSE_WHEELS):
        base = recipe_of_environment(Home(), options["env"] or "", options["into"] or "")
    recipe = with_maxtext(recipe_from(options, base), settings)
    return start(recipe, until, detach=detach, watch=watch, github=github, as_json=as_json)
