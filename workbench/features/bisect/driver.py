"""The detached process of a bisection: ask the search, run that step, write it down, and ask again."""

import time
from contextlib import suppress

from workbench.adapters.envs.environment import named_environment
from workbench.adapters.sources.remotes import Unreachable, find_revision
from workbench.adapters.sources.spec import parse_source
from workbench.base.errors import BadInput, Cancelled, WorkbenchError
from workbench.base.vocabulary import Level, StageName, Status
from workbench.engine.features import runs_command
from workbench.engine.planning.checks.overruling import ChecksFailed
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Record
from workbench.engine.runs.launch import cancel_run
from workbench.engine.studies.environments import plan_for_study
from workbench.features.bisect.histories import GitHistories, recipe_at
from workbench.features.bisect.model import Bisection, BisectionFolder, Step, label_of
from workbench.features.bisect.observing import STAGE_NAMES, observe
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.search import SKIP, Change, Move, Point, Search
from workbench.features.bisect.verdicts import failure_of, weigh
from workbench.features.command.options import CommandOptions
from workbench.features.jax_tests.options import JaxTestOptions
from workbench.features.wheels.choice import source_needs

# So many steps in a row that fail for no fault of their commit mean that the machine or the network is at fault.
_MISHAPS_IN_A_ROW = 3
# The checks that one commit can fail on a machine where the ends passed them.
_CHECKS_OF_A_COMMIT = (
    "python", "compiler", "bazel", "wheel-set", "rocm-version", "gfx-supported", "maxtext", "jax-source",
    "plugin-source",
)  # fmt: skip


