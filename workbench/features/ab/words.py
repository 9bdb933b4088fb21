"""An experiment's answer, or how far it is, in a line."""

from workbench.adapters.offline.compiled import NOTHING_RAN
from workbench.base.measure.intervals import ERROR_RATE, Speed
from workbench.base.text import counted
from workbench.base.vocabulary import Status
from workbench.features.ab.model import Experiment, Purpose, Trial

CONFIDENCE = f"{1 - ERROR_RATE:.0%}"
_NAMED = 2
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
        return "Both sides compile."
    if experiment.verdict is None:
        return "Nothing newly fails. Nothing was timed."
    verdicts = {
        Speed.FASTER: "B is faster",
        Speed.SLOWER: "B is slower",
        Speed.SAME: f"B is as fast as A, within {experiment.options.same_within}%",
        Speed.UNKNOWN: "It is unknown which side is faster",
    }
    return f"{verdicts[experiment.verdict]}: {_estimate(experiment)}."


def _estimate(experiment: Experiment) -> str:
    assert experiment.ratio is not None
    interval = f" ({interval_words(experiment.interval)})" if experiment.interval else ""
    return f"{change_words(experiment.ratio)} in time{interval}, from {counted(experiment.pairs, 'pair')}"


def change_words(ratio: float) -> str:
    """Return a ratio as +8.1%, or as a factor where a percentage would be hard to read."""
    if ratio >= 2:
        return f"×{_few_digits(ratio)}"
    if ratio <= 0.5:
        return f"÷{_few_digits(1 / ratio)}"
    return f"{ratio - 1:+.1%}"


def interval_words(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(change_words, interval)) if interval else "too few pairs"


def _few_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _first_few(names: list[str]) -> str:
    others = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {others:,} more" if others > 0 else "")


def trial_words(trial: Trial) -> str:
    """Return what one run showed."""
    return f"{trial.value:.5g}" if trial.value else trial.outcome
