"""Repeating a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.engine.planning.planner import make_plan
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
    flags: Mapping[str, Any] | None = None,
) -> Plan:
    """Plan a run of the same trees, edits included, whatever has happened to the branches and checkouts since.

    `flags` are laid over its recipe, for a second look with other logs or variables.
    """
    earlier = stored_plan(folder)
    recipe = override(with_secrets(earlier.recipe, was_stored=True), flags or {}, Path.cwd())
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
