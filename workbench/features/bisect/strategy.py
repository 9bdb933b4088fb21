"""A bisection's part in its driver: ask the search for a point, plan its run, and note what that showed."""

from collections.abc import Mapping
from contextlib import suppress

from workbench.adapters.envs.choosing import named_environment
from workbench.adapters.sources.remotes import Unreachable
from workbench.base.errors import BadInput, Cancelled, WorkbenchError
from workbench.base.vocabulary import Level, StageName, Status
from workbench.engine.features import runs_command
from workbench.engine.planning.checks.overruling import ChecksFailed
from workbench.engine.planning.planner import source_needs_of
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Record
from workbench.engine.studies.driver import drive_study
from workbench.engine.studies.environments import plan_for_study
from workbench.engine.studies.folder import StudyFolder
from workbench.engine.studies.measuring import without_shared_caches
from workbench.engine.studies.strategy import Finish, Start, Wait
from workbench.features.bisect.conclusion import note_answer, wrong_end_error
from workbench.features.bisect.evidence import Verdict
from workbench.features.bisect.histories import GitHistories
from workbench.features.bisect.model import Bisection, BisectionFolder, Trial, recipe_at
from workbench.features.bisect.moves import Move, MoveKind, Purpose
from workbench.features.bisect.observing import STAGE_NAMES, observe
from workbench.features.bisect.points import Point
from workbench.features.bisect.releases import ReleaseHistory
from workbench.features.bisect.search import Search
from workbench.features.bisect.verdicts import failure_of, weigh
from workbench.features.command.options import CommandOptions
from workbench.features.jax_tests.options import JaxTestOptions

# So many trials in a row that fail for no fault of their commit mean that the machine or the network is at fault.
_MISHAPS_IN_A_ROW = 3
# The checks that one commit can fail on a machine where the ends passed them.
_CHECKS_OF_A_COMMIT = (
    "python",
    "compiler",
    "bazel",
    "wheel-set",
    "rocm-version",
    "gfx-supported",
    "maxtext",
    "jax-source",
    "plugin-source",
)


def drive(number: str, lock: str) -> None:
    drive_study(BisectionFolder, BisectionStrategy, number, lock)


