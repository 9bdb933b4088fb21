"""A matrix's part in its driver: giving each cell its turn."""

from collections.abc import Mapping

from workbench.base.errors import WorkbenchError
from workbench.base.vocabulary import StageName, Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Record
from workbench.engine.studies.driver import drive_study
from workbench.engine.studies.environments import plan_for_study
from workbench.engine.studies.folder import StudyFolder
from workbench.engine.studies.strategy import Finish, Start, Wait
from workbench.features.matrix.cells import cell_recipe, spread
from workbench.features.matrix.model import Matrix, MatrixFolder
from workbench.features.slurm.options import SlurmOptions

# Without Slurm, one cell builds while another tests.
_MOST_LOCAL_RUNS = 2


def drive(number: str, lock: str) -> None:
    drive_study(MatrixFolder, MatrixStrategy, number, lock)


class MatrixStrategy:
    """Starts a cell only once the wheels that it can share with other cells are stored. A job is a cell's index."""

    def __init__(self, folder: StudyFolder[Matrix], matrix: Matrix) -> None:
        self._home = folder.home
        self._matrix = matrix
        # The stored cells have their secrets hidden, and the driver's recipe has not.
        self._values = spread(matrix.recipe)
        # Cells with the same value differ at most in Python, and so share compiled code.
        self._builds = [cell.label(without="python") for cell in matrix.cells]
        self._passed_runs: set[int] = set()

    def next_action(self, live: Mapping[int, Record]) -> Start[int] | Wait | Finish:
        cells = self._matrix.cells
        pending = [index for index, cell in enumerate(cells) if cell.is_pending]
        if not pending and not live:
            have_all_passed = all(cell.run in self._passed_runs for cell in cells)
            return Finish(Status.PASSED if have_all_passed else Status.FAILED)
        ready = self._ready_cells(pending, live)
        return Start(ready[0]) if ready else Wait()

    def _ready_cells(self, pending: list[int], live: Mapping[int, Record]) -> list[int]:
        """Return those of the pending cells that may start now."""
        building = {number for number, record in live.items() if not record.has_passed(StageName.BUILD)}
        if self._matrix.recipe[SlurmOptions].uses_slurm:
            under_way = {self._builds[index] for index, cell in enumerate(self._matrix.cells) if cell.run in building}
            return [index for index in pending if self._builds[index] not in under_way]
        if building or len(live) >= _MOST_LOCAL_RUNS:
            return []
        return pending

    def plan(self, job: int) -> Plan:
        matrix = self._matrix
        recipe = cell_recipe(matrix.recipe, self._values[job])
        return plan_for_study(self._home, recipe, matrix.until, resolved=matrix.cells[job].resolved)

    def on_started(self, job: int, run: RunFolder) -> None:
        self._matrix.cells[job].run = run.id

    def on_refused(self, job: int, error: WorkbenchError) -> None:
        self._matrix.cells[job].refuse(error)

    def on_ended(self, run: RunFolder, record: Record | None) -> None:
        if record and record.status == Status.PASSED:
            self._passed_runs.add(run.id)
