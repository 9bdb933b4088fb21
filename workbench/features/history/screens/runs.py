"""The Runs screen: every run, newest first."""

import time
from functools import partial
from itertools import islice

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.base.debug_log import explained
from workbench.base.errors import WorkbenchError
from workbench.base.text import ago, counted, duration
from workbench.engine.records.folder import RunFolder, list_runs, run_numbers
from workbench.engine.records.record import Record
from workbench.engine.records.summary import progress_line
from workbench.features.compare.model import Comparison
from workbench.features.compare.service import compare_runs
from workbench.features.environments.old_runs import OldRuns, days_ago, find_old_runs, remove_old_runs
from workbench.tui.base import BaseApp
from workbench.tui.dialogs import Choice, Confirm, Picker, Prompt, TextDialog
from workbench.tui.pages.page import Page
from workbench.tui.widgets.rows import Rows


def show_comparison(app: BaseApp, comparison: Comparison) -> None:
    text = Text("\n").join(
        app.paint((line, status)) for status, line in comparison.lines(app.home, min(app.size.width * 9 // 10, 100) - 8)
    )
    app.push_screen(TextDialog(f"Run {comparison.before} → run {comparison.after}", text))


def _has_ended(record: Record | WorkbenchError) -> bool:
    return isinstance(record, Record) and not record.is_live


class RunsScreen(Page):
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Open this run"),
        Binding("m", "mark", "Mark", tooltip="Mark this run, to compare others with it"),
        Binding("equals_sign", "compare", "Compare", key_display="=", tooltip="Compare this run with the marked one"),
        Binding("u", "use_recipe", "Use recipe", tooltip="Make this run's recipe the current one"),
        Binding("K", "keep", show=False, tooltip="Keep this run, so that gc never removes it, or stop keeping it"),
        Binding("x", "remove_old", show=False, tooltip="Remove the runs that are older than some days"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the runs"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._rows = Rows(self._draw, id="runs", empty="There are no runs yet. Press r to start the current recipe.")
        self._records: dict[int, Record | WorkbenchError] = {}
        self._marked: int | None = None

    def body(self) -> ComposeResult:
        self._rows.border_title = "Runs"
        yield self._rows

    def on_mount(self) -> None:
        self.set_interval(1, self._refresh_live)

    def reload(self) -> None:
        if self.is_active:
            self.app.remember(open_run=None)
        self.runs_changed()

    def runs_changed(self) -> None:
        def show(numbers: list[int]) -> None:
            current = self._rows.current
            self._refresh_live()
            self._rows.show(numbers, numbers.index(current) if self._rows.cursor and current in numbers else 0)

        self.app.in_background(self, lambda: run_numbers(self.app.home), show, only_latest="runs")

    def _refresh_live(self) -> None:
        self._records = {number: record for number, record in self._records.items() if _has_ended(record)}
        self._rows.refresh()

    def _read(self, number: int) -> Record | WorkbenchError:
        """Return a run's record, or why it can't be read. Records are read as their rows come into view."""
        if number not in self._records:
            try:
                self._records[number] = RunFolder(self.app.home, number).record()
            except (WorkbenchError, OSError) as error:
                self._records[number] = explained(error)
        return self._records[number]

    def _record(self, number: int | None) -> Record | None:
        record = self._read(number) if number else None
        return record if isinstance(record, Record) else None

    def _draw(self, number: int, width: int) -> Text:
        mark = ("▶" if number == self._marked else " ", "accent")
        kept = ("kept  " if RunFolder(self.app.home, number).is_kept else "", "accent")
        if not isinstance(record := self._read(number), Record):
            why = record.message.replace(f"{self.app.home.runs}/{number}/", "")
            return self.app.paint(mark, f"{number:>4} ", ("! unreadable  ", "warning"), kept, (why, "muted"))
        sources = "+".join(f"{s.commit[:7]}{'*' * s.edited}" for s in list(record.sources.values())[:2] if s)
        times = f"{ago(time.time() - record.created):>9} {duration(record.elapsed()):>6}  "
        status = (f"{record.mark} {record.status:9}", record.status)
        named = (f"{record.sources_label():48}" if width > 130 else f"{sources:18}", "primary")
        if not record.executed and width < 100:
            # That nothing ran on a GPU matters more than the commits.
            named = ("", "")
        return self.app.paint(
            mark,
            f"{number:>4} ",
            status,
            (times, "muted"),
            named,
            kept,
            progress_line(record) if record.is_live else record.outcome(),
        )

    def action_open(self) -> None:
        if number := self._rows.current:
            self.app.open_run(number)

    def action_keep(self) -> None:
        if not (number := self._rows.current):
            return
        folder = RunFolder(self.app.home, number)
        is_kept = not folder.is_kept

        def show(_: None) -> None:
            self.app.tell(f"Run {number} is kept." if is_kept else f"Run {number} is no longer kept.")
            self._rows.refresh()

        self.app.in_background(self, lambda: folder.set_kept(is_kept), show)

    def action_remove_old(self) -> None:
        app = self.app

        def removed(old: OldRuns) -> None:
            app.tell(f"Removed {counted(len(old.remove), 'run')}.")
            self.runs_changed()

        def ask(old: OldRuns) -> None:
            if not old.remove:
                app.tell(old.summary())
                return
            # Only what the user has agreed to, even if more runs have grown old meanwhile.
            remove = partial(app.in_background, self, lambda: remove_old_runs(app.home, old.before), removed)
            app.push_screen(Confirm("Remove these runs?", old.summary(), remove))

        def measure(text: str) -> None:
            before = days_ago(text)
            app.in_background(self, lambda: find_old_runs(app.home, before), ask)

        hint = "Older than how many days? Kept runs stay, and so do those of bisections and matrices."
        app.push_screen(Prompt("Remove old runs", hint, "30", measure))

    def action_search(self) -> None:
        def read() -> list[Choice]:
            records = islice(list_runs(self.app.home), 2000)
            return [
                Choice(str(r.id), f"{r.id} {r.status}", f"{r.outcome()}  {r.sources_label()}  {r.study}")
                for r in records
            ]

        def chosen(name: str | None) -> None:
            if name:
                self.app.open_run(int(name))

        picker = Picker("Runs", [], hint="A status, a result or a commit")
        self.app.push_screen(picker, chosen)
        self.app.in_background(picker, read, picker.offer)

    def action_mark(self) -> None:
        self._marked = None if self._marked == self._rows.current else self._rows.current
        self._rows.refresh()

    def action_compare(self) -> None:
        records = [self._record(number) for number in sorted({self._marked or 0, self._rows.current or 0})]
        if len(records) < 2 or records[0] is None or records[1] is None:
            self.app.tell("Mark one run with m, move to another, then press =.")
            return
        before, after, app = records[0], records[1], self.app
        app.in_background(
            self, lambda: compare_runs(app.home, before, after), lambda found: show_comparison(app, found)
        )

    def action_use_recipe(self) -> None:
        if record := self._record(self._rows.current):
            self.app.remember(until=record.until)
            self.app.use_recipe(record.recipe)
            self.app.action_go("recipe")
