"""The Runs screen: every run, newest first."""

from itertools import islice

from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.sources.kept import subjects_of
from workbench.base.text import counted
from workbench.engine.records.folder import RunFolder, list_runs
from workbench.engine.records.record import Record
from workbench.features.dashboard.listing import RunRow, StudyRow
from workbench.features.dashboard.screens.run_list import RunList
from workbench.features.environments.old_runs import OldRuns, days_ago, find_old_runs, remove_old_runs
from workbench.tui.dialogs import Choice, Confirm, Picker, Prompt
from workbench.tui.drawing import Hint, key_hints
from workbench.tui.pages.page import make_page
from workbench.tui.pages.run import RunPage
from workbench.tui.widgets.footer import Footer

_SEARCHED_RUNS = 2000


class RunsScreen(RunPage):
    AUTO_FOCUS = "#runs"
    IS_BRIEF = False
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Open this run"),
        Binding("m", "mark", "Mark", show=False, tooltip="Mark this run, to compare others with it"),
        Binding("L", "use_recipe", "Load recipe", show=False, tooltip="Make this run's recipe the current one"),
        Binding(
            "K", "keep", "Keep", show=False, tooltip="Keep this run, so that gc never removes it, or stop keeping it"
        ),
        Binding("C", "remove_old", "Clean up", show=False, tooltip="Remove the runs that are older than some days"),
        Binding("slash", "search", "Search", show=False, key_display="/", tooltip="Search the runs"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.runs = RunList(is_brief=self.IS_BRIEF, marked_run=lambda: self.marked_run)

    def body(self) -> ComposeResult:
        yield self.runs

    def reload(self) -> None:
        if self.is_active:
            self.host.remember(open_run=None)
        self.runs.poller.refresh()

    def runs_changed(self) -> None:
        self.runs.poller.refresh()

    def on_rows_highlighted(self) -> None:
        row = self.runs.current
        self.shown_record = row.record if isinstance(row, RunRow) and isinstance(row.record, Record) else None
        hints = (
            [Hint("equals_sign", "Compare"), Hint("I", "Install earlier wheels"), Hint("slash", "Search")]
            if row
            else []
        )
        self.runs.border_subtitle = key_hints(self.host, *hints)
        self.query(Footer).refresh()

    @property
    def _number(self) -> int | None:
        row = self.runs.current
        return row.number if isinstance(row, RunRow) else None

    def action_open(self) -> None:
        row = self.runs.current
        if isinstance(row, StudyRow):
            self.host.show(make_page(row.page, row.study.id))
        elif row:
            self._open(row.number)

    def _open(self, number: int) -> None:
        self.host.in_background(self, RunFolder(self.host.home, number).record, self.host.show_run, holds_keys=True)

    def action_mark(self) -> None:
        self.marked_run = None if self.marked_run == self._number else self._number
        self.runs.refresh()
        if self.marked_run:
            self.host.tell(f"Run {self.marked_run} is marked. Move to another, and press = to compare them.")

    def action_use_recipe(self) -> None:
        def use(record: Record) -> None:
            self.host.remember(until=record.until)
            self.host.use_recipe(record.recipe)
            self.host.go_to_tab("recipe")

        if number := self._number:
            self.host.in_background(self, RunFolder(self.host.home, number).record, use, holds_keys=True)

    def action_keep(self) -> None:
        number = self._number
        if number is None:
            return

        def toggle() -> bool:
            folder = RunFolder(self.host.home, number)
            folder.set_kept(not folder.is_kept)
            return folder.is_kept

        def show(is_kept: bool) -> None:
            self.host.tell(f"Run {number} is kept." if is_kept else f"Run {number} is no longer kept.")
            self.runs.poller.refresh()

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
            self.runs.poller.refresh()

        def remove() -> None:
            # Only what the user has agreed to goes, even if more runs have grown old meanwhile.
            host.in_background(self, lambda: remove_old_runs(host.home, old.before), removed)

        if old.remove:
            host.show(Confirm("Remove these runs?", old.summary(), remove))
        else:
            host.tell(old.summary())

    def action_search(self) -> None:
        def read() -> list[Choice]:
            records = list(islice(list_runs(self.host.home), _SEARCHED_RUNS))
            subjects = subjects_of(self.host.home, (record.telling_commit for record in records))
            choices = []
            for record in records:
                words = [record.outcome(), subjects[record.telling_commit], record.sources_label(), record.study]
                choices.append(Choice(str(record.id), f"{record.id} {record.status}", "  ".join(filter(None, words))))
            return choices

        picker = Picker("Runs", [], hint="A status, a result, a commit or its subject")
        self.host.show(picker, lambda number: self._open(int(number)))
        self.host.in_background(picker, read, picker.offer)
