"""The verdict of each trial, from comparing what it showed with the bad end's failure."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from workbench.adapters.logs.signature import Symptom
from workbench.base.vocabulary import StageName
from workbench.features.bisect.evidence import Evidence, Side, Verdict
from workbench.features.bisect.metric import Numbers
from workbench.features.bisect.model import Bisection, Fault, Trial
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.outcomes import USUAL_REPEATS, Outcomes
from workbench.features.bisect.points import Point


def failure_of(bisection: Bisection) -> dict[str, str]:
    """Return what is being looked for, in words: whatever fails at the bad end, and passes at the good one."""
    first = _first_failure(bisection)
    failures = first.failures() if first else {}
    at_good_end = [trial for trial in bisection.trials_of(bisection.good_end) if trial.results]
    only_at_bad_end = {
        name: cause for name, cause in failures.items() if all(trial.has_passed(name) for trial in at_good_end)
    }
    return only_at_bad_end or failures


def weigh(bisection: Bisection, put_off: Collection[Point] = ()) -> Evidence:
    """Return the evidence of the finished trials, and write each one's verdict.

    A mishap is no evidence. The points in `put_off` count as skipped, so that the search steps around them.
    """
    done = [trial for trial in bisection.trials if trial.is_done]
    overruled = dict.fromkeys(put_off, Side.SKIP)
    for trial in done:
        if trial.user_verdict:
            overruled[trial.point] = _sides(bisection)[trial.user_verdict]
    # This verdict stays for a mishap, and for a run that gave no number.
    for trial in done:
        trial.verdict = _verdict_of_side(bisection, overruled.get(trial.point, Side.SKIP))
    telling = [trial for trial in done if not trial.is_mishap]
    if bisection.options.metric:
        return _weigh_numbers(bisection, telling, overruled)
    return _weigh_outcomes(bisection, telling, overruled)


def _sides(bisection: Bisection) -> dict[Verdict, Side]:
    """Return the side that each verdict puts a point on."""
    if bisection.finds_fix:
        return {Verdict.BAD: Side.OLD, Verdict.GOOD: Side.NEW, Verdict.SKIP: Side.SKIP}
    return {Verdict.GOOD: Side.OLD, Verdict.BAD: Side.NEW, Verdict.SKIP: Side.SKIP}


def _verdict_of_side(bisection: Bisection, side: Side) -> Verdict:
    verdicts = {side: verdict for verdict, side in _sides(bisection).items()}
    return verdicts.get(side, Verdict.NONE)


def _weigh_numbers(bisection: Bisection, trials: list[Trial], overruled: Mapping[Point, Side]) -> Numbers:
    runs: dict[Point, list[float | None]] = {}
    for trial in trials:
        runs.setdefault(trial.point, []).append(trial.metric_value)
    numbers = Numbers(runs, bisection.old, bisection.new, overruled)
    for trial in trials:
        if trial.metric_value is not None:
            trial.verdict = _verdict_of_side(bisection, numbers.side(trial.point))
    return numbers


def _weigh_outcomes(bisection: Bisection, trials: list[Trial], overruled: Mapping[Point, Side]) -> Outcomes:
    wanted = _faults_looked_for(bisection)
    runs: dict[Point, list[Verdict]] = defaultdict(list)
    for trial in trials:
        verdict = _verdict_of_run(trial, wanted, bisection.options)
        if verdict:
            runs[trial.point].append(verdict)
        if trial.point not in overruled:
            trial.verdict = verdict
    repeats = bisection.options.repeats
    if not repeats and bisection.until == StageName.BUILD:
        # A build that has passed is stored, so repeats can't show that building is flaky.
        repeats = USUAL_REPEATS
    outcomes = Outcomes(
        runs,
        bisection.bad_end,
        bisection.good_end,
        finds_fix=bisection.finds_fix,
        repeats=repeats or None,
        overruled=overruled,
    )
    bisection.flakiness = outcomes.flakiness
    return outcomes


def _first_failure(bisection: Bisection) -> Trial | None:
    """Return the first trial of the bad end in which something failed."""
    return next((trial for trial in bisection.trials_of(bisection.bad_end) if trial.failures()), None)


def _faults_looked_for(bisection: Bisection) -> dict[str, Fault]:
    """Return the same as `failure_of`, in the form in which failures are compared."""
    first = _first_failure(bisection)
    if first is None or not first.faults:
        return {}
    names = failure_of(bisection)
    return {name: fault for name, fault in first.faults.items() if name in names}


def _verdict_of_run(trial: Trial, wanted: dict[str, Fault], options: BisectOptions) -> Verdict:
    """Return BAD if a wanted fault shows, GOOD if all that had one passes, and SKIP for any other result."""
    if trial.skip_reason:
        return Verdict.SKIP
    if options.manual:
        return Verdict.NONE
    faults = trial.faults or {}
    if not wanted:
        # The bad end has not failed yet, so no failure can be told to be the right one.
        return Verdict.SKIP if faults else Verdict.GOOD
    if _shows_wanted_fault(faults, wanted, any_failure=options.any_failure):
        return Verdict.BAD
    if trial.was_unchecked and any(fault.signature.kind == Symptom.MISMATCH for fault in wanted.values()):
        return Verdict.SKIP
    if all(trial.has_passed(name) for name in wanted):
        return Verdict.GOOD
    if options.any_failure and StageName.SMOKE in faults:
        return Verdict.BAD
    return Verdict.SKIP


def _shows_wanted_fault(faults: dict[str, Fault], wanted: dict[str, Fault], *, any_failure: bool) -> bool:
    """Return whether something that fails at the bad end fails here in the same way, or with `any_failure` at all."""
    failing_at_both = faults.keys() & wanted.keys()
    return any(any_failure or faults[name] == wanted[name] for name in failing_at_both)
