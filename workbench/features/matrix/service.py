"""Starting a matrix, and the detached process that gives each cell its turn."""

import time
from itertools import islice
from pathlib import Path

from workbench.adapters.envs.environment import is_for_studies
from workbench.adapters.host.variables import repeatable
from workbench.adapters.sources.remotes import ProgressCallback, quiet
from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.redaction import public_json
from workbench.base.settings import Home
from workbench.base.storage import load
from workbench.base.vocabulary import Level, StageName, Status
from workbench.engine.features import runs_command
from workbench.engine.planning.checks.overruling import ChecksFailed, refuse_unless_ready
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder, list_runs
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Failure, Record
from workbench.engine.runs.launch import cancel_run
from workbench.engine.studies.environments import plan_for_study
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.jax_tests.service import unfinished_tests
from workbench.features.matrix.model import Cell, Matrix, MatrixFolder, recipe_of, spread
from workbench.features.slurm.options import SlurmOptions
from workbench.features.wheels.model import WheelsPlan


def start_matrix(home: Home, recipe: Recipe, until: StageName, progress: ProgressCallback = quiet) -> MatrixFolder:
    """Every cell is planned first, so that an impossible one is known at once."""
    recipe = recipe.only_for("matrix")
    cells = [Cell(values) for values in spread(recipe)]
    earlier = _reusable_runs(home, recipe, until)
    for cell in cells:
        try:
            plan = plan_for_study(home, recipe_of(recipe, cell.values), until, progress)
            refuse_unless_ready(plan)
            cell.resolved = plan.resolved
            cell.run = next((old.id for old in earlier if _has_done(home, old, plan)), None)
            cell.reused = cell.run is not None
        except WorkbenchError as error:
            cell.refused = _refusal(error)
    if (first := cells[0].refused) and all(cell.refused == first for cell in cells):
        failure = WorkbenchError(f"No cell can run: {first.message}", first.fix)
        failure.exit_code = first.exit_code
        raise failure
    folder = MatrixFolder.new(home)
    folder.start(Matrix(recipe=recipe, until=until, cells=cells))
    return folder


def _refusal(error: WorkbenchError) -> Failure:
    if isinstance(error, ChecksFailed):
        first = next(check for check in error.checks if check.level == Level.ERROR)
        return Failure(first.message, first.fix, error.exit_code)
    return Failure(error.message, error.fix, error.exit_code)


def _reusable_runs(home: Home, recipe: Recipe, until: StageName) -> list[Record]:
    """Return the earlier runs that may stand for a cell.

    None does for a command or a GPU's description, since their files may have changed.
    """
    if recipe.fresh or recipe.gpu_spec or (runs_command(recipe) and until == StageName.TEST):
        return []
    records = islice(list_runs(home), 2000)
    return [
        record
        for record in records
        if record.is_live or (record.status == Status.PASSED and not _tested_nothing(record))
    ]


def _tested_nothing(record: Record) -> bool:
    """Return whether every test was skipped, which once counted as a pass."""
    return record.tests is not None and set(record.tests.by_outcome()) <= {"skipped"}


def _has_done(home: Home, record: Record, plan: Plan) -> bool:
    if record.until != plan.until or _question(record.recipe) != _question(plan.recipe):
        return False
    # A run from before variables were recorded is taken at its word, so that an earlier matrix can go on.
    if record.variables is not None and repeatable(record.variables) != repeatable(plan.variables):
        return False
    folder = RunFolder(home, record.id)
    old = load(folder.plan_file, Plan)
    if old is None or _work(old) != _work(plan):
        return False
    # Version 0.1.0 passed a run in which a whole file had vanished.
    if not record.is_live and unfinished_tests(folder, old):
        return False
    return all(Path(wheel.file).exists() for wheel in record.wheels)


def _question(recipe: Recipe) -> bytes:
    """Return the recipe without the keys that change no result. The backend stays: offline is no GPU's result."""
    env = "" if is_for_studies(recipe.env) else recipe.env
    return public_json(recipe.replace(env=env, fresh=False))


def _work(plan: Plan) -> object:
    job = plan[JaxTestPlan].tests
    trees = {name: (source.commit, source.tree) for name, source in plan.resolved.fetched().items()}
    return (
        trees,
        [wheel.key for wheel in plan[WheelsPlan].wheels],
        plan.rocm_fingerprint,
        plan.env.base.version,
        plan.env.container and plan.env.container.image,
        plan.targets,
        job and (job.selection, job.known_failures),
    )


def run_cells(folder: MatrixFolder, matrix: Matrix) -> Status:
    home, values = folder.home, spread(matrix.recipe)
    try:
        while True:
            folder.check_cancelled()
            records = [cell.record(home) for cell in matrix.cells]
            waiting = [index for index, cell in enumerate(matrix.cells) if cell.run is None and not cell.refused]
            live = [
                (cell, record) for cell, record in zip(matrix.cells, records, strict=True) if record and record.is_live
            ]
            if not waiting and not live:
                return (
                    Status.PASSED
                    if all(record and record.status == Status.PASSED for record in records)
                    else Status.FAILED
                )
            if (
                turn := next((index for index in waiting if _may_start(matrix, matrix.cells[index], live)), None)
            ) is None:
                time.sleep(0.2)
                continue
            cell = matrix.cells[turn]
            try:
                recipe = recipe_of(matrix.recipe, values[turn])
                cell.run = folder.start_run(matrix, plan_for_study(home, recipe, matrix.until, resolved=cell.resolved))
            except WorkbenchError as error:
                cell.refused = _refusal(error)
            folder.write(matrix)
    except Cancelled:
        cancel_cells(home, matrix)
        raise


def _may_start(matrix: Matrix, cell: Cell, live: list[tuple[Cell, Record]]) -> bool:
    """A cell is planned only once the wheels that it can share are stored. Here, one builds while another tests."""
    building = [other for other, record in live if not record.has_passed(StageName.BUILD)]
    if matrix.recipe[SlurmOptions].uses_slurm:
        return all(other.label("python") != cell.label("python") for other in building)
    return not building and len(live) < 2


def cancel_cells(home: Home, matrix: Matrix) -> None:
    for cell in matrix.cells:
        if cell.run and not cell.reused:
            cancel_run(RunFolder(home, cell.run))


def cancel_matrix(folder: MatrixFolder) -> Matrix:
    if (matrix := folder.stop()).status == Status.LOST:
        cancel_cells(folder.home, matrix)
        folder.give_back_environments(matrix)
        folder.write(matrix)
    return matrix


def drive(number: str, lock: str) -> None:
    MatrixFolder.drive(number, lock, run_cells)
