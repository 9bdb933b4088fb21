"""The Matrix screen, and the grid of one matrix."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.engine.studies.control import cancel_study
from workbench.features.matrix.grid import Entry, Grid
from workbench.features.matrix.model import Matrix, MatrixFolder
from workbench.features.matrix.report import grid_junit, grid_markdown, overview
from workbench.features.matrix.reuse import may_reuse
from workbench.features.matrix.service import start_matrix
from workbench.tui.dialogs import ask_to_save
from workbench.tui.pages.page import make_page
from workbench.tui.pages.study import StudyForm, StudyPage
from workbench.tui.reports import paint_lines
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.rows import Rows

_NARROWEST_COLUMN = 12


class MatrixScreen(StudyForm[Matrix]):
    COMMAND = "matrix"
    FOLDER = MatrixFolder
    MAIN_KEYS = ("each_jax", "each_xla", "each_python", "each_rocm", "each_gfx", "each_container")
    FOLDED = ("fresh", "container", "slurm", "slurm_build", "slurm_test")
    STUDY_PAGE = "grid"
    NONE_YET = "None yet. Give the form several JAX commits, Pythons, ROCms or targets, then press r."

    def begin(self) -> MatrixFolder:
        return start_matrix(self.host.home, self.host.recipe, self.host.state.until, self.host.show_progress)

    def summarise(self, study: Matrix) -> str:
        return Grid(self.host.home, study).summary()


class _Layout(NamedTuple):
    label_width: int
    column_width: int
    # The indices of the columns that fit, with the cursor's among them.
    columns: range


class GridScreen(StudyPage[Grid]):
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Open this cell's run"),
        Binding("right,l", "sideways(1)", "The next column", show=False),
        Binding("left,h", "sideways(-1)", "The previous column", show=False),
        Binding("y", "copy", "Copy as Markdown", tooltip="Copy the grid as Markdown"),
        Binding("J", "junit", "JUnit", tooltip="Save every cell's tests as JUnit XML"),
        Binding("R", "again", "Rerun", tooltip="Run the cells that have not passed"),
        Binding("c", "cancel", "Cancel", tooltip="Cancel the matrix and its runs"),
    ]

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._folder = MatrixFolder(self.host.home, number)
        self._overview = ChangingText(id="overview", classes="box")
        self._rows: Rows[str] = Rows(self._draw, heads=self._draw_heads, classes="box")
        self._details = Pane(id="details")
        self._grid: Grid | None = None
        self._column = 0

    def body(self) -> ComposeResult:
        yield self._overview
        yield self._rows
        yield self._details

    def read_study(self) -> Grid:
        return Grid(self.host.home, self._folder.study())

    def show_study(self, found: Grid) -> None:
        self._grid = found
        self._overview.update(Text("\n").join(paint_lines(self.host.paint, overview(found))))
        self._rows.show(list(found.rows))

    def _lay_out(self, grid: Grid) -> _Layout:
        label_width = min(max(map(len, grid.rows)) + 2, self.size.width // 2)
        column_width = max(_NARROWEST_COLUMN, *map(len, grid.columns)) + 2
        fitting = max((self.size.width - label_width - 3) // column_width, 1)
        first = max(self._column - fitting + 1, 0)
        return _Layout(label_width, column_width, range(first, min(first + fitting, len(grid.columns))))

    def _draw(self, label: str, _width: int) -> Text:
        assert self._grid is not None
        layout = self._lay_out(self._grid)
        text = self.host.paint((f" {label}"[: layout.label_width].ljust(layout.label_width), "primary"))
        for column in layout.columns:
            entry = self._grid.rows[label][column]
            has_cursor = label == self._rows.current and column == self._column
            words = str(entry) if entry else "excluded"
            text += self.host.paint(
                ("▶" if has_cursor else " ", "accent"),
                (words.ljust(layout.column_width - 1), entry.state if entry else "muted"),
            )
        return text

    def _draw_heads(self, _width: int) -> Text:
        assert self._grid is not None
        layout = self._lay_out(self._grid)
        heads = [f" {self._grid.columns[column]}".ljust(layout.column_width) for column in layout.columns]
        return self.host.paint(" " * layout.label_width, ("".join(heads), "heading"))

    def _current_entry(self) -> Entry | None:
        if self._grid is None or self._rows.current is None:
            return None
        return self._grid.rows[self._rows.current][self._column]

    def on_rows_highlighted(self) -> None:
        if self._grid is None:
            return
        paint = self.host.paint
        entry = self._current_entry()
        self._details.border_title = paint(entry.cell.label() if entry else "")
        self._details.update(paint(entry.detail if entry else "This cell is excluded."))

    def action_sideways(self, step: int) -> None:
        if self._grid:
            self._column = min(max(self._column + step, 0), len(self._grid.columns) - 1)
            self._rows.go_to(self._rows.cursor)

    def action_open(self) -> None:
        entry = self._current_entry()
        self.show_run(entry.cell.run if entry else None)

    def action_copy(self) -> None:
        host = self.host
        host.in_background(
            self,
            lambda: grid_markdown(self.read_study()),
            lambda text: host.copy(text, "the grid"),
            holds_keys=True,
        )

    def action_junit(self) -> None:
        def write(path: Path) -> None:
            path.write_bytes(grid_junit(self.read_study()))

        ask_to_save(self.host, "Save as JUnit", f"matrix-{self.number}.xml", write)

    def action_again(self) -> None:
        host = self.host
        if self._grid is None or self._grid.matrix.is_live:
            host.tell("It is still going.")
            return
        matrix = self._grid.matrix

        def show(folder: MatrixFolder) -> None:
            host.open_tab_top("matrix")
            host.show(make_page(self.page_id, folder.id))

        host.launch("matrix", lambda: start_matrix(host.home, matrix.recipe, matrix.until), show)

    def action_cancel(self) -> None:
        question = "The cells that have passed are kept, and R runs the others."
        if self._grid and not may_reuse(self._grid.matrix.recipe, self._grid.matrix.until):
            question = "The results so far are kept, and R runs every cell again."
        self.confirm_and_steer("Cancel the matrix?", question, partial(cancel_study, self._folder))
