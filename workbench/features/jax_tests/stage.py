"""The test stage: the runner, its live progress, and the verdict."""

from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from itertools import islice

import msgspec

from workbench.adapters.logs.diagnosis import Finding
from workbench.adapters.testing.junit import junit_xml
from workbench.adapters.testing.results import FAILURES, Results, read_results
from workbench.adapters.testing.runner import Runner, TestJob
from workbench.adapters.testing.verdict import failure_of
from workbench.adapters.wheels.metadata import applicable
from workbench.base.storage import write_atomically
from workbench.base.vocabulary import Status
from workbench.engine.records.baselines import baseline_runs
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Progress
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.launch import RECENT_RUNS
from workbench.engine.runs.parts import WorkloadRunner
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.wheels.service import installer_for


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
            while not wait([running], 0.1).done:
                record.tests = counts = runner.counts()
                lines = [f"{lane}: {doing}" for lane, doing in sorted(dict(runner.activity).items())]
                total = sum(counts.by_outcome().values())
                context.show(Progress(total - counts.not_run, total, lines))
            running.result()
    finally:
        record.tests = counts = runner.counts()
        write_atomically(context.folder.junit, junit_xml(runner.results, executed=record.executed))
    context.console.check_cancelled()
    for message in runner.results.mostly_skipped():
        context.console.say(f"warning: {message}")
        record.findings.append(Finding("mostly-skipped", None, message, "Check that these skips are what you expect."))
    context.console.say(f"Tests on {counts.backend}: {counts.summary()}")
    if failure := failure_of(runner.results, runner.problem, record.id):
        raise failure


def _earlier_results(context: RunContext, job: TestJob) -> tuple[dict[str, float], list[str]]:
    """How long each test took, and which ones failed, when it last ran."""
    recipe = context.plan.recipe
    seconds: dict[str, float] = {}
    failed: list[str] = []
    alike = (
        record
        for record in islice(baseline_runs(context.home, context.record.study), RECENT_RUNS)
        if record.tests
        and (record.tests.backend, record.recipe.plugin_package) == (recipe.backend, recipe.plugin_package)
    )
    for record in islice(alike, 5):
        for result in read_results(RunFolder(context.home, record.id).results).tests.values():
            if result.attempts and result.id not in seconds and result.file in job.selection.files:
                seconds[result.id] = result.seconds
                failed += [result.id] if result.outcome in FAILURES else []
        if record.status in (Status.PASSED, Status.FAILED) and record.selection == context.record.selection:
            break
    return seconds, failed
