"""The build and test stages of XLA's tests."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cached_property
from pathlib import Path

import msgspec

from workbench.adapters.testing.junit import junit_xml
from workbench.adapters.testing.results import FAILURES, Result
from workbench.adapters.testing.verdict import failure_of
from workbench.base.errors import FailureKind, WorkbenchError
from workbench.base.storage import write_atomically
from workbench.base.text import plain
from workbench.base.vocabulary import Backend, Outcome
from workbench.engine.runs.gpus import take_gpus
from workbench.engine.runs.parts import WorkloadRunner
from workbench.features.wheels.build_stage import changed_inputs
from workbench.features.wheels.model import WheelsPlan
from workbench.features.xla_tests.model import XlaTestJob, XlaTestPlan
from workbench.features.xla_tests.running.cases import Ending, exit_code_in, read_report
from workbench.features.xla_tests.running.direct import run_without_bazel
from workbench.features.xla_tests.running.ledger import Ledger
from workbench.features.xla_tests.running.wrapper import as_bazel_started, write_wrapper
from workbench.features.xla_tests.workspace.events import EndedTest
from workbench.features.xla_tests.workspace.stages import OpenWorkspace, Starts

_POLL_SECONDS = 0.1
# Bazel's exit codes for tests that passed, tests that failed, and no tests.
_EXITS_AFTER_A_BUILD = (0, 3, 4)


class XlaTestRunner(WorkloadRunner):
    """Without a GPU to wait for, one call of Bazel builds and tests. It goes on from one stage into the next."""

    _call: Future[int] | None = None

    @cached_property
    def _workspace(self) -> OpenWorkspace:
        return OpenWorkspace(self.context)

    @property
    def _job(self) -> XlaTestJob:
        job = self.context.plan[XlaTestPlan].bazel_job
        assert job is not None
        return msgspec.structs.replace(job, process=job.process.in_run(self.context.folder.path))

    def install(self) -> None:
        return

    def build(self) -> None:
        context = self.context
        for chosen in self._job.tests:
            if chosen.reasons:
                context.console.say(f"{chosen.test.label}: {'; '.join(chosen.reasons)}")
        if self._job.build is None:
            return
        workspace = self._workspace
        if self._needs_no_bazel:
            context.console.say("These tests are built already, so Bazel is not called.")
            return
        workspace.check_out()
        job = self._job
        if job.build and (job.test is None or context.plan.gpus):
            workspace.build(job.build)
            return
        call = self._start_bazel()
        while not workspace.events.all_are_built and not wait([call], _POLL_SECONDS).done:
            workspace.events.read_new()
        if call.done():
            self._check_exit(call.result())

    @cached_property
    def _needs_no_bazel(self) -> bool:
        """Whether these very tests are built, and Bazel's cache of results would be of no use to this run."""
        plan, job = self.context.plan, self._job
        recipe, starts = plan.recipe, Starts(plan)
        is_second_look = recipe.xla_log or recipe.dumps_hlo or recipe.backtrace or all(test.cases for test in job.tests)
        if not job.tests or not is_second_look or any(test.is_from_pattern for test in job.tests):
            return False
        if not starts.are_current or changed_inputs(plan, plan[WheelsPlan].builds[0]):
            return False
        return all(as_bazel_started(starts, chosen.test.label) for chosen in job.tests)

    def _start_bazel(self) -> Future[int]:
        job = self._job
        assert job.test is not None
        write_wrapper(Starts(self.context.plan), job, self.context.plan.gpus)
        pool = ThreadPoolExecutor(1)
        self._call = pool.submit(self._workspace.run_bazel, job.test)
        pool.shutdown(wait=False)
        return self._call

    def _check_exit(self, code: int) -> None:
        if code not in _EXITS_AFTER_A_BUILD:
            raise self._workspace.failure(code)

    def run(self) -> None:
        context = self.context
        if self._job.build is None:
            fix = "Name other tests with --test, or for the affected ones raise --affected-depth."
            raise WorkbenchError(self._job.why_none, fix, kind=FailureKind.TEST)
        # A scheduler's second job plans again as it opens the workspace.
        _ = self._workspace
        take_gpus(context)
        ledger = Ledger(context, self._job)
        try:
            self._run_all(ledger)
        finally:
            self._count(ledger)
            write_atomically(context.folder.junit, junit_xml(ledger.results))
        assert context.record.tests is not None
        context.console.say(f"Tests on {context.record.tests.backend}: {context.record.tests.summary()}")
        if failure := failure_of(ledger.results, None, context.record.id):
            raise failure

    def wind_up(self) -> None:
        if self._call and not self._call.done():
            self.context.cancel()
            wait([self._call])

    def _run_all(self, ledger: Ledger) -> None:
        job = self._job
        if self._call is None and self._needs_no_bazel:
            write_wrapper(Starts(self.context.plan), job, self.context.plan.gpus)
            ledger.cut_short += [chosen.test.label for chosen in job.tests]
        else:
            self._follow_bazel(ledger)
        # The rest of a test's cases run after the one that crashed.
        while ledger.cut_short:
            label = ledger.cut_short.pop(0)
            done = ledger.cases.get(label, [])
            if report := run_without_bazel(self.context, job, label, is_gtest=ledger.is_gtest(label), done=done):
                ledger.take(label, report, is_logged=True)
            self._count(ledger)
        for failure in ledger.results.with_outcome(*FAILURES):
            self._retry(ledger, job, failure)

    def _follow_bazel(self, ledger: Ledger) -> None:
        self._workspace.check_out()
        call, events = self._call or self._start_bazel(), self._workspace.events
        has_ended = False
        while not has_ended:
            has_ended = bool(wait([call], _POLL_SECONDS).done)
            events.read_new()
            while events.tests:
                self._take(ledger, events.tests.popleft())
            self._count(ledger)
        self._check_exit(call.result())
        ledger.drop_unmatched_patterns()

    def _take(self, ledger: Ledger, test: EndedTest) -> None:
        if test.status not in ("PASSED", "FAILED", "TIMEOUT", "FLAKY"):
            # It was interrupted, and stays among those that have not run.
            return
        output = _read_log(test.log)
        exit_code = None if test.status == "TIMEOUT" else 0
        if test.status == "FAILED":
            exit_code = exit_code_in(test.xml)
        recipe = self.context.plan.recipe
        if is_logged := bool(recipe.xla_log or recipe.backtrace):
            self.context.console.say(output)
        ending = Ending(exit_code, output, test.xml, test.seconds)
        report = read_report(test.label, ending, is_gtest=ledger.is_gtest(test.label))
        ledger.take(test.label, report, is_cached=test.is_cached, is_logged=is_logged)

    def _retry(self, ledger: Ledger, job: XlaTestJob, failure: Result) -> None:
        if failure.missing or failure.outcome in (Outcome.TIMED_OUT, Outcome.ERROR):
            return
        label, _, case = failure.pytest_id.partition("::")
        for _ in range(job.retries):
            self.context.console.say(f"RETRY {failure.id} in a fresh process")
            report = run_without_bazel(self.context, job, label, is_gtest=ledger.is_gtest(label), only=case)
            if report is None or ledger.take_retry(failure, report):
                return

    def _count(self, ledger: Ledger) -> None:
        context = self.context
        context.record.tests = ledger.results.counts(Backend.ROCM if context.plan.gpus else Backend.CPU)
        context.done_of_total = (len(ledger.finished), max(len(self._job.tests), len(ledger.finished)))


def _read_log(path: Path | None) -> str:
    """Return what a test printed, without the lines that Bazel puts first."""
    try:
        text = plain(path.read_text(errors="replace")) if path else ""
    except OSError:
        return ""
    header, rule, rest = text.partition("-" * 77 + "\n")
    return rest if rule and header.count("\n") < 3 else text
