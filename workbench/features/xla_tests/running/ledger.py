"""Turning the reports of a run's tests into its results, and noting what is left to do for each."""

from fnmatch import fnmatchcase

import msgspec

from workbench.adapters.testing.known_failures import known_reason
from workbench.adapters.testing.results import FAILURES, Asked, Collected, Result, Results, headline
from workbench.base.redaction import without_secrets
from workbench.base.text import colours_only, counted
from workbench.base.vocabulary import Outcome
from workbench.engine.runs.context import RunContext
from workbench.features.xla_tests.model import Chosen, XlaTestJob
from workbench.features.xla_tests.running.cases import Report
from workbench.features.xla_tests.running.wrapper import as_bazel_started, by_hand
from workbench.features.xla_tests.workspace.stages import Starts


class Ledger:
    def __init__(self, context: RunContext, job: XlaTestJob) -> None:
        self._context = context
        self._job = job
        self._chosen = {chosen.test.label: chosen for chosen in job.tests}
        self.results = Results(context.folder.results)
        # By label, the cases that have had their turn.
        self.cases: dict[str, list[str]] = {}
        # The labels that have cases left, and those that have none.
        self.cut_short: list[str] = []
        self.finished: set[str] = set()
        self.results.append(Asked({label: _asked_ids(chosen) for label, chosen in self._chosen.items()}))

    def is_gtest(self, label: str) -> bool:
        return label in self._chosen and self._chosen[label].test.is_gtest

    def take(self, label: str, report: Report, *, is_cached: bool = False, is_logged: bool = False) -> None:
        """Store one start's results. With `is_logged`, the run's log has its output already."""
        cases = self.cases.setdefault(label, [])
        new_cases = [result.id.partition("::")[2] for result in report.results]
        has_moved_on = bool(set(new_cases) - set(cases))
        cases += new_cases
        if not report.is_cut_short:
            self._finish(label)
        elif has_moved_on:
            self.cut_short.append(label)
        for result in report.results:
            result.cached = is_cached
            self._store(result, is_logged=is_logged)
        if not report.is_cut_short:
            self._note_missing(label)
        passed = sum(result.outcome == Outcome.PASSED for result in report.results)
        if report.results:
            cached = " (cached)" if is_cached else ""
            self._context.console.say(f"{label}: {passed:,} of {counted(len(report.results), 'test')} passed{cached}")

    def _finish(self, label: str) -> None:
        """Drop what stood in for the label's cases."""
        if label not in self.finished:
            self.finished.add(label)
            stood_in = _asked_ids(self._chosen[label]) if label in self._chosen else []
            earlier = [result for name in stood_in if (result := self.results.tests.get(name)) and result.attempts]
            self.results.append(Collected([], file=label))
            for result in earlier:
                self.results.append(result)

    def drop_unmatched_patterns(self) -> None:
        """Forget the tests that a pattern was thought to hold, and that Bazel did not find in it."""
        for label, chosen in self._chosen.items():
            if chosen.is_from_pattern and label not in self.cases:
                self._finish(label)

    def _note_missing(self, label: str) -> None:
        """A name that matches nothing is an error, and so is a program without a case. -k may leave out any."""
        if self._job.condition or self.results.tests.get(label):
            return
        cases = self.cases[label]
        wanted = self._chosen[label].cases if label in self._chosen else []
        for pattern in wanted:
            if not any(fnmatchcase(case, pattern) for case in cases):
                message = f"{label} has no case {pattern}."
                self._store(Result(f"{label}::{pattern}", Outcome.ERROR, message=message, missing=True))
        if not wanted and not cases:
            self._store(Result(label, Outcome.ERROR, message="It ran no case, so nothing was tested."))

    def _store(self, result: Result, *, is_logged: bool = False) -> None:
        earlier = self.results.tests.get(result.id)
        if earlier and earlier.outcome in FAILURES:
            # The user's own options have had Bazel start it twice, and a pass must not hide a failure.
            return
        if result.cached and not result.message:
            result.message = "cached"
        if result.outcome in FAILURES:
            result.output = colours_only(result.output)
            result.command = self._command_for(result)
            if not result.missing and (reason := known_reason(result.id, self._job.known_failures)):
                result.outcome = Outcome.KNOWN_FAILED
                result.message = f"{reason}: {result.message}"
        self.results.append(result)
        if result.outcome in FAILURES:
            output = "" if is_logged or not result.output else f"\n{result.output}\n"
            self._context.console.say(f"\x1b[31m{result.outcome.upper()}\x1b[0m {result.id} {headline(result)}{output}")

    def _command_for(self, result: Result) -> str:
        plan = self._context.plan
        started = as_bazel_started(Starts(plan), result.file)
        return without_secrets(by_hand(started, self._job, result.pytest_id, plan.gpus).shell_line()) if started else ""

    def take_retry(self, failure: Result, report: Report) -> bool:
        """Note one more attempt at a test that failed, and return whether it passed."""
        has_passed = bool(report.results) and all(result.outcome == Outcome.PASSED for result in report.results)
        outcome = Outcome.FLAKY if has_passed and not report.is_cut_short else failure.outcome
        current = self.results.tests[failure.id]
        self.results.append(msgspec.structs.replace(current, outcome=outcome, attempts=current.attempts + 1))
        return outcome == Outcome.FLAKY


def _asked_ids(chosen: Chosen) -> list[str]:
    return [f"{chosen.test.label}::{case}" for case in chosen.cases] or [chosen.test.label]
