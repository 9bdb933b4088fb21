"""A run's HLO dumps, by module and pass."""

import re
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.adapters.logs.logfile import LogFile
from workbench.base.errors import BadInput
from workbench.engine.records.folder import RunFolder, list_runs
from workbench.engine.records.record import Record
from workbench.features.hlo.model import Dump
from workbench.features.hlo.service import diff_dumps, diff_texts, list_dumps, select_dumps
from workbench.tui.colouring import paint_ir
from workbench.tui.dialogs import Choice, DiffDialog, Picker
from workbench.tui.pages.page import make_page
from workbench.tui.pages.run import OneRunPage, RunPage
from workbench.tui.poller import Poller
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.log_panel import LogPanel
from workbench.tui.widgets.log_view import LogView
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import SearchBox, holds_all

_SAME = "They differ in nothing but numbering."


_RUNS_OFFERED = 200
# A pass's file is named for its number, its pipeline, the pass before it and the pass after it.
_PASS_NAME = re.compile(r"^(?P<number>\d{4})\..*?\.after_(?P<name>.*?)\.before_.*")


def browse_dumps(page: RunPage) -> None:
    def show(has_dumps: bool) -> None:
        if not has_dumps:
            raise BadInput("This run has no HLO dumps.", "On Recipe (2), open Debugging and turn HLO dumps on.")
        page.host.show(make_page("dumps", page.record))

    page.host.in_background(page, page.folder.dumps.is_dir, show, holds_keys=True)


def _start_of_program(dump: Dump) -> int:
    """Return the offset of the program itself, which in HLO comes after pages of source locations."""
    with closing(LogFile(dump.path)) as file:
        locations = file.search("StackFrames", 0) if dump.is_hlo else None
        if not locations:
            return 0
        return file.search(" {", locations) or 0


class DumpsScreen(OneRunPage):
    BINDINGS = [
        Binding("escape", "back", "Back"),
        Binding("enter", "open", "Open", tooltip="Open or close this module, or read this dump"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the modules and passes"),
        Binding("d", "diff_pass", "Diff pass", tooltip="Show what this pass changed"),
        Binding("equals_sign", "diff_runs", "Compare runs", key_display="=", tooltip="Diff with another run's dumps"),
    ]

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._modules: dict[str, list[Dump]] = {}
        self._open_modules: set[str] = set()
        # A row is a module's name, or one of its dumps.
        self._rows: Rows[str | Dump] = Rows(self._draw, empty="Reading…")
        self._search = SearchBox(self._rows, "Module or pass")
        self._reader = Vertical(id="dump")
        self._panel: LogPanel | None = None
        self._shown: Dump | None = None
        self._poller = Poller(self, lambda: list_dumps(self.folder.dumps), self._show_modules)

    def body(self) -> ComposeResult:
        listing = Vertical(self._rows, self._search, id="dumps", classes="box")
        listing.border_title = f"HLO of run {self.folder.id}"
        yield TwoColumns(listing, self._reader)

    def reload(self) -> None:
        self._poller.refresh()

    def selected_module(self) -> str:
        row = self._rows.current
        return row.module if isinstance(row, Dump) else row or ""

    def _show_modules(self, modules: dict[str, list[Dump]]) -> None:
        self._modules = modules
        self._list()

    def _list(self, cursor: int | None = None) -> None:
        words = self._search.words
        rows: list[str | Dump] = []
        for module, dumps in self._modules.items():
            matching = [dump for dump in dumps if holds_all(f"{module} {dump.stage}", words)]
            if matching:
                rows.append(module)
            if words or module in self._open_modules:
                rows += matching
        self._rows.show(rows, cursor, empty="Nothing matches. Esc clears the search.")

    def _draw(self, row: str | Dump, _width: int) -> Text:
        if isinstance(row, str):
            return self.host.paint((" ▾ " if row in self._open_modules else " ▸ ", "muted"), (row, "primary"))
        name = _PASS_NAME.sub(r"\g<number> \g<name>", row.stage)
        name = name.removeprefix("after_optimizations-").removeprefix("__compute_module_")
        return self.host.paint((f"   {name}", "" if row.is_hlo else "muted"))

    def on_rows_highlighted(self) -> None:
        row = self._rows.current
        dump = self._modules[row][0] if isinstance(row, str) else row
        if dump and dump != self._shown:
            self._shown = dump
            read = partial(_start_of_program, dump)
            self.host.in_background(self, read, partial(self._show_dump, dump), only_latest="dump", holds_keys=True)

    def _show_dump(self, dump: Dump, start: int) -> None:
        self._reader.remove_children()
        self._panel = LogPanel(dump.stage, LogView(dump.path, follow=False, paint=paint_ir))
        self._panel.view.go_to(start)
        self._reader.mount(self._panel)

    def on_input_changed(self, event: SearchBox.Changed) -> None:
        if event.input is self._search:
            self._list(0)

    def action_search(self) -> None:
        self._search.open()

    def action_back(self) -> None:
        if self._reader.has_focus_within:
            self.query_one(TwoColumns).focus_panel(self._rows)
        elif self._search.value:
            self._search.action_dismiss()
        else:
            self.dismiss()

    def action_open(self) -> None:
        row = self._rows.current
        if isinstance(row, str):
            self._open_modules ^= {row}
            self._list()
        elif row and self._panel:
            self.query_one(TwoColumns).focus_panel(self._panel.view)

    def action_diff_pass(self) -> None:
        dump = self._rows.current
        if not isinstance(dump, Dump) or not dump.is_hlo or dump == self._modules[dump.module][0]:
            self.host.tell("Move to a pass, or to after_optimizations. The recipe's 'Dump passes' keeps each pass.")
            return
        dumps = self._modules[dump.module]
        before = dumps[dumps.index(dump) - 1]
        self._show_diff(dump.module, lambda: diff_texts(before.text(), dump.text(), (before.stage, dump.stage)))

    def action_diff_runs(self) -> None:
        self.host.in_background(self, self._other_runs_with_dumps, self._pick_run_to_diff, holds_keys=True)

    def _other_runs_with_dumps(self) -> list[Choice]:
        choices = []
        for record in islice(list_runs(self.host.home), _RUNS_OFFERED):
            if record.id != self.folder.id and RunFolder(self.host.home, record.id).dumps.is_dir():
                choices.append(Choice(str(record.id), f"Run {record.id}", record.sources_label()))
        return choices

    def _pick_run_to_diff(self, choices: list[Choice]) -> None:
        if not choices:
            self.host.tell("No other run has dumps. Run again with HLO dumps on.")
            return
        row = self._rows.current
        if isinstance(row, Dump):
            module = row.module
            # A pass's number differs between runs.
            stage = row.stage.partition(".")[2] or row.stage
        else:
            module = row or ""
            stage = ""

        def diff(number: str) -> list[str]:
            theirs = select_dumps(list_dumps(RunFolder(self.host.home, int(number)).dumps), module, stage)
            ours = select_dumps(self._modules, module, stage)
            return diff_dumps(theirs, ours, (f"Run {number}", f"Run {self.folder.id}"))

        picker = Picker(f"Diff {module} with", choices)
        self.host.show(picker, lambda number: self._show_diff(module, partial(diff, number)))

    def _show_diff(self, title: str, diff: Callable[[], list[str]]) -> None:
        self.host.in_background(self, diff, lambda lines: self.host.show(DiffDialog(title, "\n".join(lines) or _SAME)))
