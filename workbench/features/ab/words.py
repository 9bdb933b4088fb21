"""An experiment's answer, or how far it is, in a line."""

import re

from workbench.adapters.offline.compiled import NOTHING_RAN
from workbench.base.measure.intervals import ERROR_RATE, Speed
from workbench.base.text import counted, ratio_range_words, ratio_words, size
from workbench.base.vocabulary import Status
from workbench.features.ab.model import Experiment, Measure, Purpose, Trial
from workbench.features.trace.report import brief_time

CONFIDENCE = f"{1 - ERROR_RATE:.0%}"
_NAMED = 2
_RATE = re.compile(r"(?i)/s(ec(ond)?)?\b|per.sec|throughput|flops|\bmfu")
_DOING = {Purpose.BUILD: "building", Purpose.FIRST: "trying", Purpose.REPEAT: "repeating", Purpose.TIMED: "timing"}


def outcome(experiment: Experiment) -> str:
    words = _outcome(experiment)
    # The note comes first, since a narrow screen cuts the end off.
    return words if experiment.executed else f"Offline, {NOTHING_RAN}. {words}"


def _outcome(experiment: Experiment) -> str:
    if experiment.error:
        return experiment.error.message
    if experiment.status in (Status.PASSED, Status.FAILED):
        return _answer(experiment)
    so_far = f" So far {_estimate(experiment)}." if experiment.pairs else ""
    if not experiment.is_live:
        return f"It stopped before it had an answer.{so_far}"
    if experiment.waiting_for:
        return f"Waiting for {experiment.waiting_for}.{so_far}"
    if not experiment.trials:
        return "Starting."
    trial = experiment.trials[-1]
    return f"{_DOING[trial.purpose].capitalize()} {trial.side.upper()}.{so_far}"


def _answer(experiment: Experiment) -> str:
    if experiment.newly_failing:
        return f"B newly fails: {_first_few(experiment.newly_failing)}."
    if experiment.fixed:
        return f"B fixes what fails in A: {_first_few(experiment.fixed)}."
    if any(changed.is_confirmed for changed in experiment.changed):
        return "Nothing newly fails, but B does not run all of A's tests."
    if not experiment.executed:
        return f"Both sides compile.{_memory_words(experiment.compiled_memory)}"
    if experiment.verdict is None:
        return "Nothing newly fails. Nothing was timed."
    verdicts = {
        Speed.FASTER: "B is faster",
        Speed.SLOWER: "B is slower",
        Speed.SAME: f"B is as fast as A, within {experiment.options.same_within}%",
        Speed.UNKNOWN: "It is unknown which side is faster",
    }
    proviso = ", if a lower metric is better" if doubts_about_the_metric(experiment) else ""
    return f"{verdicts[experiment.verdict]}{proviso}: {_estimate(experiment)}."


def _memory_words(memory: tuple[int, int] | None) -> str:
    if memory is None or not all(memory):
        return ""
    a, b = memory
    if a == b:
        return f" Each needs {size(a)} on a GPU."
    return f" B needs {'more' if b > a else 'less'} memory: {size(a)} → {size(b)} ({ratio_words(b / a)})."


def _estimate(experiment: Experiment) -> str:
    assert experiment.ratio is not None
    interval = f" ({interval_words(experiment.interval)})" if experiment.interval else ""
    return f"{ratio_words(experiment.ratio)} in time{interval}, from {counted(experiment.pairs, 'pair')}"


def interval_words(interval: tuple[float, float] | None) -> str:
    return ratio_range_words(*interval) if interval else "too few pairs"


def _first_few(names: list[str]) -> str:
    others = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {others:,} more" if others > 0 else "")


def doubts_about_the_metric(experiment: Experiment) -> list[str]:
    """Return a warning if the metric looks like a rate, and is judged as a time."""
    options = experiment.options
    if options.higher_is_better or not _RATE.search(options.metric):
        return []
    return ["The metric looks like a rate, but a lower one counts as faster. For a rate, give --higher-is-better."]


def value_words(experiment: Experiment, value: float) -> str:
    return f"{value:,.5g}" if experiment.measure == Measure.METRIC else brief_time(value)


def trial_words(experiment: Experiment, trial: Trial) -> str:
    """Return what one run showed."""
    return value_words(experiment, trial.value) if trial.value else trial.outcome
