"""Starting a matrix."""

from workbench.adapters.sources.remotes import ProgressCallback, quiet
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.engine.planning.checks.overruling import refuse_unless_ready
from workbench.engine.recipe.model import Recipe
from workbench.engine.studies.control import start_driver
from workbench.engine.studies.environments import plan_for_study
from workbench.features.matrix.cells import cell_recipe, spread
from workbench.features.matrix.model import Cell, Matrix, MatrixFolder
from workbench.features.matrix.reuse import reusable_runs, stands_for


def start_matrix(home: Home, recipe: Recipe, until: StageName, progress: ProgressCallback = quiet) -> MatrixFolder:
    """Start a matrix. Every cell is planned first, so that an impossible one is known at once."""
    recipe = recipe.only_for("matrix")
    cells = [Cell(values) for values in spread(recipe)]
    earlier = reusable_runs(home, recipe, until)
    for cell in cells:
        try:
            plan = plan_for_study(home, cell_recipe(recipe, cell.values), until, progress)
            refuse_unless_ready(plan)
            cell.resolved = plan.resolved
            cell.run = next((record.id for record in earlier if stands_for(home, record, plan)), None)
            cell.reused = cell.run is not None
        except WorkbenchError as error:
            cell.refuse(error)
    _raise_if_all_are_refused_alike(cells)
    folder = MatrixFolder.new(home)
    start_driver(folder, Matrix(recipe=recipe, until=until, cells=cells))
    return folder


def _raise_if_all_are_refused_alike(cells: list[Cell]) -> None:
    refusal = cells[0].refused
    if refusal and all(cell.refused == refusal for cell in cells):
        error = WorkbenchError(f"No cell can run: {refusal.message}", refusal.fix)
        error.exit_code = refusal.exit_code
        raise error
