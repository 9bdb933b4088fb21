"""An experiment's part in its driver: one run at a time, on hardware that it keeps."""

from collections.abc import Mapping

from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.measure.intervals import Speed
from workbench.base.storage import remove_tree, save
from workbench.base.vocabulary import StageName, Status, stages_until
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.failure_kinds import is_mishap
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan, stored_plan
from workbench.engine.records.record import Record
from workbench.engine.studies.driver import drive_study
from workbench.engine.studies.folder import StudyFolder
from workbench.engine.studies.measuring import OWN_CACHES
from workbench.engine.studies.strategy import Finish, Start, Wait
from workbench.features.ab.changes import tests_to_repeat
from workbench.features.ab.environments import OwnEnvironments
from workbench.features.ab.explaining import explain
from workbench.features.ab.hardware import Hardware
from workbench.features.ab.model import Experiment, ExperimentFolder, Purpose, SideName, Trial
from workbench.features.ab.observing import observe, value_of
from workbench.features.ab.program_files import refuse_after_an_edit
from workbench.features.ab.progress import next_trial, shares_a_workspace
from workbench.features.ab.sides import side_recipe, trial_recipe
from workbench.features.jax_tests.options import JaxTestOptions


def drive(number: str, lock: str) -> None:
    drive_study(ExperimentFolder, ExperimentStrategy, number, lock)


class ExperimentStrategy:
    def __init__(self, folder: StudyFolder[Experiment], experiment: Experiment) -> None:
        self._home = folder.home
        self._folder = ExperimentFolder(folder.home, folder.id)
        self._experiment = experiment
        recipes = [side_recipe(experiment.recipe, name, side.implied) for name, side in experiment.sides.items()]
        builds_in_turns = shares_a_workspace(recipes[0])
        needs_gpus = StageName.SMOKE in stages_until(experiment.until) and not builds_in_turns
        self._hardware = Hardware(folder.home, folder.name, experiment, recipes if needs_gpus else [])
        self._environments = OwnEnvironments(folder.home, experiment)
        # Each driver installs both sides first, since their environments may have served another meanwhile.
        self._to_build = [] if builds_in_turns else list(SideName)
        # All timed runs of a side have one plan.
        self._timed_plans: dict[SideName, Plan] = {}
        self._waiting: Trial | None = None
        self._forget_what_was_cut_short()

    def _forget_what_was_cut_short(self) -> None:
        """Drop a run that was stopped, and half a pair, whose other half would be measured at another time."""
        experiment = self._experiment
        experiment.waiting_for = ""
        experiment.trials = [
            trial for trial in experiment.trials if not (trial.purpose == Purpose.BUILD and trial.failed_stage)
        ]
        trials = experiment.trials
        record = RunFolder(self._home, trials[-1].run).read() if trials else None
        if not trials or (record and record.is_live):
            return
        if not trials[-1].is_done and (record is None or record.status in (Status.CANCELLED, Status.LOST)):
            trials.pop()
        timed = [trial for trial in trials if trial.purpose == Purpose.TIMED]
        if len(timed) % 2:
            trials.remove(timed[-1])

    def next_action(self, live: Mapping[int, Record]) -> Start[Trial] | Wait | Finish:
        for record in live.values():
            self._hardware.make_way_for(record)
        if live:
            return Wait()
        experiment = self._experiment
        trial = self._waiting or next_trial(self._home, experiment)
        if trial is None:
            self._hardware.release()
            is_worse = experiment.verdict == Speed.SLOWER or experiment.newly_failing
            return Finish(Status.FAILED if is_worse else Status.PASSED)
        if self._to_build:
            return Start(Trial(self._to_build.pop(0), Purpose.BUILD))
        obstacle = self._hardware.take()
        if obstacle != experiment.waiting_for:
            experiment.waiting_for = obstacle
            self._folder.write(experiment)
        self._waiting = trial if obstacle else None
        return Wait() if obstacle else Start(trial)

    def plan(self, job: Trial) -> Plan:
        refuse_after_an_edit(self._experiment)
        if job.purpose != Purpose.TIMED:
            return self._make_plan(job)
        if job.side not in self._timed_plans:
            self._timed_plans[job.side] = self._make_plan(job)
        return self._timed_plans[job.side]

    def _make_plan(self, trial: Trial) -> Plan:
        experiment = self._experiment
        side = experiment.sides[trial.side]
        recipe = trial_recipe(experiment.recipe, trial.side, side.implied, trial.purpose)
        recipe = self._hardware.place(self._environments.place(recipe, trial.side))
        until = experiment.until
        if trial.purpose == Purpose.BUILD and StageName.INSTALL in stages_until(until):
            until = StageName.INSTALL
        if trial.purpose == Purpose.REPEAT:
            recipe = self._with_changed_tests(recipe, trial.side)
        return make_plan(self._home, recipe, until, resolved=side.resolved)

    def _with_changed_tests(self, recipe: Recipe, side: SideName) -> Recipe:
        if not (tests := tests_to_repeat(self._home, self._experiment, side)):
            return recipe
        return recipe.replace(test=tests, suite=recipe[JaxTestOptions].suites_beside_named_tests)

    def on_started(self, job: Trial, run: RunFolder) -> None:
        job.run = run.id
        self._experiment.trials.append(job)

    def on_refused(self, job: Trial, error: WorkbenchError) -> None:
        error.message = f"{job.side.upper()} can't run: {error.message}"
        raise error

    def on_ended(self, run: RunFolder, record: Record | None) -> None:
        experiment = self._experiment
        trial = experiment.trials[-1]
        if trial.run != run.id or trial.is_done:
            return
        remove_tree(run.path / OWN_CACHES)
        if record is None or record.status in (Status.CANCELLED, Status.LOST) or is_mishap(record):
            experiment.trials.pop()
            raise self._why_it_says_nothing(trial, record)
        observe(trial, record, run)
        if trial.purpose != Purpose.BUILD:
            self._hardware.note_nodes(record)
        elif record.env:
            self._environments.lend_packages(stored_plan(run), trial.side)
        if trial.purpose == Purpose.TIMED and experiment.measure:
            trial.value = value_of(record, run, experiment.measure, experiment.options.metric)
        self._explain_after(trial)

    def _explain_after(self, trial: Trial) -> None:
        """Compare the builds, and later the first runs. No process is being timed meanwhile."""
        experiment = self._experiment
        is_superseded = trial.purpose == Purpose.BUILD and len(experiment.latest(Purpose.FIRST)) == 2
        if trial.purpose in (Purpose.BUILD, Purpose.FIRST) and trial.side == SideName.B and not is_superseded:
            explanation = explain(self._home, experiment, trial.purpose)
            save(self._folder.explanation_file, explanation)
            if not experiment.executed:
                experiment.compiled_memory = explanation.peak_memory()

    def _why_it_says_nothing(self, trial: Trial, record: Record | None) -> WorkbenchError:
        if record and record.status == Status.CANCELLED:
            return Cancelled()
        failure = record.error if record else None
        message = f"Run {trial.run} could not try {trial.side.upper()}: {failure.message if failure else 'it is gone.'}"
        advice = failure.fix if record and failure and record.status != Status.LOST else ""
        error = WorkbenchError(message, f"{advice}\nTo go on: workbench experiment {self._folder.id} resume".strip())
        error.exit_code = failure.exit_code if failure else 1
        return error
