"""Whether a finished run of tests has passed, and if not, whose fault that can be."""

from collections import Counter

from workbench.adapters.testing.results import FAILURES, Result, Results, headline
from workbench.base.errors import FailureKind, WorkbenchError
from workbench.base.text import counted
from workbench.base.vocabulary import Outcome


def failure_of(results: Results, stopped_by: str | None, run: int) -> WorkbenchError | None:
    """Return why the tests did not pass, or None. `stopped_by` is why the runner gave up early, if it did."""
    failed = results.with_outcome(*FAILURES)
    not_run = results.with_outcome(Outcome.NOT_RUN)
    kind = _failure_kind(results, was_cut_short=bool(stopped_by or not_run))
    if stopped_by:
        return WorkbenchError(f"The tests were stopped: {stopped_by}", kind=kind)
    if count := len(failed) + len(not_run):
        fix = f"See them with: workbench show {run}"
        return WorkbenchError(f"{counted(count, 'test')} did not pass.", fix, kind=kind)
    if not results.tests:
        return WorkbenchError("No test was selected.", "Check -k and the names of the tests.", kind=kind)
    skipped = results.with_outcome(Outcome.SKIPPED)
    if len(skipped) == len(results.tests):
        message = f"Every test was skipped, so nothing was tested: {_commonest_reasons(skipped)}."
        return WorkbenchError(message, "Choose tests that can run on this backend and these devices.", kind=kind)
    return None


def _failure_kind(results: Results, *, was_cut_short: bool) -> FailureKind:
    # Tests that failed as the backend went away, or with another jax, say nothing about the wheels.
    if any(evidence.problem for evidence in results.evidence):
        return FailureKind.INFRASTRUCTURE
    if was_cut_short and not results.with_outcome(*FAILURES):
        return FailureKind.INFRASTRUCTURE
    return FailureKind.TEST


def _commonest_reasons(skipped: list[Result]) -> str:
    reasons = Counter(headline(result) or "no reason given" for result in skipped)
    return "; ".join(f"{reason} ({count})" for reason, count in reasons.most_common(3))
