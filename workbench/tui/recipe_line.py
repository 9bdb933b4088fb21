"""A whole recipe in one line, for the header."""

from typing import NamedTuple

from workbench.base.errors import BadInput
from workbench.base.text import counted
from workbench.base.vocabulary import Backend, StageName
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import DEBUG_KEYS, ON_TOP_KEYS, Recipe
from workbench.engine.records.labels import short_path, sources_label, work_label

# The keys that the line spells out. Any other that is set is only counted.
_SPELLED_OUT = ("jax", "xla", *ON_TOP_KEYS, "backend", "gfx", "rocm", "python", "container", *DEBUG_KEYS)


class Hardware(NamedTuple):
    """What was found on the machine. Each is empty until it has been looked for."""

    gpus: str = ""
    rocm: str = ""


def recipe_parts(recipe: Recipe, until: StageName, hardware: Hardware) -> list[str]:
    """Return the parts of the line, in the order in which a run meets them."""
    parts = [sources_label(recipe), *_hardware_parts(recipe, hardware)]
    if recipe.python:
        parts.append(short_path(recipe.python) if "/" in recipe.python else f"py{recipe.python}")
    if recipe.container:
        parts.append(f"in {recipe.container.rpartition('/')[2]}")
    try:
        parts.append(work_label(recipe, until))
    except BadInput:
        parts.append("two things to run")
    if any(recipe.value(name) for name in DEBUG_KEYS):
        parts.append("debugging")
    others = [name for name in recipe.chosen_values() if name not in _SPELLED_OUT and not KEYS[name].selects_workload]
    if others:
        parts.append(f"+{counted(len(others), 'option')}")
    return [part for part in parts if part]


def _hardware_parts(recipe: Recipe, hardware: Hardware) -> list[str]:
    targets = ",".join(recipe.gfx)
    if recipe.backend == Backend.CPU:
        return ["CPU"]
    if recipe.is_offline:
        return [f"offline for {targets or 'no target'}"]
    return [targets or hardware.gpus, hardware.rocm]
