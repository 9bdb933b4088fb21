"""Repeating a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.adapters.logs.finding import settings_to_try
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan, stored_plan
from workbench.features.jax_tests.service import unfinished_tests, with_only_tests
from workbench.features.wheels.model import WheelsPlan


def plan_rerun(
    home: Home,
    folder: RunFolder,
    *,
    only_failed: bool = False,
    only_test: str = "",
    with_fix: bool = False,
    flags: Mapping[str, Any] | None = None,
) -> Plan:
    """Plan a run of the same trees, edits included, whatever has happened to the branches and checkouts since.

    `flags` are laid over its recipe, for a second look with other logs or variables.
    """
    earlier = stored_plan(folder)
    recipe = with_secrets(earlier.recipe, was_stored=True)
    if with_fix:
        recipe = _with_fix(recipe, folder)
    recipe = override(recipe, flags or {}, Path.cwd())
    # The tags that named this version may be gone by now.
    if version := earlier[WheelsPlan].prebuilt_version:
        recipe = recipe.replace(prebuilt_version=version)
    if only_failed or only_test:
        tests = [only_test] if only_test else unfinished_tests(folder, earlier)
        if not tests:
            raise BadInput(f"Run {folder.id} has no failed tests.", "Leave --failed out to repeat all of it.")
        recipe = with_only_tests(recipe, earlier, tests)
    inherited = folder.record().variables
    return make_plan(home, recipe, earlier.until, resolved=earlier.resolved, earlier_variables=inherited)


def _with_fix(recipe: Recipe, folder: RunFolder) -> Recipe:
    """Return the recipe with the settings that the run's likeliest cause calls for, in place of any of those names."""
    settings = settings_to_try(folder.record().findings)
    if not settings:
        raise BadInput(f"No setting is known to cure run {folder.id}.", f"Read: workbench explain {folder.id}")
    for key, values in settings.items():
        names = {value.partition("=")[0] for value in values}
        others = [value for value in recipe.value(key) if value.partition("=")[0] not in names]
        recipe = recipe.replace(**{key: KEYS[key].parse([*others, *values], Path.cwd())})
    return recipe
