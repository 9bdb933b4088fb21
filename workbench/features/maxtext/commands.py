"""The maxtext command."""

from pathlib import Path
from typing import Any

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.cli.github import github_option
from workbench.cli.output import json_option, say
from workbench.cli.recipe_options import (
    detach_option,
    key_options,
    recipe_from,
    until_option,
    watch_option,
)
from workbench.cli.starting import start
from workbench.engine.recipe.keys import keys_only_for
from workbench.engine.recipe.model import Recipe
from workbench.features.maxtext.service import with_maxtext, with_newest_release
from workbench.features.wheels.last_recipe import recipe_of_environment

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
    if files:
        options["recipe_file"] = Path(files[0])
    if files or any(options[key] for key in _KEYS_THAT_CHOOSE_WHEELS):
        recipe = recipe_from(options)
    else:
        recipe = _with_the_usual_wheels(options)
    recipe = with_maxtext(recipe, settings)
    return start(recipe, until, detach=detach, watch=watch, github=github, as_json=as_json)


def _with_the_usual_wheels(options: dict[str, Any]) -> Recipe:
    """A fit needs no build, so without an environment that has ROCm's wheels it takes the newest published ones."""
    earlier = recipe_of_environment(Home(), options["env"] or "", options["into"] or "")
    recipe = recipe_from(options, earlier)
    if not recipe.is_offline or recipe.installed:
        return recipe
    if earlier and earlier.loads_rocm_plugin and not earlier.plugin_package:
        return recipe_from(options, earlier.without("gpus"))
    recipe = with_newest_release(recipe_from(options))
    say(f"Compiling with the published JAX {recipe.value('prebuilt_version')}, the newest for ROCm.", err=True)
    return recipe
