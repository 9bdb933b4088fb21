"""What the Bisect and Matrix screens share: a form beside the earlier ones, and a page that follows one of them."""

from collections.abc import Callable
from itertools import islice
from typing import Any, ClassVar, Generic, TypeVar

from rich.text import Text
from textual.binding import Binding

from workbench.base.text import MARKS
from workbench.engine.recipe.keys import Key
from workbench.engine.records.folder import RunFolder
from workbench.engine.studies.folder import StudyFolder
from workbench.engine.studies.model import Study
from workbench.features.history.screens.run import RunScreen
from workbench.tui.pages.form import Form
from workbench.tui.pages.page import Page
from workbench.tui.widgets.rows import Rows

S = TypeVar("S", bound=Study)


class StudyForm(Form, Generic[S]):
    FOLDER: ClassVar[type[StudyFolder[Any]]]
    FIELDS: ClassVar[list[Key[Any]]]

    def __init__(self, empty: str) -> None:
        self._studies: Rows[tuple[S, str]] = Rows(self._draw_study, id="studies", empty=empty)
        super().__init__(self._studies)

    def begin(self) -> StudyFolder[S]:
        raise NotImplementedError

    def describe(self, study: S) -> str:
        raise NotImplementedError

    def page(self, number: int) -> "StudyPage":
        raise NotImplementedError

    def on_mount(self) -> None:
        self.fields.border_title, self._studies.border_title = self.COMMAND.capitalize(), "Started so far"
        self.set_interval(2, lambda: self.runs_changed() if self.is_active else None)
        if (number := self.app.state.open_study) and self.FOLDER(self.app.home, number).read():
            self.app.push_screen(self.page(number))

    def start(self) -> None:
        def show(folder: StudyFolder[S]) -> None:
            for _ in range(2):
                self.app.action_go(self.COMMAND)
            self.app.push_screen(self.page(folder.id))

        self.app.launch(self.FOLDER.NOUN, self.begin, show)

    def reload(self) -> None:
        if self.is_active:
            self.app.remember(open_study=None)
        self.fields.show(self.FIELDS)
        self.runs_changed()

    def runs_changed(self) -> None:
        def read() -> list[tuple[S, str]]:
            return [(study, self.describe(study)) for study in islice(self.FOLDER.all(self.app.home), 100)]

        self.app.in_background(self, read, self._studies.show, only_latest="studies")

    def _draw_study(self, row: tuple[S, str], _width: int) -> Text:
        study, words = row
        return self.app.paint(f" {study.id:>2} ", (f"{MARKS[study.status]} {study.status}: ", study.status), words)

    def action_enter(self) -> None:
        if not self._studies.has_focus:
            super().action_enter()
        elif row := self._studies.current:
            self.app.push_screen(self.page(row[0].id))


class StudyPage(Page):
    BINDINGS = [Binding("escape", "dismiss", "Back", show=False)]

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number

    def on_mount(self) -> None:
        self.set_interval(0.5, lambda: self.reload() if self.is_active else None)

    def on_screen_resume(self) -> None:
        self.app.remember(open_study=self.number)

    def start(self) -> None:
        self.app.tell("Press Esc for the form, where r starts another.")

    def steer(self, change: Callable[[], object]) -> None:
        self.app.in_background(self, change, lambda _: self.reload())

    def show_run(self, number: int | None) -> None:
        """On top of this page, so that Esc leads back."""
        folder = RunFolder(self.app.home, number or 0)
        if record := folder.read():
            self.app.push_screen(RunScreen(folder, record))
        else:
            self.app.tell("This has no run.")
