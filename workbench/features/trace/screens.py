"""A run's kernels by time, alone or against those of another run or file."""

from functools import partial
from itertools import islice

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.base.reports.blocks import Fact, Facts, Line, Report
from workbench.engine.records.folder import RunFolder, list_runs
from workbench.engine.records.labels import work_label
from workbench.engine.records.record import Record
from workbench.features.trace import report
from workbench.features.trace.model import Kernel, KernelChange, Profile
from workbench.features.trace.service import Against, read_against, read_runs
from workbench.tui.dialogs import Choice, Picker, ReportDialog
from workbench.tui.drawing import meter
from workbench.tui.pages.page import make_page
from workbench.tui.pages.run import OneRunPage, RunPage
from workbench.tui.reports import DrawnReport
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.search_box import SearchBox, holds_all
from workbench.tui.widgets.table_rows import Column, TableRows

_RUNS_OFFERED = 200
_ROWS_REPORTED = 30
_BAR = 12
_NAME_COLUMNS = (Column("Kernel", 20, grows=1), Column("Scope", 20, grows=1, shown_from=110))
_ALONE = (
    Column("Time", 9, is_right_aligned=True),
    Column("Share", 6, is_right_aligned=True),
    Column("", _BAR, shown_from=90),
    Column("Calls", 9, is_right_aligned=True),
    *_NAME_COLUMNS,
)
_COMPARED = (
    Column("Change", 10, is_right_aligned=True),
    Column("", _BAR, shown_from=90),
    Column("A", 9, is_right_aligned=True),
    Column("B", 9, is_right_aligned=True),
    *_NAME_COLUMNS,
)


def show_kernels(page: RunPage) -> None:
    """Show the selected run's kernels. With a marked run, hold the later of the two against the earlier."""
    _show_kernels_of(page, {page.record.id, page.marked_run or page.record.id})


def _show_kernels_of(page: RunPage, runs: set[int]) -> None:
    host = page.host
    read = partial(read_runs, host.home, runs)
    host.in_background(page, read, lambda found: host.show(make_page("kernels", *found)), holds_keys=True)


