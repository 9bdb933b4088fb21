"""The Runs screen: every run, newest first."""

import time
from itertools import islice
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.base.debug_log import explained
from workbench.base.errors import WorkbenchError
from workbench.base.text import ago, counted, duration
from workbench.engine.records.folder import RunFolder, list_runs, run_numbers
from workbench.engine.records.record import Record
from workbench.engine.records.summary import progress_line
from workbench.features.environments.old_runs import OldRuns, days_ago, find_old_runs, remove_old_runs
from workbench.tui.dialogs import Choice, Confirm, Picker, Prompt
from workbench.tui.pages.run import RunListPage
from workbench.tui.poller import Poller
from workbench.tui.widgets.rows import Rows

_POLL_SECONDS = 1
# Rows this far beyond the screen are read too, so that scrolling rarely meets an unread one.
_READ_AHEAD = 50
_SEARCHED_RUNS = 2000


class _Run(NamedTuple):
    # The error says why the record can't be read.
    record: Record | WorkbenchError
    is_kept: bool

    @property
    def has_ended(self) -> bool:
        return isinstance(self.record, Record) and not self.record.is_live


class _Listing(NamedTuple):
    numbers: list[int]
    # By number, the runs on or near the screen.
    runs: dict[int, _Run]


def _short_sources(record: Record) -> str:
    """Return the commits of JAX and XLA, each with a * if it had edits."""
    names = []
    for source in islice(record.sources.values(), 2):
        if source:
            names.append(f"{source.commit[:7]}*" if source.edited else source.commit[:7])
    return "+".join(names)


class RunsScreen(RunListPage):
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Open this run"),
        Binding("m", "mark", "Mark", tooltip="Mark this run, to compare others with it"),
        Binding("u", "use_recipe", "Use recipe", tooltip="Make this run's recipe the current one"),
        Binding("K", "keep", show=False, tooltip="Keep this run, so that gc never removes it, or stop keeping it"),
        Binding("x", "remove_old", show=False, tooltip="Remove the runs that are older than some days"),
        Binding("slash", "search", "Search", key_display="/", tooltip="Search the runs"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._rows = Rows(self._draw, id="runs")
        self._runs: dict[int, _Run] = {}
        self._poller = Poller(self, self._read, self._show)

    @property
    def current_run(self) -> int | None:
        return self._rows.current

    def body(self) -> ComposeResult:
        self._rows.border_title = "Runs"
        yield self._rows

    def on_mount(self) -> None:
        self._poller.repeat(_POLL_SECONDS, only_while=lambda: self.is_active)

    def reload(self) -> None:
        if self.is_active:
            self.host.remember(open_run=None)
        self._poller.refresh()

    def runs_changed(self) -> None:
        self._poller.refresh()

    def _read(self) -> _Listing:
        numbers = run_numbers(self.host.home)
        visible = self._rows.visible_range
        nearby = numbers[max(visible.start - _READ_AHEAD, 0) : visible.stop + _READ_AHEAD]
        return _Listing(numbers, {number: self._read_run(number) for number in nearby})

    def _read_run(self, number: int) -> _Run:
        folder = RunFolder(self.host.home, number)
        known = self._runs.get(number)
        if known and known.has_ended:
            return _Run(known.record, folder.is_kept)
        try:
            return _Run(folder.record(), folder.is_kept)
        except (WorkbenchError, OSError) as error:
            return _Run(explained(error), folder.is_kept)

    def _show(self, listing: _Listing) -> None:
        self._runs = listing.runs
        empty = "There are no runs yet. Press r to start the current recipe."
        current = self._rows.current
        if listing.numbers == self._rows.items:
            self._rows.refresh()
        elif self._rows.cursor and current in listing.numbers:
            self._rows.show(listing.numbers, listing.numbers.index(current), empty=empty)
        else:
            # A cursor on the newest run stays at the top.
            self._rows.show(listing.numbers, 0, empty=empty)

    def _draw(self, number: int, width: int) -> Text:
        paint = self.host.paint
        start = paint(("▶" if number == self.marked_run else " ", "accent"), f"{number:>4} ")
        run = self._runs.get(number)
        if run is None:
            self._poller.refresh()
            return start
        record = run.record
        kept = ("kept  " if run.is_kept else "", "accent")
        if isinstance(record, WorkbenchError):
            why = record.message.replace(f"{self.host.home.runs}/{number}/", "")
            return start + paint(("! unreadable  ", "warning"), kept, (why, "muted"))
        return start + paint(
            (f"{record.mark} {record.status:9}", record.status),
            (f"{ago(time.time() - record.created):>9} {duration(record.elapsed()):>6}  ", "muted"),
            (self._sources_column(record, width), "primary"),
            kept,
            progress_line(record) if record.is_live else record.outcome(),
        )

    def _sources_column(self, record: Record, width: int) -> str:
        if width > 130:
            return f"{record.sources_label():48}"
        if width < 100 and not record.executed:
            # That nothing ran on a GPU matters more than the commits.
            return ""
        return f"{_short_sources(record):18}"

    def action_open(self) -> None:
        if number := self._rows.current:
            self.host.open_run(number)

    def action_mark(self) -> None:
        self.marked_run = None if self.marked_run == self._rows.current else self._rows.current
        self._rows.refresh()

    def action_use_recipe(self) -> None:
        def use(record: Record) -> None:
            self.host.remember(until=record.until)
            self.host.use_recipe(record.recipe)
            self.host.go_to_tab("recipe")

        if number := self._rows.current:
            self.host.in_background(self, RunFolder(self.host.home, number).record, use, holds_keys=True)

    def action_keep(self) -> None:
        number = self._rows.current
        if number is None:
            return

        def toggle() -> bool:
            folder = RunFolder(self.host.home, number)
            folder.set_kept(not folder.is_kept)
            return folder.is_kept

        def show(is_kept: bool) -> None:
            self.host.tell(f"Run {number} is kept." if is_kept else f"Run {number} is no longer kept.")
            self._poller.refresh()

        self.host.in_background(self, toggle, show, holds_keys=True)

    def action_remove_old(self) -> None:
        def find(before: float) -> None:
            self.host.in_background(self, lambda: find_old_runs(self.host.home, before), self._offer_to_remove)

        question = "Older than how many days? Kept runs stay, and so do those of bisections and matrices."
        self.host.show(Prompt("Remove old runs", question, "30", days_ago, find))

    def _offer_to_remove(self, old: OldRuns) -> None:
        host = self.host

        def removed(done: OldRuns) -> None:
            host.tell(f"Removed {counted(len(done.remove), 'run')}.")
            self._poller.refresh()

        def remove() -> None:
            # Only what the user has agreed to goes, even if more runs have grown old meanwhile.
            host.in_background(self, lambda: remove_old_runs(host.home, old.before), removed)

        if old.remove:
            host.show(Confirm("Remove these runs?", old.summary(), remove))
        else:
            host.tell(old.summary())

    def action_search(self) -> None:
        def read() -> list[Choice]:
            choices = []
            for record in islice(list_runs(self.host.home), _SEARCHED_RUNS):
                note = f"{record.outcome()}  {record.sources_label()}  {record.study}"
                choices.append(Choice(str(record.id), f"{record.id} {record.status}", note))
            return choices

        picker = Picker("Runs", [], hint="A status, a result or a commit")
        self.host.show(picker, lambda number: self.host.open_run(int(number)))
        self.host.in_background(picker, read, picker.offer)
