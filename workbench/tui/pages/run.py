"""What the pages about runs give to the actions that features add to them."""

from typing import assert_never

from workbench.adapters.testing.results import FAILURES, Result, first_failure, read_results
from workbench.base.errors import BadInput
from workbench.base.vocabulary import StageName, Status
from workbench.engine.features import RunHas, runs_command
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.tui.bindings import added_actions
from workbench.tui.pages.page import Page


def _has(record: Record, wanted: RunHas) -> bool:
    match wanted:
        case RunHas.ANYTHING:
            return True
        case RunHas.NOT_ENDED:
            return record.is_live
        case RunHas.ENDED:
            return not record.is_live
        case RunHas.FAILED:
            return record.status == Status.FAILED
        case RunHas.FAILED_PROGRAM:
            return _has_failed_program(record)
        case RunHas.TESTS:
            return _runs_tests(record)
        case RunHas.FAILED_TESTS:
            return _has_failed_tests(record)
        case RunHas.WHEELS:
            return not record.is_live and bool(record.wheels)
        case RunHas.DUMPS:
            return record.recipe.dumps_hlo
        case RunHas.PROFILE:
            return record.recipe.profile
        case RunHas.SIZED_PROGRAMS:
            return bool(record.sized_programs)
        case RunHas.RANKS:
            return bool(record.ranks)
        case _:
            assert_never(wanted)


def _runs_tests(record: Record) -> bool:
    return record.executed and record.until == StageName.TEST and not runs_command(record.recipe)


def _has_failed_tests(record: Record) -> bool:
    return not record.is_live and record.tests is not None and record.tests.failures > 0


def _has_failed_program(record: Record) -> bool:
    has_crashed = bool(record.wheels and record.tests and record.tests.crashed)
    return record.status == Status.FAILED and bool(record.command or record.module or has_crashed)


class RunPage(Page):
    """A page that shows a run, or a list with one selected."""

    # The number of a second run that the user has marked, to do something with both.
    marked_run: int | None = None

    def __init__(self, record: Record | None = None) -> None:
        super().__init__()
        # As it was last read. In a list it is None while no run is selected.
        self.shown_record = record

    @property
    def record(self) -> Record:
        if self.shown_record is None:
            raise BadInput("No run is selected.", "Move to one first.")
        return self.shown_record

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.host.home, self.record.id)

    def find_test(self) -> Result | None:
        """Return the test that an action on this page is about. Call it in the background."""
        return first_failure(read_results(self.folder.results).with_outcome(*FAILURES))

    def selected_module(self) -> str:
        """Return the dumped module that an action on this page is about, if the page shows dumps."""
        return ""

    def idle_actions(self) -> set[str]:
        record = self.shown_record
        actions = added_actions(self.page_id).values()
        return {spec.id for spec in actions if record is None or not _has(record, spec.when)}


class OneRunPage(RunPage):
    """A page about one run. There, r runs that run's recipe again, with the sources as they are now."""

    def run_in_header(self) -> Record | None:
        # A walkthrough changes the recipe from step to step, and then asks for r on whatever page is open.
        return None if self.host.state.is_touring else self.shown_record
