"""A run's tests as they finish: by file, or failures by cause."""

from collections import Counter
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.adapters.testing.results import FAILURES, Result, Results, by_cause, headline
from workbench.base.text import MARKS, duration
from workbench.base.vocabulary import Outcome
from workbench.engine.records.record import Record
from workbench.tui.colouring import paint_command, paint_traceback
from workbench.tui.drawing import key_hints
from workbench.tui.pages.run import OneRunPage
from workbench.tui.poller import Poller
from workbench.tui.run_account import hints_about_test
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.search_box import SearchBox, holds_all
from workbench.tui.widgets.table_rows import Column, TableRows

_POLL_SECONDS = 0.5
_TROUBLE = (*FAILURES, Outcome.FLAKY)
_WORST_FIRST = (*FAILURES, Outcome.NOT_RUN, Outcome.FLAKY, Outcome.KNOWN_FAILED, Outcome.PASSED, Outcome.SKIPPED)
_SHOWN_OUTPUT = 20_000
_COLUMNS = [Column("Test", 20, grows=3), Column("Outcome", 20, grows=1), Column("Time", 6, is_right_aligned=True)]


class _Group(NamedTuple):
    """The tests of one file, or those that failed for one cause."""

    title: str
    results: list[Result]
    counts: Counter[Outcome]


class _Reading(NamedTuple):
    record: Record
    summary: str
    groups: list[_Group]


def _in_words(outcome: Outcome) -> str:
    return outcome.replace("_", " ")


def _start_and_end(output: str) -> str:
    if len(output) <= _SHOWN_OUTPUT:
        return output
    half = _SHOWN_OUTPUT // 2
    return f"{output[:half]}\n… 'workbench results --failed' has the rest …\n{output[-half:]}"


