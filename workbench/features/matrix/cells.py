"""The cells that a recipe spreads into, and the recipe of each."""

import math
from itertools import product
from pathlib import Path

from workbench.adapters.envs.environment import FOR_STUDIES
from workbench.base.errors import BadInput, suggest
from workbench.base.storage import digest
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override
from workbench.features.matrix.model import short_name
from workbench.features.matrix.options import MatrixOptions
from workbench.features.slurm.options import SlurmOptions

# The last changes fastest. Cells that differ in Python alone share most, so they follow each other.
AXES = ("jax", "xla", "container", "rocm", "gfx", "python")
MOST_CELLS = 1000


def spread(recipe: Recipe) -> list[dict[str, str]]:
    """Return the values of each cell that is not excluded, by axis."""
    axes = _axes_of(recipe)
    every_cell = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    cells = every_cell
    for rule in recipe[MatrixOptions].exclude:
        if not any(_matches(rule, cell) for cell in every_cell):
            raise BadInput(f"The exclusion '{rule}' matches no cell.", "Write its values as the axes have them.")
        cells = [cell for cell in cells if not _matches(rule, cell)]
    if not cells:
        raise BadInput("Every cell is excluded.", "Drop an exclusion.")
    return cells


def _axes_of(recipe: Recipe) -> dict[str, list[str]]:
    """Return the distinct values of each axis that the recipe gives."""
    axes = {}
    for axis in AXES:
        if values := recipe.value(f"each_{axis}"):
            axes[axis] = list(dict.fromkeys(values))
    if not axes:
        fix = "Give --each-jax, --each-python, --each-rocm or --each-gfx."
        raise BadInput("A matrix needs something to vary.", fix)
    if math.prod(len(values) for values in axes.values()) > MOST_CELLS:
        raise BadInput(f"This matrix has more than the limit of {MOST_CELLS:,} cells.", "Split it.")
    if "python" in axes and (recipe.own_python or recipe.env):
        raise BadInput("One environment can't hold several Pythons.", "Leave --env and --into out.")
    return axes


def _matches(rule: str, cell: dict[str, str]) -> bool:
    """Return whether the cell meets every condition of a rule such as `jax=main,python=3.12`."""
    for condition in rule.split(","):
        if not condition.strip():
            continue
        typed_axis, _, wanted = (part.strip() for part in condition.partition("="))
        axis = typed_axis.lower()
        if axis not in cell:
            message = f"The exclusion '{rule}' names '{typed_axis}', which does not vary."
            raise BadInput(message, suggest(typed_axis, cell))
        if not _names_value(wanted, axis, cell[axis]):
            return False
    return True


def _names_value(typed: str, axis: str, value: str) -> bool:
    """Return whether `typed` is the value, its short name, or anything that the axis's key would read as it."""
    if typed.lower() in (value.lower(), short_name(value).lower()):
        return True
    return bool(KEYS[f"each_{axis}"].parse([typed], Path.cwd()) == [value])


def cell_recipe(recipe: Recipe, values: dict[str, str]) -> Recipe:
    """Return the recipe of the run for the cell with these values."""
    flags = dict(values)
    if "gfx" in flags:
        # On the axis, A+B is one cell with two targets.
        flags["gfx"] = flags["gfx"].replace("+", ",")
    if recipe[SlurmOptions].uses_slurm and not recipe.env and not recipe.own_python:
        # Jobs run side by side, and must not wait for one environment while they hold GPUs.
        flags["env"] = f"{FOR_STUDIES}-{digest(values)[:8]}"
    return override(recipe.only_for("run"), flags, Path.cwd())
