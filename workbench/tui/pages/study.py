"""What the screens of all studies share: a form beside the earlier studies, and a page that follows one of them."""

from collections.abc import Callable
from itertools import islice
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from rich.text import Text
from textual.binding import Binding

from workbench.base.text import MARKS
from workbench.base.vocabulary import Status
from workbench.engine.recipe.keys import Key
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.studies.folder import StudyFolder
from workbench.engine.studies.model import Study
from workbench.tui.dialogs import Confirm
from workbench.tui.pages.form import Form
from workbench.tui.pages.page import Page, make_page
from workbench.tui.poller import Poller
from workbench.tui.widgets.rows import Rows

S = TypeVar("S", bound=Study)
T = TypeVar("T")
_LISTED_STUDIES = 100
_LIST_SECONDS = 2
_PAGE_SECONDS = 0.5


class _StudyRow(NamedTuple):
    number: int
    status: Status
    summary: str


class StudyForm(Form, Generic[S]):
    FOLDER: ClassVar[type[StudyFolder[Any]]]
    FIELDS: ClassVar[list[Key[Any]]]
    # The id of the `StudyPage` that follows one study.
    STUDY_PAGE: ClassVar[str]
    # What the list says before there is a study.
    NONE_YET: ClassVar[str]

    def __init__(self) -> None:
        self._studies: Rows[_StudyRow] = Rows(self._draw_study, id="studies", empty=self.NONE_YET)
        super().__init__(self._studies)
        self._list = Poller(self, self._read_studies, self._studies.show)

    def begin(self) -> StudyFolder[S]:
        """Start a study from the form. Called in the background."""
        raise NotImplementedError

    def summarise(self, study: S) -> str:
        """Return a study's line in the list. Called in the background."""
        raise NotImplementedError

    def on_mount(self) -> None:
        self.fields.border_title = self.COMMAND.capitalize()
        self._studies.border_title = "Started so far"
        self._list.repeat(_LIST_SECONDS, only_while=lambda: self.is_active)
        if number := self.host.state.open_study:
            self.host.in_background(self, self.FOLDER(self.host.home, number).read, self._reopen, holds_keys=True)

    def _reopen(self, study: Study | None) -> None:
        if study and self.is_active:
            self._open(study.id)

    def _open(self, number: int) -> None:
        self.host.show(make_page(self.STUDY_PAGE, number))

    def start(self) -> None:
        def show(folder: StudyFolder[S]) -> None:
            self.host.open_tab_top(self.page_id)
            self._open(folder.id)

        self.host.launch(self.FOLDER.NOUN, self.begin, show)

    def reload(self) -> None:
        if self.is_active:
            self.host.remember(open_study=None)
        self.fields.show(self.FIELDS)
        self._list.refresh()

    def runs_changed(self) -> None:
        self._list.refresh()

    def _read_studies(self) -> list[_StudyRow]:
        studies = islice(self.FOLDER.all(self.host.home), _LISTED_STUDIES)
        return [_StudyRow(study.id, study.status, self.summarise(study)) for study in studies]

    def _draw_study(self, row: _StudyRow, _width: int) -> Text:
        return self.host.paint(f" {row.number:>2} ", (f"{MARKS[row.status]} {row.status}: ", row.status), row.summary)

    def action_enter(self) -> None:
        if not self._studies.has_focus:
            super().action_enter()
        elif row := self._studies.current:
            self._open(row.number)


class StudyPage(Page, Generic[T]):
    BINDINGS = [Binding("escape", "dismiss", "Back", show=False)]

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number
        self._poller = Poller(self, self.read_study, self.show_study)

    def read_study(self) -> T:
        """Return all that the page shows. Called in the background."""
        raise NotImplementedError

    def show_study(self, found: T) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self._poller.repeat(_PAGE_SECONDS, only_while=lambda: self.is_active)

    def on_screen_resume(self) -> None:
        self.host.remember(open_study=self.number)

    def reload(self) -> None:
        self._poller.refresh()

    def start(self) -> None:
        self.host.tell("Press Esc for the form, where r starts another.")

    def steer(self, change: Callable[[], object]) -> None:
        """Change the study in the background, and then show it."""
        self.host.in_background(self, change, lambda _result: self.reload())

    def confirm_and_steer(self, title: str, question: str, change: Callable[[], object]) -> None:
        self.host.show(Confirm(title, question, lambda: self.steer(change)))

    def show_run(self, number: int | None) -> None:
        def show(record: Record | None) -> None:
            if record:
                self.host.show_run(record)
            else:
                self.host.tell("This has no run.")

        self.host.in_background(self, RunFolder(self.host.home, number or 0).read, show, holds_keys=True)