class Driver:
    def __init__(self, folder: BisectionFolder, bisection: Bisection) -> None:
        self.folder = folder
        self.home = folder.home
        self.bisection = bisection
        self.histories = GitHistories(self.home, bisection.recipe)
        self._mishaps_in_a_row = 0
        self._tried_again: set[Point] = set()

    def search(self) -> Status:
        """Run steps until there is an answer or a need for the user, and return the bisection's status."""
        bisection = self.bisection
        bisection.culprit, bisection.subject = None, ""
        bisection.steps = [step for step in bisection.steps if self._bring_up_to_date(step)]
        while True:
            if bisection.steps and not bisection.steps[-1].is_done:
                self._finish(bisection.steps[-1])
            self.histories.note_stored_builds([step.point for step in bisection.steps if not step.skipped])
            move = self._next_move()
            if move.kind == "answer":
                self._conclude(move)
                return Status.PASSED
            assert move.point is not None
            if move.kind == "bad end":
                raise self._bad_end(move.point, move.why)
            if bisection.recipe[BisectOptions].manual and self._is_ready_to_try(move.point):
                return Status.WAITING
            self.folder.check_cancelled()
            self._begin(Step(move.point, move.why, faults={}))

    def _bring_up_to_date(self, step: Step) -> bool:
        """Read the run of a step from before signatures again. Return False if it has to be tried again."""
        if step.faults is not None or not step.is_done:
            return True
        run = RunFolder(self.home, step.run or 0)
        if record := run.read():
            observe(step, record, run, self.bisection.recipe)
            return True
        step.faults = {}
        return bool(step.said) or not (step.skipped or any(step.seen.values()))

    def _next_move(self) -> Move:
        """Step around the commits that could not be tried, and go back to those that stand in the answer's way."""
        bisection = self.bisection
        known = {bisection.old, bisection.new, *(step.point for step in bisection.steps if not step.is_mishap)}
        untried = {step.point for step in bisection.steps} - known
        move = self._ask(untried)
        if move.kind != "answer" or len(move.candidates) == 1 or not untried:
            return move
        again = self._ask(untried & self._tried_again)
        if again.kind == "try" and again.point:
            self._tried_again.add(again.point)
            return again
        unhindered = self._ask(set())
        if unhindered.kind == "try" and unhindered.point in untried:
            self._ask(untried)
            raise self._prevented([step for step in bisection.steps if step.point == unhindered.point][-1])
        return unhindered

    def _ask(self, put_off: set[Point]) -> Move:
        bisection, recipe = self.bisection, self.bisection.recipe
        enters_pins = recipe[BisectOptions].bisect_in != "jax" and source_needs(recipe).builds_xla
        move = Search(bisection.old, bisection.new, self.histories, weigh(bisection, put_off), enters_pins).next_move()
        bisection.candidates, bisection.span, bisection.bounds = move.candidates, move.span, move.bounds
        return move

    def _is_ready_to_try(self, point: Point) -> bool:
        """Return whether the last step was of this point, and its wheels are still in its environment."""
        last = self.bisection.steps[-1] if self.bisection.steps else None
        if last is None or last.point != point or last.is_mishap:
            return False
        record = RunFolder(self.home, last.run or 0).read()
        if record is None or record.env is None:
            return True
        with suppress(BadInput):
            return named_environment(self.home, record.env.name).state.run == record.id
        return False

    def _begin(self, step: Step) -> None:
        try:
            plan = self._plan(step.point)
            step.dropped = plan.resolved.dropped
            step.run = self.folder.start_run(self.bisection, plan)
        except (BadInput, ChecksFailed) as error:
            if step.why == "end":
                raise
            if not _is_about_the_commit(error):
                raise self._stopped_by(error) from None
            step.is_done, step.skipped = True, " ".join(error.message.split())
        self.bisection.steps.append(step)
        self.folder.write(self.bisection)

    def _plan(self, point: Point) -> Plan:
        recipe, until = recipe_at(self.bisection.recipe, point), self.bisection.until
        by_hand, failure = self.bisection.recipe[BisectOptions].manual, failure_of(self.bisection)
        ends_at_smoke = until == StageName.SMOKE or (recipe.is_offline and not runs_command(recipe))
        # The search does its own repeating, a hang must not hold it up, and a smoke test under trial must really run.
        recipe = recipe.replace(
            retries=0,
            command_timeout=recipe[CommandOptions].command_timeout or recipe[JaxTestOptions].test_timeout,
            fresh=recipe.fresh or ends_at_smoke or "smoke" in failure,
        )
        tests = [name for name in failure if name not in STAGE_NAMES]
        if tests and not by_hand and not self.bisection.recipe[BisectOptions].metric:
            # A commit that lacks one of these files still has the recipe's own choice.
            with suppress(BadInput):
                quick = [suite for suite in recipe[JaxTestOptions].suite if suite == "quick"]
                return plan_for_study(self.home, recipe.replace(test=tests, suite=quick), until)
        return plan_for_study(self.home, recipe, until, by_hand=by_hand)

    def _finish(self, step: Step) -> None:
        bisection, run = self.bisection, RunFolder(self.home, step.run or 0)
        record, was_live = self._wait_for(run)
        if record is None or record.status in (Status.LOST, Status.CANCELLED):
            bisection.steps.pop()
            if record and was_live and record.status == Status.CANCELLED:
                raise Cancelled
            step.is_mishap, step.skipped = True, "its run was lost"
        else:
            observe(step, record, run, bisection.recipe)
            bisection.builds += step.built
        self._mishaps_in_a_row = self._mishaps_in_a_row + 1 if step.is_mishap else 0
        is_end = step.why == "end" and step.is_done
        if self._mishaps_in_a_row >= (1 if is_end else _MISHAPS_IN_A_ROW):
            step.verdict = "skip"
            raise self._prevented(step)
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

    def _prevented(self, step: Step) -> WorkbenchError:
        command = f"workbench bisection {self.folder.id}"
        fix = f"Mend that, then: {command} resume"
        if step.is_done and step.why != "end":
            fix += f". To do without that commit: {command} skip {self.bisection.steps.index(step) + 1}"
        return WorkbenchError(f"Run {step.run} could not try its commit: {step.skipped}", fix)

    def _stopped_by(self, error: WorkbenchError) -> WorkbenchError:
        stop = WorkbenchError(error.message, f"{error.fix}\nThen: workbench bisection {self.folder.id} resume".strip())
        stop.exit_code = ChecksFailed.exit_code
        return stop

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
                "it gave no number" if self.bisection.recipe[BisectOptions].metric else "it lacks the failing test"
            )
            return WorkbenchError(f"{said} can't be judged: {reason}.", f"Choose another end. {see}")
        if self.bisection.recipe[BisectOptions].metric:
            return WorkbenchError(
                "The two ends can't be told apart by this number.", "Measure more steps, or check the ends."
            )
        if name == "good":
            return WorkbenchError(f"{said} fails too.", f"Choose another end. {see}")
        return WorkbenchError(
            f"{said} does not fail{' again' * bool(failure_of(self.bisection))}.",
            f"For a rare failure, raise --repeats. {see}",
        )


def _is_about_the_commit(error: WorkbenchError) -> bool:
    """Return whether a plan was refused for what its commits hold, and not for the machine or the network."""
    if isinstance(error, ChecksFailed):
        return all(check.id in _CHECKS_OF_A_COMMIT for check in error.checks if check.level == Level.ERROR)
    cause: BaseException | None = error
    while cause and not isinstance(cause, Unreachable | OSError):
        cause = cause.__context__
    return cause is None


def drive(number: str, lock: str) -> None:
    BisectionFolder.drive(number, lock, lambda folder, bisection: Driver(folder, bisection).search())
