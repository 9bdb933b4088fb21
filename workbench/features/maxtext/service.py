"""The recipe of a short MaxText run."""

from collections.abc import Sequence
from pathlib import Path

from workbench.base.errors import NotReady
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override
from workbench.features.maxtext.options import AUTO, MaxTextOptions
from workbench.features.wheels.published import published_releases, with_release


def with_maxtext(recipe: Recipe, settings: Sequence[str] = ()) -> Recipe:
    """Return the recipe with MaxText as its workload, and with these KEY=VALUE settings on top of its own."""
    options = recipe[MaxTextOptions]
    flags = {"maxtext": options.maxtext or AUTO, "maxtext_option": [*options.maxtext_option, *settings]}
    return override(recipe, flags, Path.cwd())


def with_newest_release(recipe: Recipe) -> Recipe:
    """Return the recipe with the newest release that has all the wheels which its backend loads."""
    releases = published_releases(recipe, recipe.rocm_major)
    if not releases:
        raise NotReady("The index has no release of JAX with all of ROCm's wheels.", "Give --jax, or --index-url.")
    return with_release(recipe, releases[-1])
