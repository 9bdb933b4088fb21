"""The wheels that a command takes when the user chooses none."""

from workbench.adapters.envs.choosing import named_environment
from workbench.adapters.envs.environment import list_environments
from workbench.base.settings import Home
from workbench.engine.recipe.model import DEBUG_KEYS, Recipe
from workbench.engine.runs.switch import recipe_in


def recipe_of_environment(home: Home, env: str, into: str) -> Recipe | None:
    """Return the recipe that filled the named environment, or with no name the one that was changed last."""
    filled = [state.spec.name for state in list_environments(home) if state.wheels]
    if not into and not (env in filled if env else filled):
        return None
    recipe = recipe_in(named_environment(home, into or env))
    # The debug switches and MaxText's settings were for that one run.
    return recipe.without(*DEBUG_KEYS, "maxtext_option", "maxtext_config", "largest_batch") if recipe else None
