"""The detached process that carries out one run. It reads its plan from standard input."""

import os
import signal
import sys
import time
import traceback
from contextlib import suppress

import msgspec

from workbench.errors import Cancelled, WorkbenchError, from_os_error
from workbench.logs.diagnosis import Finding, diagnose
from workbench.runs.folder import RunFolder
from workbench.runs.plan import Plan
from workbench.runs.record import Failure, Stage
from workbench.runs.session import Session
from workbench.runs.stages import STAGE_WORK
from workbench.settings import Home
from workbench.text import duration


def carry_out(session: Session) -> None:
    record = session.record
    record.status, record.pid = "running", os.getpid()
    for stage in record.stages:
        _run_stage(session, stage)
        if stage.status != "passed":
            break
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
    except WorkbenchError as error:
        failure = error
    except OSError as error:
        failure = from_os_error(error)
    except Exception as error:
        traceback.print_exc()
        details = session.folder.path / "worker.log"
        failure = WorkbenchError(f"The workbench itself failed: {error!r}", f"Please report this, with {details}.")
    stage.seconds = round(stage.elapsed(), 3)
    stage.status = "passed" if failure is None else "cancelled" if isinstance(failure, Cancelled) else "failed"
    session.record.progress = None
    if failure and stage.status == "failed":
        _explain(session, stage, failure)


def _explain(session: Session, stage: Stage, failure: WorkbenchError) -> None:
    record = session.record
    record.error = Failure(failure.message, failure.fix, failure.exit_code)
    with suppress(OSError):
        findings = diagnose(session.folder.log, stage.log_offset)
        with session.folder.log.open("rb") as log:
            own_line = sum(chunk.count(b"\n") for chunk in iter(lambda: log.read(1 << 20), b"")) + 1
        record.findings[:0] = findings or [Finding(f"{stage.name}-failed", own_line, failure.message, failure.fix)]
        session.console.say(f"\x1b[31mERROR:\x1b[0m {failure}")


def main() -> None:
    number, lock = map(int, sys.argv[1:])
    # A Bazel server that inherited the lock would keep a lost run looking alive.
    os.set_inheritable(lock, False)
    home = Home()
    session = Session(home, RunFolder(home, number), msgspec.json.decode(sys.stdin.buffer.read(), type=Plan))
    for name in (signal.SIGTERM, signal.SIGINT):
        signal.signal(name, lambda *_: setattr(session, "was_signalled", True))
    carry_out(session)


if __name__ == "__main__":
    main()
