"""The Bisect screen, and the page of one bisection as it narrows."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from workbench.base.text import MARKS, counted
from workbench.base.vocabulary import Status
from workbench.engine.recipe.keys import keys_only_for
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.summary import progress_line
from workbench.engine.studies.control import cancel_study, resume_study
from workbench.features.bisect import service as control
from workbench.features.bisect.evidence import Verdict
from workbench.features.bisect.model import Bisection, BisectionFolder, Trial
from workbench.features.bisect.report import bisection_markdown
from workbench.tui.dialogs import Confirm, TextDialog
from workbench.tui.pages.form import fields_named
from workbench.tui.pages.study import StudyForm, StudyPage
from workbench.tui.widgets.changing_text import ChangingText
from workbench.tui.widgets.rows import Rows


class BisectScreen(StudyForm[Bisection]):
    COMMAND, FOLDER = "bisect", BisectionFolder
    FIELDS = fields_named(*keys_only_for("bisect"), "test", "command", "command_timeout", "maxtext", "until", "slurm")

    def __init__(self) -> None:
        super().__init__(
            "None yet. On the Commits screen (1), mark a good commit with + and a bad one with -. Then press r here."
        )

    def begin(self) -> BisectionFolder:
        return control.start_bisection(self.app.home, self.recipe, self.app.state.until, self.app.show_progress)

    def describe(self, study: Bisection) -> str:
        return study.outcome()

    def page(self, number: int) -> StudyPage:
        return BisectionScreen(number)


class BisectionScreen(StudyPage):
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
        self.folder = BisectionFolder(self.app.home, number)
        self._overview = ChangingText(id="overview")
        self._steps: Rows[tuple[int, Trial]] = Rows(self._draw, empty="Reading the histories…")
        self._now = ""

    def body(self) -> ComposeResult:
        yield self._overview
        yield self._steps

    def reload(self) -> None:
        def read() -> tuple[Bisection, str]:
            study = self.folder.study()
            record = RunFolder(self.app.home, study.trials[-1].run or 0).read() if study.trials else None
            return study, progress_line(record) if record and record.is_live else ""

        self.app.in_background(self, read, self._show, only_latest="study")

    def _show(self, found: tuple[Bisection, str]) -> None:
        paint, (study, self._now) = self.app.paint, found
        title = (f"{MARKS[study.status]} Bisection {study.id} {study.status}", study.status)
        lines = [paint(title, (f"  {counted(len(study.trials), 'step')}, {counted(study.builds, 'build')}", "muted"))]
        lines += self._range(study) if study.bounds else []
        lines.append(
            paint(
                (
                    study.outcome(),
                    "heading" if study.status in (Status.PASSED, Status.WAITING) else "error" if study.error else "",
                )
            )
        )
        hints = {
            "waiting": "Try it (5, then S opens a shell). Then + good, - bad, s skip.",
            "lost": "R goes on.",
            "cancelled": "R goes on.",
        }
        if hint := study.error.fix if study.error else hints.get(study.status):
            lines.append(paint((hint, "muted")))
        lines += [paint((warning, "warning")) for warning in study.warnings]
        self._overview.update(Text("\n").join(lines))
        is_at_end = self._steps.cursor >= len(self._steps.items) - 1
        self._steps.show(list(enumerate(study.trials, 1)), len(study.trials) if is_at_end else None)

    def _range(self, study: Bisection) -> list[Text]:
        assert study.bounds is not None
        width, (start, end, total) = self.size.width - 2, study.span
        before, after = (min(width * part // max(total, 1), width - 1) for part in (start, total - end))
        old, new = ("bad", "good") if study.finds_fix else ("good", "bad")
        left, right = f"{MARKS[old]} {study.bounds[0].label()}", f"{study.bounds[1].label()} {MARKS[new]}"
        return [
            self.app.paint(("─" * before, old), ("█" * max(width - before - after, 1), "primary"), ("─" * after, new)),
            self.app.paint((left, old), (right.rjust(width - len(left)), new)),
        ]

    def _draw(self, row: tuple[int, Trial], _width: int) -> Text:
        number, step = row
        status = step.verdict or ("waiting" if step.is_done else "running")
        words = (f"{MARKS[status]} {step.verdict:4} ", status)
        return self.app.paint(
            f" {number:>2} ",
            words,
            (f"{step.purpose:11} ", "muted"),
            (f"{step.point.label():24} ", "primary"),
            step.describe() if step.is_done else self._now,
        )

    def action_open(self) -> None:
        self.show_run(self._steps.current[1].run if self._steps.current else None)

    def action_judge(self, verdict: str) -> None:
        number = self._steps.cursor + 1
        self.steer(lambda: control.judge(self.folder, Verdict(verdict), number))

    def action_take_back(self) -> None:
        number = self._steps.cursor + 1 if self._steps.current and self._steps.current[1].verdict else None
        question = "What is known of its commits is forgotten, and they are tried again if need be."
        title = f"Take back {f'step {number}' if number else 'the last verdict'}?"
        self.app.push_screen(
            Confirm(title, question, lambda: self.steer(lambda: control.take_back(self.folder, number)))
        )

    def action_cancel(self) -> None:
        question = "Its finished steps are kept, and R goes on with it."
        self.app.push_screen(
            Confirm("Cancel the bisection?", question, lambda: self.steer(lambda: cancel_study(self.folder)))
        )

    def action_resume(self) -> None:
        self.steer(lambda: resume_study(self.folder))

    def action_report(self) -> None:
        app = self.app
        app.in_background(
            self,
            lambda: bisection_markdown(app.home, self.folder.study()),
            lambda text: app.push_screen(TextDialog("Report", app.paint(text))),
        )
