"""The recipe of a short MaxText run."""

from collections.abc import Sequence
from pathlib import Path

from workbench.adapters.envs.choosing import named_environment
from workbench.adapters.envs.environment import list_environments
from workbench.base.errors import NotReady
from workbench.base.settings import Home
from workbench.engine.recipe.model import DEBUG_KEYS, Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.runs.switch import recipe_in
from workbench.features.maxtext.options import AUTO, MaxTextOptions
from workbench.features.wheels.published import published_releases, with_release


def with_maxtext(recipe: Recipe, settings: Sequence[str] = ()) -> Recipe:
    """Return the recipe with MaxText as its workload, and with these KEY=VALUE settings on top of its own."""
    options = recipe[MaxTextOptions]
    flags = {"maxtext": options.maxtext or AUTO, "maxtext_option": [*options.maxtext_option, *settings]}
    return override(recipe, flags, Path.cwd())


def recipe_of_environment(home: Home, env: str, into: str) -> Recipe | None:
    """Return the recipe that filled the named environment, or with no name the one that was changed last."""
    filled = [state.spec.name for state in list_environments(home) if state.wheels]
    if not into and not (env in filled if env else filled):
        return None
    recipe = recipe_in(named_environment(home, into or env))
    # The debug switches and the settings were for that one run.
    return recipe.without(*DEBUG_KEYS, "maxtext_option", "maxtext_config", "largest_batch") if recipe else None


def with_newest_release(recipe: Recipe) -> Recipe:
    """Return the recipe with the newest release that has all the wheels which its backend loads."""
    releases = published_releases(recipe, recipe.rocm_major)
    if not releases:
        raise NotReady("The index has no release of JAX with all of ROCm's wheels.", "Give --jax, or --index-url.")
    return with_release(recipe, releases[-1])
