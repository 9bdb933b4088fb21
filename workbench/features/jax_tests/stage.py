"""The test stage: the runner, its live progress, and the verdict."""

from concurrent.futures import ThreadPoolExecutor, wait
from itertools import islice

import msgspec

from workbench.adapters.logs.diagnosis import Finding
from workbench.adapters.testing.junit import junit_xml
from workbench.adapters.testing.results import FAILURES, Results, read_results
from workbench.adapters.testing.runner import Runner
from workbench.adapters.testing.verdict import failure_of
from workbench.base.storage import write_atomically
from workbench.engine.records.baselines import baseline_runs
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Progress
from workbench.engine.runs.context import Session
from workbench.engine.runs.launch import RECENT_RUNS


def runner_of(session: Session) -> Runner:
    if session.runner is None:
        assert session.plan.tests is not None
        results = Results(session.folder.results)
        say, earlier = session.console.say, _earlier_results(session)
        job = msgspec.structs.replace(session.plan.tests, step=session.plan.tests.step.in_run(session.folder.path))
        session.runner = Runner(job, results, say, session.is_cancelled, *earlier)
    return session.runner


def run_tests(session: Session) -> None:
    record, runner = session.record, runner_of(session)
    try:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(runner.run)
            while not wait([running], 0.1).done:
                record.tests = counts = runner.counts()
                lines = [f"{lane}: {doing}" for lane, doing in sorted(dict(runner.activity).items())]
                total = sum(counts.by_outcome().values())
                session.show(Progress(total - counts.not_run, total, lines))
            running.result()
    finally:
        record.tests = counts = runner.counts()
        write_atomically(session.folder.junit, junit_xml(runner.results, executed=record.executed))
    session.console.check_cancelled()
    for message in runner.results.mostly_skipped():
        session.console.say(f"warning: {message}")
        record.findings.append(Finding("mostly-skipped", None, message, "Check that these skips are what you expect."))
    session.console.say(f"Tests on {counts.backend}: {counts.summary()}")
    if failure := failure_of(runner.results, runner.problem, record.id):
        raise failure


def _earlier_results(session: Session) -> tuple[dict[str, float], list[str]]:
    """How long each test took, and which ones failed, when it last ran."""
    recipe, job = session.plan.recipe, session.plan.tests
    assert job is not None
    seconds: dict[str, float] = {}
    failed: list[str] = []
    alike = (
        record
        for record in islice(baseline_runs(session.home, session.record.study), RECENT_RUNS)
        if record.tests
        and (record.tests.backend, record.recipe.plugin_package) == (recipe.backend, recipe.plugin_package)
    )
    for record in islice(alike, 5):
        for result in read_results(RunFolder(session.home, record.id).results).tests.values():
            if result.attempts and result.id not in seconds and result.file in job.selection.files:
                seconds[result.id] = result.seconds
                failed += [result.id] if result.outcome in FAILURES else []
        if record.status in ("passed", "failed") and record.selection == session.record.selection:
            break
    return seconds, failed
