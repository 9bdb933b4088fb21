"""The Bisect screen, and the page of one bisection as it narrows."""

from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.adapters.sources.kept import subjects_of
from workbench.base.errors import BadInput
from workbench.base.text import MARKS, counted
from workbench.base.vocabulary import StageName, Status
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.summary import progress_line
from workbench.engine.studies.control import cancel_study, resume_study
from workbench.features.bisect import service
from workbench.features.bisect.evidence import Verdict
from workbench.features.bisect.from_test import recipe_to_bisect
from workbench.features.bisect.model import Bisection, BisectionFolder, Trial
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.points import Bounds
from workbench.features.bisect.report import bisection_report, overview
from workbench.tui.dialogs import ReportDialog
from workbench.tui.pages.run import RunPage
from workbench.tui.pages.study import StudyForm, StudyPage
from workbench.tui.reports import paint_lines
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.table_rows import Column, TableRows

_NEXT_KEYS = {
    Status.WAITING: "Try it (5, then S opens a shell). Then + good, - bad, ~ skip.",
    Status.LOST: "R goes on.",
    Status.CANCELLED: "R goes on.",
}


_COLUMNS = [
    Column("Step", 4, is_right_aligned=True),
    Column("Verdict", 7),
    Column("Why", 11),
    Column("Commits", 24),
    Column("Subject", 12, grows=1, shown_from=100),
    Column("Result", 12, grows=1),
]


def bisect_test(page: RunPage) -> None:
    """Fill the form in for the selected test, and show it."""
    host = page.host
    record = page.record

    def find_recipe() -> Recipe:
        if (test := page.find_test()) is None:
            raise BadInput(f"Run {record.id} has no failed test.", "Mark a good and a bad commit on Commits (1).")
        return recipe_to_bisect(host.home, record, test)

    def show(recipe: Recipe) -> None:
        host.remember(until=StageName.TEST)
        host.use_recipe(recipe)
        host.open_tab_top("bisect")
        has_good_end = bool(recipe[BisectOptions].good)
        next_step = "Press r to start." if has_good_end else "It has not passed in any run: give a good commit."
        host.tell(f"{next_step} u brings your recipe back.")

    host.in_background(page, find_recipe, show, holds_keys=True)


class BisectScreen(StudyForm[Bisection]):
    COMMAND = "bisect"
    FOLDER = BisectionFolder
    MAIN_KEYS = ("good", "bad", "bisect_in", "metric", "manual")
    FOLDED = ("slurm",)
    STUDY_PAGE = "bisection"
    NONE_YET = "None yet. On the Commits screen (1), mark a good commit with + and a bad one with -. Then press r here."

    def begin(self) -> BisectionFolder:
        return service.start_bisection(self.host.home, self.host.recipe, self.host.state.until, self.host.show_progress)

    def summarise(self, study: Bisection) -> str:
        return study.outcome()


class _Reading(NamedTuple):
    bisection: Bisection
    # How far the newest trial's run is, while it is live.
    progress: str
    # By commit.
    subjects: dict[str, str]


class _TrialRow(NamedTuple):
    number: int
    trial: Trial


def _newest_commit(trial: Trial) -> str:
    return (trial.point.xla or trial.point.jax).commit