class BisectionStrategy:
    """Runs one trial at a time, until there is an answer or the user has to give a verdict."""

    def __init__(self, folder: StudyFolder[Bisection], bisection: Bisection) -> None:
        self._home = folder.home
        self._bisection = bisection
        self._histories = (
            ReleaseHistory(bisection.releases) if bisection.releases else GitHistories(folder.home, bisection.recipe)
        )
        self._steering_command = f"workbench bisection {folder.id}"
        self._mishaps_in_a_row = 0
        # The points that have had their second chance after a mishap.
        self._tried_again: set[Point] = set()
        bisection.culprit = None
        bisection.culprit_subject = ""
        bisection.trials = [trial for trial in bisection.trials if self._take_over(trial)]

    def _take_over(self, trial: Trial) -> bool:
        """Bring a trial of an earlier driver up to date. Return False if it has to be tried again."""
        if trial.is_done and trial.faults is not None:
            return True
        run = RunFolder(self._home, trial.run or 0)
        record = run.read()
        if not trial.is_done:
            return not (record and record.status == Status.CANCELLED)
        # The trial is from before failures had signatures.
        if record:
            observe(trial, record, run, self._bisection.options)
            return True
        trial.faults = {}
        return bool(trial.user_verdict) or not (trial.skip_reason or trial.failures())

    def next_action(self, live: Mapping[int, Record]) -> Start[Trial] | Wait | Finish:
        if live:
            return Wait()
        bisection = self._bisection
        self._histories.note_stored_builds([trial.point for trial in bisection.trials if not trial.skip_reason])
        move = self._next_move()
        if move.kind == MoveKind.ANSWER:
            note_answer(self._home, bisection, move)
            return Finish(Status.PASSED)
        if move.kind == MoveKind.WRONG_END:
            raise wrong_end_error(bisection, move)
        assert move.point is not None
        if bisection.options.manual and self._is_installed(move.point):
            return Finish(Status.WAITING)
        return Start(Trial(move.point, move.purpose, faults={}))

    def _next_move(self) -> Move:
        """Step around the points that met a mishap, and go back to those that stand in the answer's way."""
        unlucky = self._points_with_only_mishaps()
        move = self._ask_search(put_off=unlucky)
        if move.kind != MoveKind.ANSWER or len(move.candidates) == 1 or not unlucky:
            return move
        # The answer is a range, which those points may narrow. Each gets one more try.
        move = self._ask_search(put_off=unlucky & self._tried_again)
        if move.kind == MoveKind.TRY and move.point:
            self._tried_again.add(move.point)
            return move
        move = self._ask_search(put_off=set())
        if move.kind == MoveKind.TRY and move.point and move.point in unlucky:
            # Asking again leaves the bisection with the range that is known without those points.
            self._ask_search(put_off=unlucky)
            raise self._mishap_error(self._bisection.trials_of(move.point)[-1])
        return move

    def _points_with_only_mishaps(self) -> set[Point]:
        """Return them without the ends, which the search can't step around."""
        bisection = self._bisection
        unlucky = {trial.point for trial in bisection.trials if trial.is_mishap}
        tried = {trial.point for trial in bisection.trials if not trial.is_mishap}
        return unlucky - tried - {bisection.old, bisection.new}

    def _ask_search(self, put_off: set[Point]) -> Move:
        """Return the search's next move, and note in the bisection how far it has come."""
        bisection = self._bisection
        enters_pins = bisection.options.bisect_in in ("", "xla") and source_needs_of(bisection.recipe).builds_xla
        move = Search(bisection.old, bisection.new, self._histories, weigh(bisection, put_off), enters_pins).next_move()
        bisection.candidates = move.candidates
        bisection.span = move.span
        bisection.bounds = move.bounds
        return move

    def _is_installed(self, point: Point) -> bool:
        """Return whether the last trial was of this point, and its wheels are still in its environment."""
        if not self._bisection.trials:
            return False
        last = self._bisection.trials[-1]
        if last.point != point or last.is_mishap:
            return False
        record = RunFolder(self._home, last.run or 0).read()
        if record is None or record.env is None:
            return True
        with suppress(BadInput):
            return named_environment(self._home, record.env.name).state.run == record.id
        return False

    def plan(self, job: Trial) -> Plan:
        plan = self._plan_point(job.point)
        job.dropped_commits = plan.resolved.dropped
        return plan

    def _plan_point(self, point: Point) -> Plan:
        """Plan a run of the point. Once it is known which tests fail, it runs only those."""
        options = self._bisection.options
        until = self._bisection.until
        recipe = self._recipe_for(point)
        failing_tests = [name for name in failure_of(self._bisection) if name not in STAGE_NAMES]
        if failing_tests and not options.manual and not options.metric:
            suites = recipe[JaxTestOptions].suites_beside_named_tests
            # A commit that lacks one of these files still has the recipe's own choice.
            with suppress(BadInput):
                return plan_for_study(self._home, recipe.replace(test=failing_tests, suite=suites), until)
        return plan_for_study(self._home, recipe, until, by_hand=options.manual)

    def _recipe_for(self, point: Point) -> Recipe:
        until = self._bisection.until
        failure = failure_of(self._bisection)
        recipe = recipe_at(self._bisection.recipe, point)
        ends_at_smoke = until == StageName.SMOKE or (recipe.is_offline and not runs_command(recipe))
        recipe = recipe.replace(
            # The search does its own repeating.
            retries=0,
            # A hang must not hold the search up.
            command_timeout=recipe[CommandOptions].command_timeout or recipe[JaxTestOptions].test_timeout,
            # A smoke test that gives the verdict must really run, and so must a test that Bazel has a result of.
            fresh=recipe.fresh or ends_at_smoke or StageName.SMOKE in failure or source_needs_of(recipe).xla_alone,
        )
        if self._bisection.options.metric and not self._bisection.shares_caches:
            return without_shared_caches(recipe)
        return recipe

    def on_started(self, job: Trial, run: RunFolder) -> None:
        job.run = run.id
        self._bisection.trials.append(job)

    def on_refused(self, job: Trial, error: WorkbenchError) -> None:
        """Skip a commit that can't be planned for what it holds. Any other refusal stops the bisection."""
        if job.purpose == Purpose.END or not isinstance(error, BadInput | ChecksFailed):
            raise error
        if not _is_about_the_commit(error):
            stop = WorkbenchError(error.message, f"{error.fix}\nThen: {self._steering_command} resume".strip())
            stop.exit_code = ChecksFailed.exit_code
            raise stop from None
        job.is_done = True
        job.skip_reason = " ".join(error.message.split())
        self._bisection.trials.append(job)

    def on_ended(self, run: RunFolder, record: Record | None) -> None:
        bisection = self._bisection
        trial = bisection.trials[-1]
        if trial.run != run.id or trial.is_done:
            return
        if record and record.status == Status.CANCELLED:
            bisection.trials.pop()
            raise Cancelled
        if record is None or record.status == Status.LOST:
            bisection.trials.pop()
            trial.is_mishap = True
            trial.skip_reason = "its run was lost"
        else:
            observe(trial, record, run, bisection.options)
            # Bazel is also called to repeat one of XLA's own tests.
            if record.tests and not record.wheels and len(bisection.trials_of(trial.point)) > 1:
                trial.needed_build = False
            if trial.needed_build:
                bisection.builds += 1
        self._stop_after_mishaps(trial)

    def _stop_after_mishaps(self, trial: Trial) -> None:
        """Raise if the trial is one mishap too many. At an end, which can't be stepped around, the first is."""
        if not trial.is_mishap:
            self._mishaps_in_a_row = 0
            return
        self._mishaps_in_a_row += 1
        failed_at_an_end = trial.purpose == Purpose.END and trial.is_done
        if failed_at_an_end or self._mishaps_in_a_row >= _MISHAPS_IN_A_ROW:
            trial.verdict = Verdict.SKIP
            raise self._mishap_error(trial)

    def _mishap_error(self, trial: Trial) -> WorkbenchError:
        fix = f"Mend that, then: {self._steering_command} resume"
        if trial.is_done and trial.purpose != Purpose.END:
            number = self._bisection.trials.index(trial) + 1
            fix += f". To do without that commit: {self._steering_command} skip {number}"
        return WorkbenchError(f"Run {trial.run} could not try its commit: {trial.skip_reason}", fix)


def _is_about_the_commit(error: WorkbenchError) -> bool:
    """Return whether a plan was refused for what its commits hold, and not for the machine or the network."""
    if isinstance(error, ChecksFailed):
        return all(check.id in _CHECKS_OF_A_COMMIT for check in error.checks if check.level == Level.ERROR)
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, Unreachable | OSError):
            return False
        cause = cause.__context__
    return True
