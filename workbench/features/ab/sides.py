"""The recipe of each side, and of each of its runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.base.process import RUN_FOLDER
from workbench.engine.features import runs_command
from workbench.engine.planning.planner import source_needs_of
from workbench.engine.recipe.model import DEBUG_KEYS, Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.studies.measuring import without_shared_caches
from workbench.features.ab.model import Purpose, SideName
from workbench.features.ab.options import AbOptions, split_setting, takes_one_item
from workbench.features.lab.options import NO_REFERENCE, LabOptions
from workbench.features.wheels.published import with_release

# In a run's folder. Each Python that compiles something adds a line.
COSTS_FILE = "costs.jsonl"
_WARM_RUNS_OF_A_MODULE = 1000


def laid_over(recipe: Recipe, settings: Sequence[str]) -> Recipe:
    """Return the recipe with these KEY=VALUE. They add to its variables, and replace any other list."""
    flags: dict[str, Any] = {}
    for key, value in map(split_setting, settings):
        flags[key.name] = [*flags.get(key.name, []), value] if takes_one_item(key) else value
    lists = [name for name, value in flags.items() if isinstance(value, list) and name != "set_env"]
    # A release is of no use beside wheels that are all built, so it stands for its published ones.
    if flags.get("prebuilt_version") and recipe.value("build") == ["all"] and "build" not in flags:
        recipe = with_release(recipe, flags["prebuilt_version"])
    # Paths are absolute by now, and a command must not run wherever the driver does.
    return override(recipe.without(*lists), flags, Path(recipe.value("command_dir") or Path.cwd()))


def side_recipe(recipe: Recipe, side: SideName, implied: Sequence[str] = ()) -> Recipe:
    """Return the recipe of a side, as the user would give it to `run`."""
    return laid_over(laid_over(recipe.only_for("run"), recipe.value(side)), implied)


def trial_recipe(recipe: Recipe, side: SideName, implied: Sequence[str], purpose: Purpose) -> Recipe:
    """Return the recipe of one run. Only a side's first has the debug switches, which would distort a time."""
    if purpose == Purpose.FIRST:
        own = side_recipe(recipe, side, implied)
        return without_shared_caches(own if recipe[AbOptions].timing_only else _examined(own))
    own = side_recipe(recipe.without(*DEBUG_KEYS, "fresh"), side, implied)
    if purpose == Purpose.TIMED:
        own = _timed(own)
    if purpose == Purpose.REPEAT and source_needs_of(own).xla_alone:
        # Bazel would give the result that it has.
        own = own.replace(fresh=True)
    return without_shared_caches(own)


def is_one_jax_program(recipe: Recipe) -> bool:
    """Return whether a profile and dumps of the workload can be compared. Tests have thousands of programs."""
    return runs_command(recipe) and not source_needs_of(recipe).xla_alone


def _examined(recipe: Recipe) -> Recipe:
    if not is_one_jax_program(recipe):
        return recipe
    return recipe.replace(profile=not recipe.is_offline, dump_hlo=True, dump_passes=recipe.dump_passes or "all")


def _timed(recipe: Recipe) -> Recipe:
    lab = recipe[LabOptions]
    if lab.hlo:
        # The first run has held the result against its reference.
        return recipe.replace(reference=NO_REFERENCE, timed_runs=lab.timed_runs or _WARM_RUNS_OF_A_MODULE)
    if is_one_jax_program(recipe):
        return recipe.replace(set_env=[*recipe.set_env, f"WORKBENCH_COSTS={RUN_FOLDER}/{COSTS_FILE}"])
    return recipe