class KernelsScreen(OneRunPage):
    BINDINGS = [
        Binding("escape", "back", "Back"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the kernels, operations and scopes"),
        Binding("equals_sign", "compare", "Compare", key_display="=", tooltip="Compare with another run or a file"),
        Binding("M", "report", "Markdown report", tooltip="Show the report, with how to open Perfetto or XProf"),
    ]

    def __init__(self, record: Record, profile: Profile, against: Against | None) -> None:
        super().__init__(record)
        self._profile = profile
        self._kernels = [kernel for kernel in profile.kernels if kernel.is_in_steps]
        self._step_seconds = profile.step_seconds
        self._against = against
        self._account = ChangingText(classes="box")
        self._rows: TableRows[Kernel | KernelChange] = TableRows(_ALONE, self._cells)
        self._search = SearchBox(self._rows, "Kernel, operation or scope")
        self._details = Pane(id="details")

    def body(self) -> ComposeResult:
        table = Vertical(self._rows, self._search, classes="box")
        table.border_title = "Time for each step and device"
        self._account.border_title = f"Profile of run {self.folder.id}"
        self._details.border_title = "Kernel"
        yield self._account
        yield table
        yield self._details

    def reload(self) -> None:
        self._account.update(DrawnReport(self.host, self._account_lines()))
        self._rows.columns = _COMPARED if self._against else _ALONE
        self._list()

    def _account_lines(self) -> Report:
        if self._against is None:
            cautions = [*report.set_up_lines(self._profile), *report.warning_lines(self._profile.warnings)]
            return [Line(report.describe_profile(self._profile)), *cautions]
        label, other, comparison = self._against
        return [
            Line(f"A is {label}: {report.describe_extent(other)}."),
            Line(f"B is run {self.folder.id}: {report.describe_extent(self._profile)}."),
            Line(report.describe_change(comparison)),
            *report.warning_lines(comparison.warnings),
        ]

    def _list(self, cursor: int | None = None) -> None:
        kernels = self._against.comparison.kernels if self._against else self._kernels
        matching = [each for each in kernels if holds_all(_searched_text(each), self._search.words)]
        self._rows.show(matching, cursor, empty="Nothing matches. Esc clears the search.")

    def _cells(self, row: Kernel | KernelChange) -> list[Text]:
        paint = self.host.paint
        scope = paint((report.place_of(row, self._profile), "muted"))
        if isinstance(row, Kernel):
            bar = meter(self.host, row.seconds / (self._kernels[0].seconds or 1), _BAR)
            figures = [paint(report.brief_time(row.step_seconds)), paint(report.share(row, self._step_seconds))]
            return [*figures, bar, paint((f"{row.calls:,}", "muted")), paint(report.kernel_words(row)), scope]
        assert self._against
        role = "error" if row.change > 0 else "success"
        bar = meter(self.host, abs(row.change / (self._against.comparison.kernels[0].change or 1)), _BAR, role)
        times = [paint(time) for time in report.both_times(row)]
        return [paint((report.signed_time(row.change), role)), bar, *times, paint(report.change_words(row)), scope]

    def on_rows_highlighted(self) -> None:
        row = self._rows.current
        self._details.show_report([Facts(_facts_of(row))] if row else [])

    def on_input_changed(self) -> None:
        self._list(0)

    def action_search(self) -> None:
        self._search.open()

    def action_back(self) -> None:
        if self._search.value:
            self._search.action_dismiss()
        else:
            self.dismiss()

    def action_compare(self) -> None:
        self.host.in_background(self, self._other_profiled_runs, self._pick_other, holds_keys=True)

    def _other_profiled_runs(self) -> list[Choice]:
        records = islice(list_runs(self.host.home), _RUNS_OFFERED)
        others = [record for record in records if record.recipe.profile and record.id != self.folder.id]
        with_profile = [record for record in others if RunFolder(self.host.home, record.id).trace.is_dir()]
        return [Choice(str(record.id), f"Run {record.id}", _run_words(record)) for record in with_profile]

    def _pick_other(self, choices: list[Choice]) -> None:
        def read(name: str) -> None:
            if name.isdecimal() and int(name) > self.folder.id:
                # Of two runs, the earlier is A, as in an experiment.
                _show_kernels_of(self, {self.folder.id, int(name)})
            else:
                self.host.in_background(self, partial(self._read_other, name), self._show_against)

        hint = "Choose a run, or type the path of a profile"
        self.host.show(Picker("Compare with", choices, hint=hint, typed_note="a file or a folder"), read)

    def _read_other(self, name: str) -> Against:
        self.host.show_progress("Reading the other profile")
        return read_against(self.host.home, name, self._profile)

    def _show_against(self, against: Against) -> None:
        self._against = against
        self.reload()
        self._rows.go_to(0)

    def action_report(self) -> None:
        def write() -> Report:
            if self._against is None:
                return report.profile_report(self._profile, _ROWS_REPORTED)
            _, other, comparison = self._against
            return report.comparison_report(other, self._profile, comparison, _ROWS_REPORTED)

        title = f"Profile of run {self.folder.id}"
        self.host.in_background(self, write, lambda blocks: self.host.show(ReportDialog(title, blocks)))


def _run_words(record: Record) -> str:
    parts = [work_label(record.recipe, record.until), record.sources_label(), record.study]
    return ", ".join(filter(None, parts))


def _searched_text(row: Kernel | KernelChange) -> str:
    others = f"{row.other_name} {row.other_op}" if isinstance(row, KernelChange) else ""
    return f"{row.name} {row.op} {row.module} {row.scope} {others}"


def _facts_of(row: Kernel | KernelChange) -> list[Fact]:
    if isinstance(row, Kernel):
        op, names = row.op, [Fact("kernel", row.name)]
        calls = f"{row.calls:,}, of {report.brief_time(row.seconds / row.calls)} on average"
    else:
        op = row.op if row.op == row.other_op else f"{row.op} → {row.other_op}"
        calls = f"{row.calls:,} in A, {row.other_calls:,} in B"
        is_renamed = row.name != row.other_name
        names = [Fact("in A", row.name), Fact("in B", row.other_name)] if is_renamed else [Fact("kernel", row.name)]
    facts = [Fact("operation", op and f"{op} of {row.module}"), Fact("scope", row.scope), Fact("calls", calls), *names]
    return [fact for fact in facts if fact.value]
