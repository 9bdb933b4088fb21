"""The questions that an experiment could not answer honestly. They are refused before anything is built."""

import os
import re

from workbench.base.errors import BadInput
from workbench.engine.features import runs_command, workload_of
from workbench.engine.recipe.model import Recipe
from workbench.engine.studies.measuring import STEP_TIME, cache_variables
from workbench.features.ab.options import AbOptions
from workbench.features.lab.options import LabOptions, Task

# These make a process keep what it has tuned or compiled for the next.
_CACHE_FLAG = re.compile(r"--xla_gpu_(\w*autotun\w*_cache_dir|kernel_cache_file)(?==['\"]?[^\s'\"])")
_LOADS_AUTOTUNING = "--xla_gpu_load_autotune_results_from"


def refuse_unfair(common: Recipe, a: Recipe, b: Recipe) -> None:
    if workload_of(a) != workload_of(b):
        message = f"A runs {workload_of(a).title}, and B runs {workload_of(b).title}."
        raise BadInput(message, "Give both sides one kind of workload.")
    if not common.is_offline == a.is_offline == b.is_offline:
        raise BadInput("Both sides must be offline, or neither.", "Give --backend offline once, for both.")
    for recipe in (a, b):
        if recipe[LabOptions].hlo and recipe[LabOptions].lab != Task.RUN:
            raise BadInput("An A/B only replays its module.", "Leave --lab out.")
        if found := _CACHE_FLAG.search(_xla_flags(recipe)):
            message = f"With {found[0]}, one lucky autotuning would be kept, and would read as a difference."
            raise BadInput(message, "Take it out of the flags and of XLA_FLAGS.")
    _refuse_unusable_metric(common[AbOptions], b)


def _refuse_unusable_metric(options: AbOptions, recipe: Recipe) -> None:
    if options.higher_is_better and options.metric in ("", STEP_TIME):
        fix = "Give --metric a pattern for your rate, such as 'tokens/s: (\\S+)'."
        raise BadInput("--higher-is-better needs a number that is no time.", fix)
    if options.metric and recipe.is_offline:
        raise BadInput("Offline, nothing runs, so there is no number to measure.", "Leave --metric out.")
    if options.metric == STEP_TIME and (recipe[LabOptions].hlo or not runs_command(recipe)):
        raise BadInput("A step time comes from MaxText or from a command.", "Leave --metric out.")


def kept_caches(recipe: Recipe) -> list[str]:
    """Return the user's own choices by which processes may share what one of them tuned or compiled."""
    ours = cache_variables(recipe)
    kept = [name for name, value in recipe.variables().items() if ours.get(name, value) != value]
    return [*kept, _LOADS_AUTOTUNING] if _LOADS_AUTOTUNING in _xla_flags(recipe) else kept


def _xla_flags(recipe: Recipe) -> str:
    inherited = recipe.variables().get("XLA_FLAGS", os.environ.get("XLA_FLAGS", ""))
    return " ".join([inherited, *recipe.xla_flag])
