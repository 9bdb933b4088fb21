"""What the pages about runs give to the actions that features add to them."""

from workbench.adapters.testing.results import Result
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.tui.bindings import added_actions
from workbench.tui.pages.page import Page


class RunListPage(Page):
    # The number of the run that the user has marked, to do something with two runs.
    marked_run: int | None = None

    @property
    def current_run(self) -> int | None:
        raise NotImplementedError


class RunPage(Page):
    def __init__(self, record: Record) -> None:
        super().__init__()
        # As it was last read.
        self.record = record
        self.folder = RunFolder(self.host.home, record.id)

    def selected_test(self) -> Result | None:
        """Return the test that an action on this page is about."""
        return None

    def idle_actions(self) -> set[str]:
        return {spec.id for spec in added_actions(self.page_id).values() if not spec.suits(self.record.recipe)}