class ResultsScreen(OneRunPage):
    BINDINGS = [
        Binding("escape", "dismiss", "Back"),
        Binding("enter", "fold", "Open", tooltip="Open or close this group"),
        Binding("a", "regroup", "Arrange", tooltip="Group failures by cause, or all tests by file"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the tests"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy the command that repeats this test"),
    ]

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._results = Results(self.folder.results)
        self._rows: TableRows[_Group | Result] = TableRows(_COLUMNS, self._cells, empty="No test has been collected.")
        self._search = SearchBox(self._rows, "Part of a test's name, or an outcome")
        self._box = Vertical(self._rows, self._search, id="results", classes="box")
        self._lanes = ChangingText(id="lanes")
        self._details = Pane(id="details")
        self._groups: list[_Group] = []
        # Groups with failures start open. These are the titles of those that the user has turned the other way.
        self._turned: set[str] = set()
        self._is_by_cause = False
        # The test whose output is shown. Colouring that anew on every reading would be slow.
        self._detailed: Result | None = None
        self._poller = Poller(self, self._read, self._show)

    def body(self) -> ComposeResult:
        yield self._lanes
        yield self._box
        yield self._details

    def on_mount(self) -> None:
        self._poller.repeat(_POLL_SECONDS, only_while=lambda: self.record.is_live)

    def reload(self) -> None:
        self._detailed = None
        self._poller.refresh()

    def _read(self) -> _Reading:
        record = self.folder.record()
        self._results.read_new()
        if self._is_by_cause:
            grouped = by_cause(self._results.with_outcome(*_TROUBLE))
        else:
            grouped = list(self._results.by_file().items())
        groups = [_Group(title, tests, Counter(test.outcome for test in tests)) for title, tests in grouped]
        counts = self._results.counts(record.recipe.backend)
        summary = counts.summary().replace("not run", "to go") if record.is_live else counts.summary()
        return _Reading(record, f"Run {record.id} on {counts.backend}: {summary}", groups)

    def _show(self, reading: _Reading) -> None:
        is_first = not self._groups
        record = reading.record
        self.shown_record = record
        self._groups = reading.groups
        lanes = record.progress.lines if record.progress and record.tests else []
        heading = (f"{record.mark} {reading.summary}", record.status)
        self._lanes.update(self.host.paint(heading, *((f"\n{lane}", "muted") for lane in lanes)))
        self._box.border_title = "Failures by cause" if self._is_by_cause else "Tests by file"
        self._list()
        if is_first:
            self._rows.go_to(self._first_failure())

    def _first_failure(self) -> int:
        for index, row in enumerate(self._rows.items):
            if isinstance(row, Result) and row.outcome in FAILURES:
                return index
        return 0

    def _is_open(self, group: _Group) -> bool:
        starts_open = any(group.counts[outcome] for outcome in _TROUBLE)
        return starts_open != (group.title in self._turned)

    def _rows_of(self, group: _Group) -> list[_Group | Result]:
        """Return a group's own row and those of its shown tests, failures first. A search opens or hides it."""
        if words := self._search.words:
            shown = [result for result in group.results if holds_all(f"{result.id} {result.outcome}", words)]
            if not shown:
                return []
        else:
            shown = group.results if self._is_open(group) else []
        return [group, *sorted(shown, key=lambda result: result.outcome not in FAILURES)]

    def _list(self, cursor: int | None = None) -> None:
        rows = [row for group in self._groups for row in self._rows_of(group)]
        self._rows.show(rows, cursor, empty="No test has failed." if self._is_by_cause else "No test to show yet.")

    def _cells(self, row: _Group | Result) -> list[Text]:
        return self._group_cells(row) if isinstance(row, _Group) else self._test_cells(row)

    def _group_cells(self, group: _Group) -> list[Text]:
        paint = self.host.paint
        outcomes = [outcome for outcome in _WORST_FIRST if group.counts[outcome]]
        counts = [paint((f"{group.counts[outcome]:,} {_in_words(outcome)}", outcome)) for outcome in outcomes]
        worst = outcomes[0]
        title = paint(("▾ " if self._is_open(group) else "▸ ", "muted"), (f"{MARKS[worst]} ", worst), group.title)
        seconds = sum(result.seconds for result in group.results)
        return [title, Text(", ").join(counts), paint((duration(seconds), "muted"))]

    def _test_cells(self, result: Result) -> list[Text]:
        paint = self.host.paint
        name_in_file = result.id.partition("::")[2] or result.id
        return [
            paint((f"    {MARKS[result.outcome]} ", result.outcome), result.id if self._is_by_cause else name_in_file),
            paint((_in_words(result.outcome), result.outcome)),
            paint((duration(result.seconds) if result.attempts else "", "muted")),
        ]

    def find_test(self) -> Result | None:
        """Return the test under the cursor, or a group's first test that can be repeated."""
        row = self._rows.current
        if isinstance(row, _Group):
            return next((result for result in row.results if result.command), None)
        return row or super().find_test()

    def on_rows_highlighted(self) -> None:
        paint = self.host.paint
        result = self.find_test() if self._rows.current else None
        if result and result is self._detailed:
            return
        self._detailed = result
        self._details.border_title = paint(result.id if result else "")
        self._details.border_subtitle = key_hints(self.host, *hints_about_test()) if result else ""
        if result is None:
            self._details.update(paint(("Move to a test to see its output.", "muted")))
            return
        title = headline(result) or _in_words(result.outcome)
        text = paint((f"{title}\n", result.outcome)) + paint_traceback(self.host, _start_and_end(result.output))
        if result.command:
            text += paint(("\n\nRepeat it with\n", "heading")) + paint_command(self.host, result.command)
        self._details.update(text)

    def action_fold(self) -> None:
        row = self._rows.current
        if isinstance(row, _Group):
            self._turned ^= {row.title}
            self._list()
        else:
            self.set_focus(self._details)

    def action_regroup(self) -> None:
        self._is_by_cause = not self._is_by_cause
        self._rows.cursor = 0
        self._poller.restart()

    def action_search(self) -> None:
        self._search.open()

    def on_input_changed(self) -> None:
        self._list(0)

    def action_copy(self) -> None:
        result = self._detailed
        if result and result.command:
            self.host.copy(result.command, "the command that repeats it")
        elif result:
            self.host.copy(result.id, "the test's id")
