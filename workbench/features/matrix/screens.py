"""The Matrix screen, and the grid of one matrix."""

from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.base.text import MARKS
from workbench.engine.recipe.keys import keys_only_for
from workbench.engine.studies.control import cancel_study
from workbench.features.matrix.grid import Entry, Grid
from workbench.features.matrix.model import Matrix, MatrixFolder
from workbench.features.matrix.report import grid_junit, grid_markdown
from workbench.features.matrix.reuse import may_reuse
from workbench.features.matrix.rocm_changes import rocm_changes
from workbench.features.matrix.service import start_matrix
from workbench.tui.dialogs import Confirm, save_prompt
from workbench.tui.pages.form import fields_named
from workbench.tui.pages.study import StudyForm, StudyPage
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.rows import Rows


class MatrixScreen(StudyForm[Matrix]):
    COMMAND, FOLDER = "matrix", MatrixFolder
    FIELDS = fields_named(
        *keys_only_for("matrix"), "fresh", "suite", "until", "container", "slurm", "slurm_build", "slurm_test"
    )

    def __init__(self) -> None:
        super().__init__("None yet. Give the form several JAX commits, Pythons, ROCms or targets, then press r.")

    def begin(self) -> MatrixFolder:
        return start_matrix(self.app.home, self.recipe, self.app.state.until, self.app.show_progress)

    def describe(self, study: Matrix) -> str:
        return Grid(self.app.home, study).summary()

    def page(self, number: int) -> StudyPage:
        return GridScreen(number)


class GridScreen(StudyPage):
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Open this cell's run"),
        Binding("right,l", "sideways(1)", "The next column", show=False),
        Binding("left,h", "sideways(-1)", "The previous column", show=False),
        Binding("y", "copy", "Markdown", tooltip="Copy the grid as Markdown"),
        Binding("J", "junit", "JUnit", tooltip="Save every cell's tests as JUnit XML"),
        Binding("R", "again", "Rerun", tooltip="Run the cells that have not passed"),
        Binding("c", "cancel", "Cancel", tooltip="Cancel the matrix and its runs"),
    ]

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.folder = MatrixFolder(self.app.home, number)
        self._overview, self._columns = ChangingText(id="overview"), ChangingText(classes="columns")
        self._rows: Rows[str] = Rows(self._draw)
        self._details = Pane(id="details")
        self._grid: Grid | None = None
        self._column = 0

    def body(self) -> ComposeResult:
        yield from (self._overview, self._columns, self._rows, self._details)

    def reload(self) -> None:
        self.app.in_background(self, lambda: Grid(self.app.home, self.folder.study()), self._show, only_latest="grid")

    def _show(self, grid: Grid) -> None:
        self._grid, matrix = grid, grid.matrix
        notes = [*rocm_changes(grid), *matrix.warnings, *([matrix.error.message] if matrix.error else [])]
        title = (f"{MARKS[matrix.status]} {grid.title()}", matrix.status)
        self._overview.update(self.app.paint(title, f"  {grid.summary()}", *(f"\n{note}" for note in notes)))
        self._rows.show(list(grid.rows))

    def _layout(self) -> tuple[int, int, range]:
        """The widths of the labels and of a column, and the columns that fit around the cursor."""
        assert self._grid is not None
        labels = min(max(map(len, self._grid.rows)) + 2, self.size.width // 2)
        width = max(12, *map(len, self._grid.columns)) + 2
        count = max((self.size.width - labels - 1) // width, 1)
        first = max(self._column - count + 1, 0)
        return labels, width, range(first, min(first + count, len(self._grid.columns)))

    def _draw(self, label: str, _width: int) -> Text:
        assert self._grid is not None
        labels, width, shown = self._layout()
        text = self.app.paint((f" {label}"[:labels].ljust(labels), "primary"))
        for index in shown:
            entry, is_here = self._grid.rows[label][index], (label, index) == (self._rows.current, self._column)
            text += self.app.paint(
                ("▶" if is_here else " ", "accent"),
                (f"{entry or 'excluded'!s:{width - 1}}", entry.state if entry else "muted"),
            )
        return text

    def _entry(self) -> Entry | None:
        return (
            self._grid.rows[self._rows.current][self._column] if self._grid and self._rows.current is not None else None
        )

    def on_rows_highlighted(self) -> None:
        if self._grid:
            labels, width, shown = self._layout()
            self._columns.update(
                self.app.paint(
                    " " * labels, *((f" {self._grid.columns[index]:{width - 1}}", "heading") for index in shown)
                )
            )
            entry = self._entry()
            self._details.border_title = self.app.paint(entry.cell.label() if entry else "")
            self._details.update(self.app.paint(entry.detail if entry else "This cell is excluded."))

    def action_sideways(self, step: int) -> None:
        if self._grid:
            self._column = min(max(self._column + step, 0), len(self._grid.columns) - 1)
            self._rows.go_to(self._rows.cursor)

    def action_open(self) -> None:
        self.show_run(entry.cell.run if (entry := self._entry()) else None)

    def action_copy(self) -> None:
        if self._grid:
            self.app.copy(grid_markdown(self._grid), "the grid")

    def action_junit(self) -> None:
        def write(path: Path) -> None:
            path.write_bytes(grid_junit(Grid(self.app.home, self.folder.study())))

        self.app.push_screen(save_prompt("Save as JUnit", f"matrix-{self.number}.xml", write))

    def action_again(self) -> None:
        app, matrix = self.app, self.folder.study()
        if matrix.is_live:
            app.tell("It is still going.")
            return
        app.launch(
            "matrix",
            lambda: start_matrix(app.home, matrix.recipe, matrix.until),
            lambda new: app.switch_screen(GridScreen(new.id)),
        )

    def action_cancel(self) -> None:
        question = "The cells that have passed are kept, and R runs the others."
        if self._grid and not may_reuse(self._grid.matrix.recipe, self._grid.matrix.until):
            question = "The results so far are kept, and R runs every cell again."
        self.app.push_screen(
            Confirm("Cancel the matrix?", question, lambda: self.steer(lambda: cancel_study(self.folder)))
        )
