"""What follows from the runs so far: what is known, and which run comes next."""

from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.measure.training import read_steps
from workbench.base.settings import Home
from workbench.engine.features import runs_command
from workbench.engine.planning.planner import source_needs_of
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.studies.measuring import last_capture, last_output
from workbench.features.ab.changes import changed_stage, changed_tests, confirm_tests, tests_to_repeat
from workbench.features.ab.losses import diverges_at, losses_of
from workbench.features.ab.model import Experiment, Measure, Purpose, SideName, Trial
from workbench.features.ab.observing import has_run_through, measure_for, value_of
from workbench.features.ab.timing import judge, next_timed_side
from workbench.features.compare.model import Change

# A few timed processes may fail, and their pairs are left out. With this many, the others are no fair sample.
_TOO_MANY_FAILURES = 3
_LONGEST_CAPTURE = 80


def shares_a_workspace(recipe: Recipe) -> bool:
    """Return whether these are XLA's tests. Each turn would build them again, so they are not timed."""
    return source_needs_of(recipe).xla_alone and not runs_command(recipe)


def next_trial(home: Home, experiment: Experiment) -> Trial | None:
    """Bring the experiment's findings up to date, and return the run that it needs next, or None at its end."""
    builds = experiment.latest(Purpose.BUILD)
    if len(builds) == 2 and any(trial.failed_stage for trial in builds.values()):
        experiment.changed = changed_stage(experiment, Purpose.BUILD)
        _note_confirmed(experiment)
        _refuse_if_both_fail(experiment, Purpose.BUILD)
        return None
    for side in SideName:
        if side not in experiment.latest(Purpose.FIRST):
            return Trial(side, Purpose.FIRST)
    # Once timing has begun, these are settled.
    if experiment.measure is None:
        if repeat := _next_repeat(home, experiment):
            return repeat
        _note_confirmed(experiment)
        experiment.measure = _what_to_time(home, experiment)
    _compare_losses(home, experiment)
    if experiment.measure is None:
        return None
    _refuse_after_failures(experiment)
    judge(experiment)
    turn = next_timed_side(experiment)
    return Trial(turn, Purpose.TIMED) if turn else None


def _next_repeat(home: Home, experiment: Experiment) -> Trial | None:
    """Note what has changed, and return the repeat that is still needed to confirm it. B's comes first."""
    firsts = experiment.latest(Purpose.FIRST)
    unrepeated = [side for side in reversed(SideName) if side not in experiment.latest(Purpose.REPEAT)]
    if any(trial.failed_stage for trial in firsts.values()):
        experiment.changed = changed_stage(experiment, Purpose.FIRST, Purpose.REPEAT)
        if not unrepeated or any(trial.fails_for_certain for trial in firsts.values()):
            return None
        # Where both fail, the profiler may be the cause, and the repeats go without it.
        return Trial(unrepeated[0], Purpose.REPEAT)
    experiment.changed = changed_tests(home, experiment)
    for side in unrepeated:
        if tests_to_repeat(home, experiment, side):
            return Trial(side, Purpose.REPEAT)
    confirm_tests(home, experiment)
    return None


def _note_confirmed(experiment: Experiment) -> None:
    confirmed = [changed for changed in experiment.changed if changed.is_confirmed]
    experiment.newly_failing = [changed.name for changed in confirmed if changed.change == Change.NEWLY_FAILING]
    experiment.fixed = [changed.name for changed in confirmed if changed.change == Change.FIXED]


def _what_to_time(home: Home, experiment: Experiment) -> Measure | None:
    """Return None where a time would mean nothing, as when the sides do different work."""
    if any(changed.is_confirmed for changed in experiment.changed):
        return None
    has_stage = any(trial.failed_stage for trial in experiment.done(Purpose.FIRST))
    # A repeat of tests has only the changed ones.
    trials = experiment.latest(Purpose.REPEAT if has_stage else Purpose.FIRST) or experiment.latest(Purpose.FIRST)
    folders = [RunFolder(home, trial.run) for trial in trials.values()]
    records = [folder.record() for folder in folders]
    if not all(map(has_run_through, records)):
        _refuse_if_both_fail(experiment, Purpose.FIRST, Purpose.REPEAT)
        return None
    if not experiment.executed or not experiment.options.pairs or shares_a_workspace(records[0].recipe):
        return None
    metric = experiment.options.metric
    measure = measure_for(records, metric)
    for folder, record in zip(folders, records, strict=True):
        if value_of(record, folder, measure, metric) is None:
            raise _no_number(folder, record, metric)
    return measure


def _no_number(folder: RunFolder, record: Record, metric: str) -> BadInput:
    message = f"Run {record.id} printed no number above 0 for the metric '{metric}'."
    captured = last_capture(last_output(folder, record), metric)
    if captured is None:
        return BadInput(message, f"Hold --metric against what it printed: workbench logs {record.id}")
    fix = "Put parentheses around the number alone, as in 'time: ([\\d.]+)'."
    return BadInput(f"{message} The pattern captured '{captured[:_LONGEST_CAPTURE]}'.", fix)


def _refuse_if_both_fail(experiment: Experiment, *purposes: Purpose) -> None:
    a, b = experiment.latest(*purposes).values()
    if a.failed_stage and b.failed_stage:
        how = a.outcome if a.outcome == b.outcome else f"A: {a.outcome} B: {b.outcome}"
        raise WorkbenchError(f"Both sides fail. {how}", f"For the cause: workbench show {b.run}")


def _refuse_after_failures(experiment: Experiment) -> None:
    timed = experiment.done(Purpose.TIMED)
    failed = [trial for trial in timed if trial.value is None]
    if len(failed) >= _TOO_MANY_FAILURES:
        last = failed[-1]
        message = f"{len(failed)} of {len(timed)} timed processes gave no number. The last was {last.side.upper()}'s."
        raise WorkbenchError(message, f"For the cause: workbench show {last.run}")


def _compare_losses(home: Home, experiment: Experiment) -> None:
    if not experiment.executed:
        return
    trials = experiment.done(Purpose.FIRST, Purpose.REPEAT, Purpose.TIMED)
    # A timed process that died early would hide all later steps.
    whole = [trial for trial in trials if trial.purpose != Purpose.TIMED or trial.value]
    runs = [(trial.side, losses_of(read_steps(RunFolder(home, trial.run).steps))) for trial in whole]
    a, b = ([losses for each, losses in runs if each == side and losses] for side in SideName)
    experiment.runs_with_losses = min(len(a), len(b))
    experiment.diverges_at = diverges_at(a, b)
