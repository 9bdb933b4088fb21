"""A matrix as it is stored, and the cells that a recipe spreads into."""

import math
from itertools import product
from pathlib import Path
from typing import ClassVar

import msgspec

from workbench.adapters.envs.environment import FOR_STUDIES
from workbench.adapters.sources.spec import parse_source
from workbench.base.errors import BadInput, suggest
from workbench.base.settings import Home
from workbench.base.storage import digest
from workbench.engine.recipe.keys import KEYS
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Resolved
from workbench.engine.records.record import Failure, Record
from workbench.engine.studies.folder import Study, StudyFolder
from workbench.features.matrix.options import MatrixOptions
from workbench.features.slurm.options import SlurmOptions

# The last changes fastest. Cells that differ in Python alone share most, so they follow each other.
AXES = ("jax", "xla", "container", "rocm", "gfx", "python")
MOST_CELLS = 1000


class Cell(msgspec.Struct):
    values: dict[str, str]
    run: int | None = None
    # The run is an earlier one that had already done just this.
    reused: bool = False
    refused: Failure | None = None
    # The trees as they were at the start, so that a branch that moves can't split the matrix.
    resolved: Resolved | None = None

    def label(self, *without: str) -> str:
        return ", ".join(f"{axis} {short(value)}" for axis, value in self.values.items() if axis not in without)

    def record(self, home: Home) -> Record | None:
        return RunFolder(home, self.run).read() if self.run else None


def short(value: str) -> str:
    return (parse_source(value).ref or "" if "@" in value else "") or (
        Path(value).name if value.startswith("/") else value
    )


class Matrix(Study, kw_only=True):
    REUSES_RUNS: ClassVar[bool] = True

    cells: list[Cell]

    def used_runs(self) -> list[int]:
        return [cell.run for cell in self.cells if cell.run]


class MatrixFolder(StudyFolder[Matrix]):
    NOUN = "matrix"
    PLURAL = "matrices"
    DRIVER = "workbench.features.matrix.service:drive"
    KIND = Matrix


def spread(recipe: Recipe) -> list[dict[str, str]]:
    axes = {axis: list(dict.fromkeys(values)) for axis in AXES if (values := recipe.value(f"each_{axis}"))}
    if not axes:
        raise BadInput(
            "A matrix needs something to vary.", "Give --each-jax, --each-python, --each-rocm or --each-gfx."
        )
    if math.prod(map(len, axes.values())) > MOST_CELLS:
        raise BadInput(f"This matrix has more than the limit of {MOST_CELLS:,} cells.", "Split it.")
    if "python" in axes and (recipe.into or recipe.env):
        raise BadInput("One environment can't hold several Pythons.", "Leave --env and --into out.")
    cells = everything = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    for rule in recipe[MatrixOptions].exclude:
        if not any(_matches(rule, cell) for cell in everything):
            raise BadInput(f"The exclusion '{rule}' matches no cell.", "Write its values as the axes have them.")
        cells = [cell for cell in cells if not _matches(rule, cell)]
    if not cells:
        raise BadInput("Every cell is excluded.", "Drop an exclusion.")
    return cells


def _matches(rule: str, cell: dict[str, str]) -> bool:
    for condition in filter(str.strip, rule.split(",")):
        axis, _, wanted = (part.strip() for part in condition.partition("="))
        if (value := cell.get(axis.lower())) is None:
            raise BadInput(f"The exclusion '{rule}' names '{axis}', which does not vary.", suggest(axis, cell))
        if wanted.lower() not in (value.lower(), short(value).lower()) and KEYS[f"each_{axis.lower()}"].parse(
            [wanted], Path.cwd()
        ) != [value]:
            return False
    return True


def recipe_of(recipe: Recipe, values: dict[str, str]) -> Recipe:
    flags = {axis: value.replace("+", ",") if axis == "gfx" else value for axis, value in values.items()}
    if recipe[SlurmOptions].uses_slurm and not recipe.env and not recipe.into:
        # Jobs run side by side, and must not wait for one environment while they hold GPUs.
        flags["env"] = f"{FOR_STUDIES}-{digest(values)[:8]}"
    return override(recipe.only_for("run"), flags, Path.cwd())
