"""A run's HLO dumps, by module and pass."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.adapters.logs.logfile import LogFile
from workbench.base.errors import BadInput
from workbench.base.reports.blocks import Gap, Line, Report, Tone
from workbench.engine.records.folder import RunFolder, list_runs
from workbench.engine.records.record import Record
from workbench.features.hlo.comparing import compare_sets
from workbench.features.hlo.diffing import NO_DIFFERENCE, diff_sets, diff_texts
from workbench.features.hlo.folding import without_defaults
from workbench.features.hlo.listing import grouped, is_folded, list_dumps
from workbench.features.hlo.marking import Piece, marked_lines
from workbench.features.hlo.model import AS_OPTIMISED, PASS_NAME, PASS_NUMBER, Dump, DumpSet, Group, Modules
from workbench.features.hlo.pairing import pair_modules
from workbench.features.hlo.registers import read_registers
from workbench.features.hlo.report import comparison_blocks, summary_blocks
from workbench.features.hlo.summary import summarise
from workbench.tui.colouring import paint_ir
from workbench.tui.dialogs import Choice, DiffDialog, Picker, ReportDialog
from workbench.tui.pages.page import make_page
from workbench.tui.pages.run import OneRunPage, RunPage
from workbench.tui.painter import Painter
from workbench.tui.poller import Poller
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.log_panel import LogPanel
from workbench.tui.widgets.log_view import LogView
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import SearchBox, holds_all

_RUNS_OFFERED = 200
# What a dialog's border and scrollbar take of the screen's width.
_DIALOG_MARGIN = 5


class _Branch(NamedTuple):
    """A row that opens: a module, or one group of its files."""

    module: str
    group: Group | None = None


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


def _paint_folded(painter: Painter, line: str) -> Text:
    return paint_ir(painter, without_defaults(line))


class MarkedDiffDialog(DiffDialog):
    """A diff that shows the change inside each line. `y` copies the whole lines."""

    def __init__(self, title: str, diff: list[str], marked: list[list[Piece]]) -> None:
        super().__init__(title, "\n".join(diff))
        self._pieces = dict(zip(diff, marked, strict=True))

    def _draw(self, line: str, width: int) -> Text:
        pieces = self._pieces[line]
        text = super()._draw("".join(piece.text for piece in pieces), width)
        start = 0
        for piece in pieces:
            if piece.is_changed:
                text.stylize("reverse", start, start + len(piece.text))
            start += len(piece.text)
        return text


class DumpsScreen(OneRunPage):
    BINDINGS = [
        Binding("escape", "back", "Back"),
        Binding("enter", "open", "Open", tooltip="Open or close this module or group, or read this dump"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the modules and passes"),
        Binding("d", "diff_pass", "Diff pass", tooltip="Show what this pass changed"),
        Binding(
            "equals_sign",
            "diff_runs",
            "Compare runs",
            key_display="=",
            tooltip="Compare with another run: a module in summary, or a dump line by line",
        ),
        Binding("i", "inspect", "Inspect", tooltip="Show each module's memory and fusions, and the kernels that spill"),
        Binding("ctrl+e", "expand", "Expand configs", show=False, tooltip="Show configs' default fields, or hide them"),
    ]

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._modules: Modules = {}
        self._groups: dict[str, dict[Group, list[Dump]]] = {}
        self._open: set[_Branch] = set()
        self._rows: Rows[_Branch | Dump] = Rows(self._draw, empty="Reading…")
        self._search = SearchBox(self._rows, "Module or pass")
        self._reader = Vertical(id="dump")
        self._panel: LogPanel | None = None
        self._shown: Dump | None = None
        self._shows_defaults = False
        self._poller = Poller(self, lambda: list_dumps(self.folder.dumps), self._show_modules)

    def body(self) -> ComposeResult:
        listing = Vertical(self._rows, self._search, id="dumps", classes="box")
        listing.border_title = f"HLO of run {self.folder.id}"
        yield TwoColumns(listing, self._reader)

    def reload(self) -> None:
        self._poller.refresh()

    def selected_module(self) -> str:
        row = self._rows.current
        return row.module if row else ""

    def _show_modules(self, modules: Modules) -> None:
        self._modules = modules
        self._groups = {module: grouped(dumps) for module, dumps in modules.items()}
        self._list()

    def _list(self, cursor: int | None = None) -> None:
        rows: list[_Branch | Dump] = []
        for module in self._modules:
            rows += self._matching_rows(module) if self._search.words else self._open_rows(module)
        self._rows.show(rows, cursor, empty="Nothing matches. Esc clears the search.")

    def _matching_rows(self, module: str) -> list[_Branch | Dump]:
        dumps = [dump for members in self._groups[module].values() for dump in members]
        matching = [dump for dump in dumps if holds_all(f"{module} {dump.stage}", self._search.words)]
        return [_Branch(module), *matching] if matching else []

    def _open_rows(self, module: str) -> list[_Branch | Dump]:
        rows: list[_Branch | Dump] = [_Branch(module)]
        if _Branch(module) in self._open:
            for group, members in self._groups[module].items():
                branch = _Branch(module, group)
                if is_folded(group, members):
                    rows.append(branch)
                if not is_folded(group, members) or branch in self._open:
                    rows += members
        return rows

    def _draw(self, row: _Branch | Dump, _width: int) -> Text:
        paint = self.host.paint
        if isinstance(row, Dump):
            name = PASS_NAME.sub(r"\g<number> \g<name>", row.stage)
            name = name.removeprefix(f"{AS_OPTIMISED}-").removeprefix("__compute_module_")
            margin = "     " if is_folded(row.group, self._groups[row.module][row.group]) else "   "
            return paint((margin + name, "" if row.is_hlo or row.group in (Group.MEMORY, Group.PROGRAM) else "muted"))
        sign = "▾ " if row in self._open else "▸ "
        if row.group is None:
            return paint((f" {sign}", "muted"), (row.module, "primary"))
        return paint((f"   {sign}", "muted"), row.group, (f" {len(self._groups[row.module][row.group]):,}", "muted"))

    def on_rows_highlighted(self) -> None:
        row = self._rows.current
        if isinstance(row, _Branch):
            row = self._groups[row.module][row.group][0] if row.group else self._modules[row.module][0]
        if row and row != self._shown:
            self._read(row)

    def _read(self, dump: Dump) -> None:
        self._shown = dump
        find_start = partial(_start_of_program, dump)
        self.host.in_background(self, find_start, partial(self._show_dump, dump), only_latest="dump", holds_keys=True)

    def _show_dump(self, dump: Dump, start: int) -> None:
        had_focus = self._reader.has_focus_within
        self._reader.remove_children()
        view = LogView(dump.path, follow=False, paint=paint_ir if self._shows_defaults else _paint_folded)
        self._panel = LogPanel(dump.stage, view)
        view.go_to(start)
        self._reader.mount(self._panel)
        if had_focus:
            self.call_after_refresh(self.query_one(TwoColumns).focus_panel, view)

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
        if isinstance(row, _Branch):
            self._open ^= {row}
            self._list()
        elif row and self._panel:
            self.query_one(TwoColumns).focus_panel(self._panel.view)

    def action_expand(self) -> None:
        self._shows_defaults = not self._shows_defaults
        if self._shown:
            self._read(self._shown)

    def action_inspect(self) -> None:
        def read() -> Report:
            summaries = [summary for dumps in self._modules.values() if (summary := summarise(dumps))]
            return summary_blocks(summaries, read_registers(self.folder.dumps))

        self._show_report(f"The modules of run {self.folder.id}", read)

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
        if row := self._rows.current:
            picker = Picker(f"Compare {row.module} with", choices)
            self.host.show(picker, lambda number: self._compare(row, RunFolder(self.host.home, int(number))))

    def _compare(self, row: _Branch | Dump, other: RunFolder) -> None:
        def sides() -> tuple[DumpSet, DumpSet]:
            theirs = list_dumps(other.dumps)
            partner = next((old for old, new in pair_modules(theirs, self._modules).pairs if new == row.module), None)
            if partner is None:
                raise BadInput(f"Run {other.id} has no module like {row.module}.", "Choose another run or module.")
            old = DumpSet(f"Run {other.id}", other.dumps, {partner: theirs[partner]})
            return old, DumpSet(f"Run {self.folder.id}", self.folder.dumps, {row.module: self._modules[row.module]})

        def in_summary() -> Report:
            old, new = sides()
            if (comparison := compare_sets(old, new)) is None:
                raise BadInput(
                    f"{row.module} was not optimised in both runs.", "Open it, and compare one of its dumps."
                )
            hint = Line("For the lines that differ, open the module and press = on one of its dumps.", Tone.MUTED)
            return [*comparison_blocks(comparison, (old.label, new.label)), Gap(), hint]

        if isinstance(row, Dump):
            # A pass's number differs between runs.
            self._show_diff(row.module, lambda: diff_sets(*sides(), PASS_NUMBER.sub("", row.stage)))
        else:
            self._show_report(f"{row.module}: run {other.id} → run {self.folder.id}", in_summary)

    def _show_report(self, title: str, read: Callable[[], Report]) -> None:
        self.host.in_background(self, read, lambda report: self.host.show(ReportDialog(title, report)))

    def _show_diff(self, title: str, diff: Callable[[], list[str]]) -> None:
        width = self.size.width - _DIALOG_MARGIN

        def read() -> tuple[list[str], list[list[Piece]]]:
            lines = diff() or [NO_DIFFERENCE]
            return lines, marked_lines(lines, width)

        self.host.in_background(self, read, lambda both: self.host.show(MarkedDiffDialog(title, *both)))
