"""The native stacks of a live run. Its worker takes them, since only it is sure to be on the right host."""

import os
import threading
import time
from contextlib import suppress

from workbench.adapters.host.containers import first_processes
from workbench.adapters.host.debugger import family_of, find_debugger, native_stacks, no_debugger, wait_for_quiet
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.redaction import without_secrets
from workbench.base.storage import write_atomically
from workbench.engine.records.folder import RunFolder
from workbench.engine.runs.context import Session


def ask_for_stacks(folder: RunFolder) -> str:
    if folder.record().status != "running":
        raise BadInput(f"Run {folder.id} is not running.", "For the stack of a crash, run it with --backtrace.")
    folder.stack_request.touch()
    while folder.stack_request.exists():
        if not folder.record().is_live:
            raise WorkbenchError(f"Run {folder.id} ended before its stacks were taken.")
        time.sleep(0.1)
    return folder.stacks.read_text()


def answer_stack_requests(session: Session) -> None:
    def listen() -> None:
        while True:
            time.sleep(0.3)
            with suppress(OSError):
                if session.folder.stack_request.exists():
                    write_atomically(session.folder.stacks, without_secrets(_stacks(session)).encode(errors="replace"))
                    session.folder.stack_request.unlink()

    threading.Thread(target=listen, daemon=True).start()


def _stacks(session: Session) -> str:
    plan = session.plan
    if (debugger := find_debugger(plan.rocm)) is None:
        return str(no_debugger())
    inside = first_processes(plan.smoke.container) if plan.smoke and plan.smoke.container else []
    processes = [process for process in family_of([os.getpid(), *inside]) if process.pid != os.getpid()]
    start = session.console.written
    text = "\n\n".join(native_stacks(debugger, process) for process in processes) or "The run has no process just now."
    if plan.recipe.backtrace and plan.command and processes:
        wait_for_quiet(lambda: session.console.written)
        with session.folder.log.open("rb") as log:
            log.seek(start)
            return f"{text}\n{log.read(4_000_000).decode(errors='replace')}"
    session.console.say(text)
    return text
