"""The test stage: the runner, its live progress, and the verdict."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from itertools import islice

import msgspec

from workbench.adapters.logs.finding import Finding
from workbench.adapters.testing.job import TestJob
from workbench.adapters.testing.junit import junit_xml
from workbench.adapters.testing.results import FAILURES, Result, Results, read_results
from workbench.adapters.testing.runner import Runner
from workbench.adapters.testing.verdict import failure_of
from workbench.adapters.wheels.metadata import applicable
from workbench.base.storage import NewerFormat, write_atomically
from workbench.base.vocabulary import Status
from workbench.engine.records.baselines import RECENT_RUNS, baseline_runs
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Progress, Record
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.parts import WorkloadRunner
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.wheels.service import installer_for

_RUNS_CONSULTED = 5
_PROGRESS_SECONDS = 0.25


class JaxTestRunner(WorkloadRunner):
    @property
    def _job(self) -> TestJob | None:
        """None when the run ends before its tests."""
        return self.context.plan[JaxTestPlan].tests

    def install(self) -> None:
        context, job = self.context, self._job
        jax = context.plan.resolved.jax
        if job and jax:
            requirements = applicable(job.requirements, context.plan.env.base.version)
            installer_for(context).install_missing(requirements, essential=False)
            context.vault.check_out(jax, context.environment.checkout)

    @cached_property
    def _runner(self) -> Runner:
        context, job = self.context, self._job
        assert job is not None
        seconds, failed = _earlier_results(context, job)
        job = msgspec.structs.replace(job, step=job.step.in_run(context.folder.path))
        return Runner(job, Results(context.folder.results), context.console.say, context.is_cancelled, seconds, failed)

    def warm_up(self) -> None:
        if self._job:
            self._runner.warm_up()

    def run(self) -> None:
        run_tests(self.context, self._runner)


def run_tests(context: RunContext, runner: Runner) -> None:
    record = context.record
    try:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(runner.run)
            while not wait([running], _PROGRESS_SECONDS).done:
                _show_progress(context, runner)
            running.result()
    finally:
        counts = runner.counts()
        record.tests = counts
        write_atomically(context.folder.junit, junit_xml(runner.results, executed=record.executed))
    context.console.check_cancelled()
    for message in runner.results.mostly_skipped():
        context.console.say(f"warning: {message}")
        record.findings.append(Finding("mostly-skipped", None, message, "Check that these skips are what you expect."))
    context.console.say(f"Tests on {counts.backend}: {counts.summary()}")
    if failure := failure_of(runner.results, runner.problem, record.id):
        raise failure


def _show_progress(context: RunContext, runner: Runner) -> None:
    counts = runner.counts()
    context.record.tests = counts
    total = sum(counts.by_outcome().values())
    # The lanes' threads change their activity meanwhile, so it is copied first.
    activity = dict(runner.activity)
    lines = [f"{lane}: {activity[lane]}" for lane in sorted(activity)]
    context.show(Progress(total - counts.not_run, total, lines))


def _earlier_results(context: RunContext, job: TestJob) -> tuple[dict[str, float], list[str]]:
    """Return how long each test took when it last ran, and which ones failed then."""
    last_results: dict[str, Result] = {}
    for record in islice(_runs_on_same_backend(context), _RUNS_CONSULTED):
        try:
            results = read_results(RunFolder(context.home, record.id).results)
        except NewerFormat:
            continue
        for result in results.tests.values():
            if result.attempts and result.file in job.selection.files:
                last_results.setdefault(result.id, result)
        has_ended = record.status in (Status.PASSED, Status.FAILED)
        if has_ended and record.selection == context.record.selection:
            break
    seconds = {test: result.seconds for test, result in last_results.items()}
    failed = [test for test, result in last_results.items() if result.outcome in FAILURES]
    return seconds, failed


def _runs_on_same_backend(context: RunContext) -> Iterator[Record]:
    recipe = context.plan.recipe
    for record in islice(baseline_runs(context.home, context.record.study), RECENT_RUNS):
        has_same_plugin = record.recipe.plugin_package == recipe.plugin_package
        if record.tests and record.tests.backend == recipe.backend and has_same_plugin:
            yield record