class BisectionScreen(StudyPage[_Reading]):
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Open this step's run"),
        Binding("plus", "judge('good')", "Good", key_display="+", tooltip="Say that this step is good"),
        Binding("minus", "judge('bad')", "Bad", key_display="-", tooltip="Say that this step is bad"),
        Binding("tilde", "judge('skip')", "Skip", show=False, tooltip="Say that this step can't be judged"),
        Binding("u", "take_back", "Undo", tooltip="Take this step's verdict back"),
        Binding("B", "go_on", "Bisect commits", show=False, tooltip="Go on among the commits between the two releases"),
        Binding("M", "report", "Markdown report", tooltip="Show the report, to copy it"),
        Binding("c", "cancel", "Cancel", show=False, tooltip="Cancel the bisection"),
        Binding(
            "R", "resume", "Rerun the rest", show=False, tooltip="Go on with a bisection that was cancelled or lost"
        ),
    ]

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._folder = BisectionFolder(self.host.home, number)
        self._overview = ChangingText(id="overview", classes="box")
        self._trials: TableRows[_TrialRow] = TableRows(
            _COLUMNS, self._cells, classes="box", empty="Reading the histories…"
        )
        self._progress = ""
        self._subjects: dict[str, str] = {}

    def body(self) -> ComposeResult:
        yield self._overview
        yield self._trials

    def read_study(self) -> _Reading:
        bisection = self._folder.study()
        newest_run = bisection.trials[-1].run if bisection.trials else None
        record = RunFolder(self.host.home, newest_run).read() if newest_run else None
        commits = [_newest_commit(trial) for trial in bisection.trials]
        new_subjects = subjects_of(self.host.home, (commit for commit in commits if not self._subjects.get(commit)))
        progress = progress_line(record) if record and record.is_live else ""
        return _Reading(bisection, progress, self._subjects | new_subjects)

    def show_study(self, found: _Reading) -> None:
        self._progress = found.progress
        self._subjects = found.subjects
        self._show_overview(found.bisection)
        rows = [_TrialRow(number, trial) for number, trial in enumerate(found.bisection.trials, 1)]
        is_at_end = self._trials.cursor >= len(self._trials.items) - 1
        self._trials.show(rows, len(rows) if is_at_end else None)

    def _show_overview(self, bisection: Bisection) -> None:
        paint = self.host.paint
        title, *rest = paint_lines(paint, overview(bisection))
        counts = f"  {counted(len(bisection.trials), 'step')}, {counted(bisection.builds, 'build')}"
        self._overview.border_title = title + paint((counts, "muted"))
        lines = []
        if bisection.bounds:
            lines += self._draw_range(bisection, bisection.bounds)
        lines += rest
        hint = bisection.error.fix if bisection.error else _NEXT_KEYS.get(bisection.status)
        if bisection.search_of_commits():
            hint = "B goes on among the commits between the two releases."
        if hint:
            lines.append(paint((hint, "muted")))
        self._overview.update(Text("\n").join(lines))

    def _draw_range(self, bisection: Bisection, bounds: Bounds) -> list[Text]:
        """Return a bar that shows which part of the history is left, and a line with that part's two ends."""
        width = self.size.width - 4
        span = bisection.span

        def cells(commits: int) -> int:
            return min(width * commits // max(span.total, 1), width - 1)

        before = cells(span.start)
        after = cells(span.total - span.end)
        left = max(width - before - after, 1)
        old = Verdict.BAD if bisection.finds_fix else Verdict.GOOD
        new = Verdict.GOOD if bisection.finds_fix else Verdict.BAD
        old_label = f"{MARKS[old]} {bounds.old.label()}"
        new_label = f"{bounds.new.label()} {MARKS[new]}"
        return [
            self.host.paint(("─" * before, old), ("█" * left, "primary"), ("─" * after, new)),
            self.host.paint((old_label, old), (new_label.rjust(width - len(old_label)), new)),
        ]

    def _cells(self, row: _TrialRow) -> list[Text]:
        paint = self.host.paint
        trial = row.trial
        without_verdict = Status.WAITING if trial.is_done else Status.RUNNING
        state = trial.verdict or without_verdict
        return [
            paint(str(row.number)),
            paint((f"{MARKS[state]} {trial.verdict}", state)),
            paint((trial.purpose.label, "muted")),
            paint((trial.point.label(), "primary")),
            paint(self._subjects.get(_newest_commit(trial), "")),
            paint(trial.describe() if trial.is_done else self._progress),
        ]

    def action_open(self) -> None:
        row = self._trials.current
        self.show_run(row.trial.run if row else None)

    def action_judge(self, verdict: str) -> None:
        self.steer(partial(service.judge, self._folder, Verdict(verdict), self._trials.cursor + 1))

    def action_take_back(self) -> None:
        row = self._trials.current
        number = row.number if row and row.trial.verdict else None
        title = f"Take back step {number}?" if number else "Take back the last verdict?"
        question = "What is known of its commits is forgotten, and they are tried again if need be."
        self.confirm_and_steer(title, question, partial(service.take_back, self._folder, number))

    def action_cancel(self) -> None:
        question = "Its finished steps are kept, and R goes on with it."
        self.confirm_and_steer("Cancel the bisection?", question, partial(cancel_study, self._folder))

    def action_resume(self) -> None:
        self.steer(partial(resume_study, self._folder))

    def action_go_on(self) -> None:
        host = self.host

        def show(recipe: Recipe | None) -> None:
            if recipe is None:
                raise BadInput("This is no finished search among releases.")
            host.use_recipe(with_secrets(recipe, was_stored=True))
            host.open_tab_top("bisect")
            host.tell("Press r to start. Each step builds. u brings your recipe back.")

        host.in_background(self, lambda: self._folder.study().search_of_commits(), show, holds_keys=True)

    def action_report(self) -> None:
        host = self.host
        host.in_background(
            self,
            lambda: bisection_report(host.home, self._folder.study()),
            lambda report: host.show(ReportDialog("Report", report)),
        )
