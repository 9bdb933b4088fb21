"""Turning the attempts at a test into its one result, which is stored and logged."""

from collections.abc import Callable

from workbench.adapters.testing.job import TestJob
from workbench.adapters.testing.known_failures import known_reason
from workbench.adapters.testing.lanes import Lane
from workbench.adapters.testing.messages import Attempt
from workbench.adapters.testing.results import FAILURES, Result, Results, headline
from workbench.adapters.testing.selection import pytest_arguments
from workbench.base.redaction import without_secrets
from workbench.base.text import colours_only
from workbench.base.vocabulary import Outcome

_LONGEST_MESSAGE = 2000
_LONGEST_DETAILS = 200_000
_RED = "\x1b[31m"
_GREEN = "\x1b[32m"
_YELLOW = "\x1b[33m"
_RESET = "\x1b[0m"


class Recorder:
    """Records results, and holds a failure back while it has retries left. The runner calls it under its lock."""

    def __init__(self, job: TestJob, results: Results, say: Callable[[str], None]) -> None:
        self._job = job
        self._results = results
        self._say = say
        # By test id, the first failure of each test that is waiting for a retry.
        self._awaiting_retry: dict[str, Result] = {}

    def record_attempt(self, test: str, lane: Lane, attempt: Attempt, output: str) -> bool:
        """Take in one attempt at a test, and return whether the test must be tried again."""
        if first_failure := self._awaiting_retry.get(test):
            result = first_failure
            result.attempts += 1
            if attempt.outcome == Outcome.PASSED:
                result.outcome = Outcome.FLAKY
                result.seconds = round(attempt.seconds, 4)
        else:
            result = self._make_result(test, lane, attempt, output)
            self._mark_if_known(result)
        if result.outcome in FAILURES and result.attempts <= self._job.retries:
            self._awaiting_retry[test] = result
            self._say(f"RETRY {test} in a fresh process, after: {headline(result)}")
            return True
        self._store(result)
        return False

    def record_final(self, test: str, lane: Lane, attempt: Attempt, output: str = "") -> None:
        """Record a test that gets no retry. If it has failed before, that failure is its result."""
        self._store(self._awaiting_retry.get(test) or self._make_result(test, lane, attempt, output))

    def record_unretried_failures(self) -> None:
        """Record each failure that is still waiting for its retry, as the failure that it was."""
        for result in list(self._awaiting_retry.values()):
            self._store(result)

    def _make_result(self, test: str, lane: Lane, attempt: Attempt, output: str) -> Result:
        result = Result(
            id=test,
            outcome=attempt.outcome,
            seconds=round(attempt.seconds, 4),
            message=attempt.message[:_LONGEST_MESSAGE],
            signal=attempt.signal,
            missing=attempt.missing,
        )
        if result.outcome in FAILURES:
            details = attempt.details[-_LONGEST_DETAILS:]
            if output.strip():
                details += f"\n--- output ---\n{output}"
            result.output = colours_only(details.strip())
            argv = [*self._job.plain_pytest, *pytest_arguments(result.pytest_id)]
            result.command = without_secrets(self._job.step_in(lane, argv).shell_line())
        return result

    def _mark_if_known(self, result: Result) -> None:
        if result.outcome in FAILURES and (reason := known_reason(result.id, self._job.known_failures)):
            result.outcome = Outcome.KNOWN_FAILED
            result.message = f"{reason}: {result.message}"

    def _store(self, result: Result) -> None:
        self._awaiting_retry.pop(result.id, None)
        self._results.append(result)
        outcome = f"{_colour_of(result.outcome)}{result.outcome.upper()}{_RESET}"
        line = f"{outcome} {result.id} ({result.seconds:.2f}s) {headline(result)}"
        if result.outcome in FAILURES:
            self._say(f"{line}\n{result.output}\n")
        else:
            self._say(line.rstrip())


def _colour_of(outcome: Outcome) -> str:
    if outcome in FAILURES:
        return _RED
    return _GREEN if outcome == Outcome.PASSED else _YELLOW
