"""A run's tests as they finish: by file, or failures by cause."""

from collections import Counter
from contextlib import chdir
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from workbench.adapters.testing.results import FAILURES, Result, Results, by_cause, headline
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.text import MARKS, duration
from workbench.base.vocabulary import Outcome
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.features.command.options import CommandOptions
from workbench.tui.base import BaseApp
from workbench.tui.pages.page import Page
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.search_box import SearchBox

_WORST_FIRST = (*FAILURES, "not_run", "flaky", "known_failed", "passed", "skipped")
_SHOWN_OUTPUT = 20_000


class Group(NamedTuple):
    title: str
    results: list[Result]
    counts: Counter[str]


def debug(app: BaseApp, record: Record, test: Result | None) -> None:
    from workbench.adapters.envs.choosing import named_environment

    if record.env is None or not (test or record.command):
        raise BadInput("There is no command or test to debug here.", "Press t, and move to a test.")
    if named_environment(app.home, record.env.name).state.run != record.id:
        raise BadInput(
            f"'{record.env.name}' has moved on since this run.", "Repeat the run with R, and debug that one."
        )
    what = ["--test", test.pytest_id] if test else ["--", *record.command.argv] if record.command else []
    with chdir(record.recipe[CommandOptions].command_dir or "."):
        app.run_workbench("gdb", "--env", record.env.name, *what, pause=False)


