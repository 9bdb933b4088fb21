"""Going through a run's stages, and writing down how each one ended."""

import os
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

from workbench.adapters.logs.diagnosis import Finding, diagnose
from workbench.adapters.logs.finding import UNKNOWN
from workbench.adapters.logs.situation import Situation
from workbench.base import detached
from workbench.base.debug_log import explained
from workbench.base.errors import Cancelled, WorkbenchError, WorkerLost
from workbench.base.redaction import note_secrets
from workbench.base.settings import Home
from workbench.base.text import duration
from workbench.base.vocabulary import StageName, Status
from workbench.engine.records.failure_kinds import kind_given_log
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Failure, Stage
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.peaks import noting_peaks
from workbench.engine.runs.situation import situation_of, with_nan_check
from workbench.engine.runs.stacks import answer_stack_requests
from workbench.engine.runs.stages import Stages

# Given back just before the last write, so that a run that filled the disk can still say so.
_RESERVE_BYTES = 128 * 1024


def run_stages(context: RunContext, last_stage: StageName) -> None:
    """Run the stages that are still to do, up to `last_stage`. A run with more of them goes back into the queue."""
    record = context.record
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: context.cancel())
    answer_stack_requests(context)
    reserve = context.folder.path / "reserve"
    with suppress(OSError):
        reserve.write_bytes(bytes(_RESERVE_BYTES))
    record.status = Status.RUNNING
    record.pid = os.getpid()
    record.host = socket.gethostname()
    record.waiting_for = ""

    stages = Stages(context)
    with noting_peaks(context):
        for stage in [stage for stage in record.stages if stage.status == Status.PENDING]:
            _run_stage(stages, stage)
            if stage.status != Status.PASSED or stage.name == last_stage:
                break

    stages.workload.wind_up()
    reserve.unlink(missing_ok=True)
    if stage.status == Status.PASSED and last_stage != record.until:
        record.status = Status.QUEUED
    else:
        _end_run(context, stage.status)
    # Whoever sees the run end may start the next at once.
    context.release()
    context.save()


def _end_run(context: RunContext, status: Status) -> None:
    record = context.record
    record.status = status
    record.finished = time.time()
    record.waiting_for = ""
    with suppress(OSError):
        context.console.say(f"\x1b[1mRun {record.id} {status} after {duration(record.elapsed())}.\x1b[0m")


def _run_stage(stages: Stages, stage: Stage) -> None:
    context = stages.context
    stage.status = Status.RUNNING
    stage.started = time.time()
    stage.log_offset = context.console.written
    failure: WorkbenchError | None = None
    try:
        context.save()
        context.console.say(f"\x1b[1;36m── {context.record.label_of(stage)} ──\x1b[0m")
        context.console.check_cancelled()
        stages.run(stage.name)
    except Exception as error:
        failure = explained(error)
    if failure and context.job:
        failure = context.job.ending() or failure
    stage.seconds = round(stage.elapsed(), 3)
    stage.status = _status_after(failure)
    context.record.progress = None
    if failure and stage.status != Status.CANCELLED:
        _explain(context, stage, failure)


def _status_after(failure: WorkbenchError | None) -> Status:
    if failure is None:
        return Status.PASSED
    if isinstance(failure, Cancelled):
        return Status.CANCELLED
    return Status.LOST if isinstance(failure, WorkerLost) else Status.FAILED


def _explain(context: RunContext, stage: Stage, failure: WorkbenchError) -> None:
    """Give the record the failure, and the causes that the stage's log shows."""
    record = context.record
    record.error = Failure(failure.message, failure.fix, failure.exit_code, failure.kind, failure.step)
    with suppress(OSError):
        findings = [] if failure.says_all else _findings_in_log(context, stage)
        record.error.kind = kind_given_log(failure.kind, findings, record)
        if stage.name == StageName.SMOKE:
            # The failure quotes the same error, and adds the step and the fix.
            findings = [finding for finding in findings if finding.id != UNKNOWN]
        if not findings and all(found.cause != failure.message for found in record.findings):
            # It points at the line that is written below.
            line = _count_lines(context.folder.log) + 1
            findings = [Finding(f"{stage.name}-failed", line, failure.message, failure.fix)]
        # What the stage found by itself has no line, and the log's finding of the same kind says more.
        kinds = {finding.id for finding in findings}
        record.findings = findings + [finding for finding in record.findings if finding.id not in kinds]
        context.console.say(f"\x1b[31mERROR:\x1b[0m {failure}")


def _findings_in_log(context: RunContext, stage: Stage) -> list[Finding]:
    record = context.record
    try:
        return diagnose(context.folder.log, stage.log_offset, _situation(context))
    except Exception as error:
        # The rules are read only now, and an upgrade may have replaced them since. The run must still be recorded.
        record.warnings.append(f"Its log could not be explained. {explained(error).message}")
        return []


def _situation(context: RunContext) -> Situation:
    situation = situation_of(context.plan)
    command = context.record.command
    if command and command.training and command.training.nan_step is not None:
        return with_nan_check(situation, context.environment.site_packages)
    return situation


def _count_lines(path: Path) -> int:
    count = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            count += chunk.count(b"\n")
    return count


def run_detached(number: str, lock: str) -> None:
    """Carry out the run whose plan is on standard input."""
    plan = Plan.decode(detached.take_over(lock))
    note_secrets(plan.recipe.words())
    run_stages(RunContext(RunFolder(Home(), int(number)), plan), plan.until)
