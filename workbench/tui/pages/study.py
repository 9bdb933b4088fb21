"""What the screens of all studies share: a form beside the earlier studies, and a page that follows one of them."""

import time
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding

from workbench.base.text import ago
from workbench.engine.recipe.keys import keys_only_for
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.studies.folder import StudyFolder
from workbench.engine.studies.model import Study
from workbench.tui.dialogs import Confirm
from workbench.tui.form.sections import Section, work_section
from workbench.tui.pages.form import Form
from workbench.tui.pages.page import Page, make_page
from workbench.tui.poller import Poller
from workbench.tui.widgets.table_rows import Column, TableRows

S = TypeVar("S", bound=Study)
T = TypeVar("T")
_LISTED_STUDIES = 100
_LIST_SECONDS = 2
_PAGE_SECONDS = 0.5
_THE_REST = "The rest is the recipe on tab 2"


_COLUMNS = [
    Column("No.", 3, is_right_aligned=True),
    Column("Status", 11),
    Column("Answer", 10, grows=1),
    Column("When", 8, is_right_aligned=True, shown_from=60),
]


class _StudyRow(NamedTuple):
    study: Study
    summary: str


class StudyForm(Form, Generic[S]):
    FOLDER: ClassVar[type[StudyFolder[Any]]]
    # The names of its keys that matter most. The others of its command, and then `FOLDED`, are folded.
    MAIN_KEYS: ClassVar[Sequence[str]]
    FOLDED: ClassVar[Sequence[str]] = ()
    # The id of the `StudyPage` that follows one study.
    STUDY_PAGE: ClassVar[str]
    # What the list says before there is a study.
    NONE_YET: ClassVar[str]

    def __init__(self) -> None:
        self._studies: TableRows[_StudyRow] = TableRows(
            _COLUMNS, self._cells, id="studies", classes="box", empty=self.NONE_YET
        )
        super().__init__(self._studies)
        self._list = Poller(self, self._read_studies, self._show_studies)

    def begin(self) -> StudyFolder[S]:
        """Start a study from the form. Called in the background."""
        raise NotImplementedError

    def summarise(self, study: S) -> str:
        """Return a study's line in the list. Called in the background."""
        raise NotImplementedError

    def sections(self) -> list[Section]:
        others = [name for name in keys_only_for(self.COMMAND) if name not in self.MAIN_KEYS]
        return [
            Section("The question", self.MAIN_KEYS),
            work_section(self.host.recipe, self.host.state.until),
            Section("More options", [*others, *self.FOLDED], folds=True),
        ]

    def on_mount(self) -> None:
        self.fields.border_subtitle = _THE_REST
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
        super().reload()
        self._list.refresh()

    def runs_changed(self) -> None:
        self._list.refresh()

    def _read_studies(self) -> list[_StudyRow]:
        studies = islice(self.FOLDER.all(self.host.home), _LISTED_STUDIES)
        return [_StudyRow(study, self.summarise(study)) for study in studies]

    def _show_studies(self, rows: list[_StudyRow]) -> None:
        self._studies.show(rows)
        # A narrow terminal hides the list until it has the focus.
        self.fields.border_subtitle = f"{_THE_REST} · → {len(rows)} started so far" if rows else _THE_REST

    def _cells(self, row: _StudyRow) -> list[Text]:
        paint = self.host.paint
        study = row.study
        status = paint((str(study.standing), study.standing.state))
        return [paint(str(study.id)), status, paint(row.summary), paint((ago(time.time() - study.created), "muted"))]

    def action_enter(self) -> None:
        if not self._studies.has_focus:
            super().action_enter()
        elif row := self._studies.current:
            self._open(row.study.id)


class StudyPage(Page, Generic[T]):
    BINDINGS = [Binding("escape", "dismiss", "Back")]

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

    def on_screen_resume(self, _event: events.ScreenResume) -> None:
        if isinstance(self.host.tab, StudyForm):
            self.host.remember(open_study=self.number)

    def reload(self) -> None:
        self._poller.refresh()

    def start(self) -> None:
        self.host.tell("r starts nothing here. Press Esc to go back first.")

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