class ResultsScreen(Page):
    BINDINGS = [
        Binding("escape", "dismiss", "Back"),
        Binding("enter", "fold", "Open", tooltip="Open or close this group"),
        Binding("c", "regroup", "By cause", tooltip="Group failures by cause, or all tests by file"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the tests"),
        Binding("y", "copy", "Copy", tooltip="Copy the command that repeats this test"),
        Binding("D", "debug", "gdb", tooltip="Open gdb on this test"),
    ]

    def __init__(self, folder: RunFolder) -> None:
        super().__init__()
        self._folder = folder
        self._results = Results(folder.results)
        self._rows: Rows[Group | Result] = Rows(self._draw, empty="No test has been collected.")
        self._search = SearchBox(self._rows, "Part of a test's name, or an outcome")
        self._lanes = ChangingText(id="lanes")
        self._details = Pane(id="details")
        self._groups: list[Group] = []
        # Groups with failures start open. These are the ones that the user has turned the other way.
        self._turned: set[str] = set()
        self._by_cause = False
        self._is_reading = False
        self._is_live = True

    def body(self) -> ComposeResult:
        yield self._lanes
        yield Vertical(self._rows, self._search, id="results", classes="box")
        yield self._details

    def on_mount(self) -> None:
        self.set_interval(0.5, lambda: self.reload() if self._is_live else None)

    def reload(self) -> None:
        if self._is_reading:
            return
        self._is_reading, is_by_cause = True, self._by_cause

        def read() -> tuple[Record, list[Group], bool]:
            record = self._folder.record()
            self._results.read_new()
            failures = self._results.with_outcome(*FAILURES, Outcome.FLAKY) if is_by_cause else []
            groups = by_cause(failures) if is_by_cause else self._results.by_file().items()
            return (
                record,
                [Group(title, tests, Counter(t.outcome for t in tests)) for title, tests in groups],
                is_by_cause,
            )

        self.app.in_background(self, read, self._take, failed=self._read_failed)

    def _read_failed(self, error: WorkbenchError) -> None:
        self._is_reading = False
        self.app.report(error)

    def _take(self, found: tuple[Record, list[Group], bool]) -> None:
        is_first = not self._groups
        record, self._groups, was_by_cause = found
        self._is_reading, self._is_live = False, record.is_live
        counts = self._results.counts(record.recipe.backend)
        summary = counts.summary().replace("not run", "to go") if record.is_live else counts.summary()
        lanes = record.progress.lines if record.progress and record.tests else []
        heading = (f"{record.mark} Run {record.id} on {counts.backend}: {summary}", record.status)
        self._lanes.update(self.app.paint(heading, *((f"\n{lane}", "muted") for lane in lanes)))
        self.query_one("#results").border_title = "Failures by cause" if was_by_cause else "Tests by file"
        self._list()
        if is_first:
            failing = (
                i for i, row in enumerate(self._rows.items) if isinstance(row, Result) and row.outcome in FAILURES
            )
            self._rows.go_to(next(failing, 0))
        if was_by_cause != self._by_cause:
            self.reload()

    def _is_open(self, group: Group) -> bool:
        return any(group.counts[outcome] for outcome in (*FAILURES, "flaky")) != (group.title in self._turned)

    def _list(self, cursor: int | None = None) -> None:
        words = self._search.words
        rows: list[Group | Result] = []
        for group in self._groups:
            shown = group.results if words or self._is_open(group) else []
            shown = (
                [r for r in shown if all(word in f"{r.id} {r.outcome}".lower() for word in words)] if words else shown
            )
            rows += (
                [group, *sorted(shown, key=lambda result: result.outcome not in FAILURES)] if shown or not words else []
            )
        self._rows.show(rows, cursor, empty="No test has failed." if self._by_cause else "No test to show yet.")

    def _draw(self, row: Group | Result, _width: int) -> Text:
        if isinstance(row, Group):
            worst = next(outcome for outcome in _WORST_FIRST if row.counts[outcome])
            counts = ", ".join(
                f"{row.counts[name]:,} {name.replace('_', ' ')}" for name in _WORST_FIRST if row.counts[name]
            )
            arrow = (" ▾ " if self._is_open(row) else " ▸ ", "muted")
            return self.app.paint(arrow, (f"{MARKS[worst]} ", worst), row.title, (f"  {counts}", "muted"))
        name = row.id if self._by_cause else row.id.partition("::")[2] or row.id
        word = "" if row.outcome in (Outcome.PASSED, Outcome.NOT_RUN) else f" {row.outcome.replace('_', ' ')}"
        took = f"  {duration(row.seconds)}" if row.attempts else ""
        return self.app.paint((f"     {MARKS[row.outcome]}{word} ", row.outcome), name, (took, "muted"))

    def _current_test(self) -> Result | None:
        row = self._rows.current
        return next((result for result in row.results if result.command), None) if isinstance(row, Group) else row

    def on_rows_highlighted(self) -> None:
        result = self._current_test()
        self._details.border_title = self.app.paint(result.id if result else "")
        if result is None:
            self._details.update(self.app.paint(("Move to a test to see its output.", "muted")))
            return
        output = result.output
        if len(output) > _SHOWN_OUTPUT:
            start, end = output[: _SHOWN_OUTPUT // 2], output[-_SHOWN_OUTPUT // 2 :]
            output = f"{start}\n… 'workbench results --failed' has the rest …\n{end}"
        parts = [(f"{headline(result) or result.outcome.replace('_', ' ')}\n", result.outcome), (output, "")]
        parts += [("\n\nRepeat it with\n", "heading"), (result.command, "")] if result.command else []
        self._details.update(self.app.paint(*parts))

    def action_fold(self) -> None:
        if isinstance(row := self._rows.current, Group):
            self._turned ^= {row.title}
            self._list()
        else:
            self.set_focus(self._details)

    def action_regroup(self) -> None:
        self._by_cause, self._rows.cursor = not self._by_cause, 0
        self.reload()

    def action_search(self) -> None:
        self._search.open()

    def on_input_changed(self) -> None:
        self._list(0)

    def action_debug(self) -> None:
        debug(self.app, self._folder.record(), self._current_test())

    def action_copy(self) -> None:
        if (result := self._current_test()) and result.command:
            self.app.copy(result.command, "the command that repeats it")
        elif result:
            self.app.copy(result.id, "the test's id")
