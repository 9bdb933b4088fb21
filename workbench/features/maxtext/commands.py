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
from workbench.engine.recipe.model import DEBUG_KEYS
from workbench.engine.runs.switch import recipe_in
from workbench.features.maxtext.options import MaxTextOptions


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
    """Without a recipe or a choice of wheels, it takes the recipe of the environment that was changed last."""
    from workbench.adapters.envs.environment import list_environments, named_environment
    from workbench.engine.recipe.reading import override
    from workbench.features.maxtext.options import AUTO

    settings, files = [word for word in words if "=" in word], [word for word in words if "=" not in word]
    if len(files) > 1:
        raise BadInput(f"'{files[1]}' is neither the recipe nor KEY=VALUE.", "Name MaxText itself with --maxtext.")
    home, base = Home(), None
    if not files and not any(options[key] for key in ("jax", "xla", "build", "wheel", "prebuilt_version")):
        known = [state.spec.name for state in list_environments(home) if state.wheels]
        if options["into"] or (known and options["env"] in (None, *known)):
            base = recipe_in(named_environment(home, options["into"] or options["env"] or ""))
            # Those were for that one run.
            base = base and override(base, dict.fromkeys((*DEBUG_KEYS, "maxtext_option"), ""), Path.cwd())
    recipe = recipe_from(options | {"recipe_file": Path(files[0]) if files else None}, base)
    recipe = override(
        recipe,
        {
            "maxtext": recipe[MaxTextOptions].maxtext or AUTO,
            "maxtext_option": [*recipe[MaxTextOptions].maxtext_option, *settings],
        },
        Path.cwd(),
    )
    return start(recipe, until, detach=detach, watch=watch, github=github, as_json=as_json)
