"""The detached process that carries out one run. It reads its plan from standard input."""

import os
import signal
import socket
import time
import traceback
from contextlib import suppress

import msgspec

from workbench.adapters.logs.diagnosis import Finding, diagnose
from workbench.base import detached
from workbench.base.errors import Cancelled, FailureKind, WorkbenchError, explained
from workbench.base.redaction import note_secrets
from workbench.base.settings import Home
from workbench.base.text import duration
from workbench.engine.records.failure_kinds import kind_given_log
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Failure, Stage
from workbench.engine.runs.context import Session
from workbench.engine.runs.stacks import answer_stack_requests
from workbench.engine.runs.stages import STAGE_WORK
from workbench.features.slurm.jobs import Job, state_of, time_limit_words

# Given back just before the last write, so that a run that filled the disk can still say so.
_RESERVE_BYTES = 128 * 1024


class _Lost(WorkbenchError):
    pass


def carry_out(session: Session, last_stage: str) -> None:
    """The stages that are still to do, up to `last_stage`. A run with more of them goes back into the queue."""
    record, reserve = session.record, session.folder.path / "reserve"
    for name in (signal.SIGTERM, signal.SIGINT):
        signal.signal(name, lambda *_: setattr(session, "was_signalled", True))
    answer_stack_requests(session)
    with suppress(OSError):
        reserve.write_bytes(bytes(_RESERVE_BYTES))
    record.status, record.pid, record.host, record.waiting_for = "running", os.getpid(), socket.gethostname(), ""
    for stage in [stage for stage in record.stages if stage.status == "pending"]:
        _run_stage(session, stage)
        if stage.status != "passed" or stage.name == last_stage:
            break
    reserve.unlink(missing_ok=True)
    if stage.status == "passed" and last_stage != record.until:
        record.status = "queued"
    else:
        record.status, record.finished, record.waiting_for = stage.status, time.time(), ""
        with suppress(OSError):
            session.console.say(f"\x1b[1mRun {record.id} {record.status} after {duration(record.elapsed())}.\x1b[0m")
    # Whoever sees the run end may start the next at once.
    session.release()
    session.save()


def _run_stage(session: Session, stage: Stage) -> None:
    stage.status, stage.started, stage.log_offset = "running", time.time(), session.console.written
    failure: WorkbenchError | None = None
    try:
        session.save()
        session.console.say(f"\x1b[1;36m── {stage.name} ──\x1b[0m")
        session.console.check_cancelled()
        STAGE_WORK[stage.name](session)
    except Exception as error:
        if not isinstance(error, WorkbenchError | OSError):
            traceback.print_exc()
        failure = explained(error, session.folder.path / detached.OUTPUT)
    if failure and session.job:
        failure = _as_slurm_ended_it(session.job) or failure
    stage.seconds = round(stage.elapsed(), 3)
    stage.status = "passed" if failure is None else {Cancelled: "cancelled", _Lost: "lost"}.get(type(failure), "failed")
    session.record.progress = None
    if failure and stage.status != "cancelled":
        _explain(session, stage, failure)


def _as_slurm_ended_it(job: Job) -> WorkbenchError | None:
    """Slurm signals all of a job's processes, so its time limit would look like a cancel or like a crash."""
    state = state_of(job, fresh=True)
    if state.ran_out_of_time:
        return WorkbenchError(*time_limit_words(job), kind=FailureKind.TIME_LIMIT)
    if state.state in ("NODE_FAIL", "PREEMPTED") or state.reason == "NodeDown":
        return _Lost(f"Slurm job {job.id} lost its node.", "Repeat the run with: workbench rerun")
    return Cancelled() if state.state in ("CANCELLED", "COMPLETING") else None


def _explain(session: Session, stage: Stage, failure: WorkbenchError) -> None:
    record = session.record
    record.error = Failure(failure.message, failure.fix, failure.exit_code, failure.kind, failure.step)
    with suppress(OSError):
        findings = diagnose(session.folder.log, stage.log_offset)
        if not record.executed:
            # The plugin always finds no GPU offline, so that explains nothing.
            findings = [finding for finding in findings if finding.id != "plugin-sees-no-gpu"]
        record.error.kind = kind_given_log(failure.kind, findings, record)
        with session.folder.log.open("rb") as log:
            own_line = sum(chunk.count(b"\n") for chunk in iter(lambda: log.read(1 << 20), b"")) + 1
        if not findings and all(found.cause != failure.message for found in record.findings):
            findings = [Finding(f"{stage.name}-failed", own_line, failure.message, failure.fix)]
        record.findings[:0] = findings
        session.console.say(f"\x1b[31mERROR:\x1b[0m {failure}")


def main() -> None:
    number, feed = detached.take_over()
    home, plan = Home(), msgspec.json.decode(feed, type=Plan)
    note_secrets(plan.recipe.words())
    carry_out(Session(home, RunFolder(home, number), plan), plan.until)


if __name__ == "__main__":
    main()
