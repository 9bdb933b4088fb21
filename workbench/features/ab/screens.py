"""The form that starts an experiment, and the page that follows one."""

from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.base.measure.intervals import Speed
from workbench.base.reports.blocks import Line, Report, Tone
from workbench.base.text import MARKS
from workbench.base.vocabulary import Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.summary import progress_line
from workbench.engine.studies.control import cancel_study
from workbench.features.ab.model import Experiment, ExperimentFolder, Explanation, Purpose, Trial
from workbench.features.ab.report import experiment_markdown, experiment_report
from workbench.features.ab.service import resume_experiment, start_experiment
from workbench.features.ab.words import outcome, trial_words
from workbench.features.trace.service import read_runs
from workbench.tui.pages.page import Page, make_page
from workbench.tui.pages.study import StudyForm, StudyPage
from workbench.tui.widgets.columns import TwoColumns
from workbench.tui.widgets.pane import Pane
from workbench.tui.widgets.table_rows import Column, TableRows

_COLUMNS = [Column("Run", 4, is_right_aligned=True), Column("Side", 4), Column("For", 6), Column("Result", 10, grows=1)]


def open_form(page: Page) -> None:
    page.host.show(make_page("ab"))


class AbScreen(StudyForm[Experiment]):
    COMMAND = "ab"
    FOLDER = ExperimentFolder
    MAIN_KEYS = ("xla", "a", "b", "metric", "higher_is_better")
    FOLDED = ("gpus", "slurm")
    STUDY_PAGE = "experiment"
    NONE_YET = "None yet. r holds the recipe's edits, pull request or commit against its base. Or give both sides."
    BINDINGS = [Binding("escape", "dismiss", "Back")]

    def begin(self) -> ExperimentFolder:
        return start_experiment(self.host.home, self.host.recipe, self.host.state.until, self.host.show_progress)

    def summarise(self, study: Experiment) -> str:
        return outcome(study)

    def reload(self) -> None:
        super().reload()
        self.fields.border_title = "A/B"

    def start(self) -> None:
        """This form is no tab, so the page opens on top of it."""
        host = self.host
        host.launch(self.FOLDER.NOUN, self.begin, lambda folder: host.show(make_page(self.STUDY_PAGE, folder.id)))


class _Reading(NamedTuple):
    experiment: Experiment
    report: Report
    # How far the newest run is, while it is live.
    progress: str


class ExperimentScreen(StudyPage[_Reading]):
    AUTO_FOCUS = "Pane"
    BINDINGS = [
        Binding("enter", "open", "Open", tooltip="Open the selected run"),
        Binding("y", "copy", "Copy as Markdown", tooltip="Copy the report, for a pull request"),
        Binding("at", "kernels", "Kernels", key_display="@", tooltip="Compare the kernels of both sides"),
        Binding("R", "resume", "Rerun the rest", show=False, tooltip="Go on, or measure as many pairs again"),
        Binding("c", "cancel", "Cancel", show=False, tooltip="Cancel the experiment"),
    ]

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._folder = ExperimentFolder(self.host.home, number)
        self._report = Pane()
        self._trials: TableRows[Trial] = TableRows(_COLUMNS, self._cells, classes="box", empty="Starting…")
        self._shown: _Reading | None = None
        # With the time at which its file was written.
        self._explanation = (0, Explanation())

    def body(self) -> ComposeResult:
        self._report.border_title = "A/B"
        self._report.styles.width = "2fr"
        self._trials.border_title = "Its runs"
        yield TwoColumns(self._report, self._trials)

    def read_study(self) -> _Reading:
        experiment = self._folder.study()
        title, *rest = experiment_report(experiment, self._read_explanation())
        hints = [Line(hint, Tone.MUTED)] if (hint := _next_step(experiment)) else []
        record = RunFolder(self.host.home, experiment.trials[-1].run).read() if experiment.trials else None
        progress = progress_line(record) if record and record.is_live else ""
        return _Reading(experiment, [title, *hints, *rest], progress)

    def _read_explanation(self) -> Explanation:
        file = self._folder.explanation_file
        written = file.stat().st_mtime_ns if file.exists() else 0
        if written != self._explanation[0]:
            self._explanation = (written, self._folder.explanation())
        return self._explanation[1]

    def show_study(self, found: _Reading) -> None:
        earlier, self._shown = self._shown, found
        if earlier is None or earlier.report != found.report:
            self._report.show_report(found.report)
        trials = found.experiment.trials
        is_at_end = self._trials.cursor >= len(self._trials.items) - 1
        self._trials.show(trials, len(trials) if is_at_end else None)

    def _cells(self, trial: Trial) -> list[Text]:
        paint = self.host.paint
        state = Status.FAILED if trial.failed_stage else Status.PASSED
        assert self._shown
        words = trial_words(self._shown.experiment, trial)
        if not trial.is_done:
            state, words = Status.RUNNING, self._shown.progress
        result = paint((f"{MARKS[state]} ", state), words)
        return [paint(str(trial.run)), paint((trial.side.upper(), "primary")), paint((trial.purpose, "muted")), result]

    def action_open(self) -> None:
        trial = self._trials.current
        self.show_run(trial.run if trial else None)

    def action_kernels(self) -> None:
        host = self.host
        firsts = self._shown.experiment.latest(Purpose.FIRST) if self._shown else {}
        if len(firsts) < 2:
            host.tell("The kernels come with the first run of each side.")
            return
        read = partial(read_runs, host.home, {trial.run for trial in firsts.values()})
        host.in_background(self, read, lambda found: host.show(make_page("kernels", *found)), holds_keys=True)

    def action_copy(self) -> None:
        host, folder = self.host, self._folder
        host.in_background(
            self,
            lambda: experiment_markdown(folder.study(), folder.explanation()),
            lambda text: host.copy(text, "the report"),
            holds_keys=True,
        )

    def action_cancel(self) -> None:
        question = "Its finished pairs are kept, and R goes on with it."
        self.confirm_and_steer("Cancel the experiment?", question, partial(cancel_study, self._folder))

    def action_resume(self) -> None:
        experiment = self._shown.experiment if self._shown else None
        pairs = 2 * experiment.options.pairs if experiment and _has_spent_its_budget(experiment) else None
        self.steer(partial(resume_experiment, self._folder, pairs))


def _has_spent_its_budget(experiment: Experiment) -> bool:
    return experiment.status == Status.PASSED and experiment.verdict == Speed.UNKNOWN


def _next_step(experiment: Experiment) -> str:
    if experiment.error:
        return experiment.error.fix
    if experiment.status in (Status.LOST, Status.CANCELLED):
        return "R goes on."
    return "R measures as many pairs again." if _has_spent_its_budget(experiment) else ""
