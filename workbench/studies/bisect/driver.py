"""The detached process of a bisection: ask the search, run that step, write it down, and ask again."""

import time
from contextlib import suppress

import msgspec

from workbench.errors import BadInput, Cancelled, WorkbenchError
from workbench.recipe.model import parse_source
from workbench.runs.folder import RunFolder
from workbench.runs.launch import ChecksFailed, cancel_run, start_run
from workbench.runs.plan import Plan
from workbench.runs.planning.planner import make_plan
from workbench.runs.planning.wheel_choice import builds_xla
from workbench.runs.record import Record
from workbench.sources.remotes import find_revision
from workbench.studies.bisect.histories import GitHistories, recipe_at
from workbench.studies.bisect.search import SKIP, Change, Move, Point, Search
from workbench.studies.bisect.state import Bisection, BisectionFolder, Step, label_of
from workbench.studies.bisect.verdicts import STAGE_NAMES, failure_of, observe, weigh

# So many steps in a row that fail for no fault of their commit mean that the machine or the network is at fault.
_MISHAPS_IN_A_ROW = 3


class Driver:
    def __init__(self, folder: BisectionFolder, bisection: Bisection) -> None:
        self.folder = folder
        self.home = folder.home
        self.bisection = bisection
        self.histories = GitHistories(self.home, bisection.recipe)
        self._mishaps: list[Step] = []

    def search(self) -> str:
        bisection, recipe = self.bisection, self.bisection.recipe
        enters_pins = recipe.bisect_in != "jax" and builds_xla(recipe)
        bisection.culprit, bisection.subject = None, ""
        while True:
            if bisection.steps and not bisection.steps[-1].is_done:
                self._finish(bisection.steps[-1])
            self.histories.note_stored_builds([step.point for step in bisection.steps if not step.skipped])
            move = Search(bisection.old, bisection.new, self.histories, weigh(bisection), enters_pins).next_move()
            bisection.candidates, bisection.span, bisection.bounds = move.candidates, move.span, move.bounds
            if move.kind == "answer":
                self._conclude(move)
                return "passed"
            assert move.point is not None
            if move.kind == "bad end":
                raise self._bad_end(move.point, move.why)
            if recipe.manual and bisection.steps and bisection.steps[-1].point == move.point:
                return "waiting"
            self.folder.check_cancelled()
            self._begin(Step(move.point, move.why))

    def _begin(self, step: Step) -> None:
        try:
            plan = self._plan(step.point)
            step.dropped = plan.resolved.dropped
            step.run = start_run(self.home, plan, self.folder.name).id
        except (BadInput, ChecksFailed) as error:
            if step.why == "end":
                raise
            step.is_done, step.skipped = True, " ".join(error.message.split())
            if isinstance(error, ChecksFailed) and any(
                check.id in ("gpu", "disk", "slurm") for check in error.checks if check.level == "error"
            ):
                raise
        self.bisection.steps.append(step)
        self.folder.write(self.bisection)

    def _plan(self, point: Point) -> Plan:
        recipe, until = recipe_at(self.bisection.recipe, point), self.bisection.until
        # The search does its own repeating, and a hang must not hold it up.
        recipe = msgspec.structs.replace(
            recipe, retries=0, command_timeout=recipe.command_timeout or recipe.test_timeout
        )
        tests = [name for name in failure_of(self.bisection) if name not in STAGE_NAMES]
        if tests and not self.bisection.recipe.manual and not self.bisection.recipe.metric:
            # A commit that lacks one of these files still has the recipe's own choice.
            with suppress(BadInput):
                quick = [suite for suite in recipe.suite if suite == "quick"]
                return make_plan(self.home, msgspec.structs.replace(recipe, test=tests, suite=quick), until)
        return make_plan(self.home, recipe, until)

    def _finish(self, step: Step) -> None:
        bisection, run = self.bisection, RunFolder(self.home, step.run or 0)
        record, was_live = self._wait_for(run)
        if record is None or record.status in ("lost", "cancelled"):
            bisection.steps.pop()
            if record and was_live and record.status == "cancelled":
                raise Cancelled
            self._note_mishap(step, "its run was lost")
            return
        observe(step, record, run, bisection.recipe.metric)
        bisection.builds += step.built
        if step.skipped and not _is_the_commits_fault(record):
            self._note_mishap(step, step.skipped)
        else:
            self._mishaps.clear()
        self.folder.write(bisection)

    def _wait_for(self, run: RunFolder) -> tuple[Record | None, bool]:
        was_live = False
        while (record := run.read()) and record.is_live:
            was_live = True
            try:
                self.folder.check_cancelled()
            except Cancelled:
                cancel_run(run)
            time.sleep(0.05)
        return record, was_live

    def _note_mishap(self, step: Step, what: str) -> None:
        self._mishaps.append(step)
        if len(self._mishaps) >= _MISHAPS_IN_A_ROW or (step.why == "end" and step.is_done):
            self.bisection.steps = [
                kept for kept in self.bisection.steps if not any(kept is other for other in self._mishaps)
            ]
            raise WorkbenchError(
                f"Run {step.run} could not try its commit: {what}",
                f"Mend that, then: workbench bisection {self.folder.id} resume",
            )

    def _conclude(self, move: Move) -> None:
        bisection = self.bisection
        assert move.bounds is not None
        old, new = (
            {entry for step in bisection.steps if step.point == bound for entry in step.dropped}
            for bound in move.bounds
        )
        named = {change.commit for change in move.candidates}
        # A fork's commit that applies on only one side of the change may be the cause just as well.
        for entry in sorted(old ^ new):
            source, _, commit = entry.partition(":")
            if commit not in named:
                rev = move.bounds[0].jax if source == "jax" else move.bounds[0].xla or move.bounds[0].jax
                bisection.candidates.append(Change(source, parse_source(commit).ref or commit, rev.repo, entry in new))
        if len(bisection.candidates) == 1:
            bisection.culprit = culprit = bisection.candidates[0]
            repository, _ = find_revision(self.home, culprit.repo, culprit.commit)
            bisection.subject = repository.text(
                "show", "--no-patch", "--no-show-signature", "--format=%s", culprit.commit
            )

    def _bad_end(self, end: Point, side: str) -> WorkbenchError:
        name = "good" if end == self.bisection.good_and_bad[0] else "bad"
        last = [step for step in self.bisection.steps if step.point == end][-1]
        said, see = f"The {name} end ({label_of(end)})", f"See: workbench show {last.run}"
        if side == SKIP:
            reason = last.detail() or (
                "it gave no number" if self.bisection.recipe.metric else "it lacks the failing test"
            )
            return WorkbenchError(f"{said} can't be judged: {reason}.", f"Choose another end. {see}")
        if self.bisection.recipe.metric:
            return WorkbenchError(
                "The two ends can't be told apart by this number.", "Measure more steps, or check the ends."
            )
        if name == "good":
            return WorkbenchError(f"{said} fails too.", f"Choose another end. {see}")
        return WorkbenchError(
            f"{said} does not fail{' again' * bool(failure_of(self.bisection))}.",
            f"For a rare failure, raise --repeats. {see}",
        )


def _is_the_commits_fault(record: Record) -> bool:
    stage = record.current_stage
    ran_out_of_time = bool(record.error and record.error.message.startswith("Slurm ended"))
    return (
        stage is not None and stage.name not in ("sources", "install") and record.exit_code == 1 and not ran_out_of_time
    )


if __name__ == "__main__":
    BisectionFolder.drive(lambda folder, bisection: Driver(folder, bisection).search())
