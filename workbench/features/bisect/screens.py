"""The Bisect screen, and the page of one bisection as it narrows."""

from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.base.text import MARKS, counted
from workbench.base.vocabulary import Status
from workbench.engine.recipe.keys import keys_only_for
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.summary import progress_line
from workbench.engine.studies.control import cancel_study, resume_study
from workbench.features.bisect import service
from workbench.features.bisect.evidence import Verdict
from workbench.features.bisect.model import Bisection, BisectionFolder, Trial
from workbench.features.bisect.points import Bounds
from workbench.features.bisect.report import bisection_markdown, overview
from workbench.tui.dialogs import TextDialog
from workbench.tui.pages.form import fields_named
from workbench.tui.pages.study import StudyForm, StudyPage
from workbench.tui.reports import paint_lines
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.rows import Rows

_NEXT_KEYS = {
    Status.WAITING: "Try it (5, then S opens a shell). Then + good, - bad, s skip.",
    Status.LOST: "R goes on.",
    Status.CANCELLED: "R goes on.",
}


class BisectScreen(StudyForm[Bisection]):
    COMMAND = "bisect"
    FOLDER = BisectionFolder
    FIELDS = fields_named(*keys_only_for("bisect"), "test", "command", "command_timeout", "maxtext", "until", "slurm")
    STUDY_PAGE = "bisection"
    NONE_YET = "None yet. On the Commits screen (1), mark a good commit with + and a bad one with -. Then press r here."

    def begin(self) -> BisectionFolder:
        return service.start_bisection(self.host.home, self.recipe, self.host.state.until, self.host.show_progress)

    def summarise(self, study: Bisection) -> str:
        return study.outcome()


class _Reading(NamedTuple):
    bisection: Bisection
    # How far the newest trial's run is, while it is live.
    progress: str


class _TrialRow(NamedTuple):
    number: int
    trial: Trial


class BisectionScreen(StudyPage[_Reading]):
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Open this step's run"),
        Binding("plus", "judge('good')", "Good", key_display="+", tooltip="Say that this step is good"),
        Binding("minus", "judge('bad')", "Bad", key_display="-", tooltip="Say that this step is bad"),
        Binding("s", "judge('skip')", show=False, tooltip="Say that this step can't be judged"),
        Binding("u", "take_back", "Undo", tooltip="Take this step's verdict back"),
        Binding("b", "report", "Report", tooltip="Show the report, to copy it"),
        Binding("c", "cancel", show=False, tooltip="Cancel the bisection"),
        Binding("R", "resume", show=False, tooltip="Go on with a bisection that was cancelled or lost"),
    ]

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._folder = BisectionFolder(self.host.home, number)
        self._overview = ChangingText(id="overview")
        self._trials: Rows[_TrialRow] = Rows(self._draw, empty="Reading the histories…")
        self._progress = ""

    def body(self) -> ComposeResult:
        yield self._overview
        yield self._trials

    def read_study(self) -> _Reading:
        bisection = self._folder.study()
        newest_run = bisection.trials[-1].run if bisection.trials else None
        record = RunFolder(self.host.home, newest_run).read() if newest_run else None
        return _Reading(bisection, progress_line(record) if record and record.is_live else "")

    def show_study(self, found: _Reading) -> None:
        self._progress = found.progress
        self._show_overview(found.bisection)
        rows = [_TrialRow(number, trial) for number, trial in enumerate(found.bisection.trials, 1)]
        is_at_end = self._trials.cursor >= len(self._trials.items) - 1
        self._trials.show(rows, len(rows) if is_at_end else None)

    def _show_overview(self, bisection: Bisection) -> None:
        paint = self.host.paint
        title, *rest = paint_lines(paint, overview(bisection))
        counts = f"  {counted(len(bisection.trials), 'step')}, {counted(bisection.builds, 'build')}"
        lines = [title + paint((counts, "muted"))]
        if bisection.bounds:
            lines += self._draw_range(bisection, bisection.bounds)
        lines += rest
        hint = bisection.error.fix if bisection.error else _NEXT_KEYS.get(bisection.status)
        if hint:
            lines.append(paint((hint, "muted")))
        self._overview.update(Text("\n").join(lines))

    def _draw_range(self, bisection: Bisection, bounds: Bounds) -> list[Text]:
        """Return a bar that shows which part of the history is left, and a line with that part's two ends."""
        width = self.size.width - 2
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

    def _draw(self, row: _TrialRow, _width: int) -> Text:
        trial = row.trial
        without_verdict = Status.WAITING if trial.is_done else Status.RUNNING
        state = trial.verdict or without_verdict
        return self.host.paint(
            f" {row.number:>2} ",
            (f"{MARKS[state]} {trial.verdict:4} ", state),
            (f"{trial.purpose:11} ", "muted"),
            (f"{trial.point.label():24} ", "primary"),
            trial.describe() if trial.is_done else self._progress,
        )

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

    def action_report(self) -> None:
        host = self.host
        host.in_background(
            self,
            lambda: bisection_markdown(host.home, self._folder.study()),
            lambda text: host.show(TextDialog("Report", host.paint(text))),
        )
