"""The native stacks of a live run. Its worker takes them, since only it is sure to be on the right host."""

import os
import threading
import time
from contextlib import suppress

from workbench.adapters.host.containers import container_pids
from workbench.adapters.host.debugger import find_debugger, native_stacks, no_debugger, process_trees, wait_for_quiet
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.redaction import without_secrets
from workbench.base.storage import write_atomically
from workbench.base.vocabulary import StageName, Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.runs.context import RunContext


def ask_for_stacks(folder: RunFolder) -> str:
    """Ask the run's worker for the stacks of its processes, and wait for them."""
    if folder.record().status != Status.RUNNING:
        raise BadInput(f"Run {folder.id} is not running.", "For the stack of a crash, run it with --backtrace.")
    folder.stack_request.touch()
    while folder.stack_request.exists():
        if not folder.record().is_live:
            raise WorkbenchError(f"Run {folder.id} ended before its stacks were taken.")
        time.sleep(0.1)
    return folder.stacks.read_text()


def answer_stack_requests(context: RunContext) -> None:
    """From now on, answer `ask_for_stacks` on a thread."""

    def listen() -> None:
        while True:
            time.sleep(0.3)
            with suppress(OSError):
                if context.folder.stack_request.exists():
                    write_atomically(context.folder.stacks, without_secrets(_stacks(context)).encode(errors="replace"))
                    context.folder.stack_request.unlink()

    threading.Thread(target=listen, daemon=True).start()


def _stacks(context: RunContext) -> str:
    if take_stacks := context.take_stacks:
        return take_stacks()
    plan = context.plan
    if (debugger := find_debugger(plan.rocm)) is None:
        return str(no_debugger())
    container = next((step.container for step in plan.steps if step.stage == StageName.SMOKE), None)
    inside = container_pids(container) if container else []
    processes = [process for process in process_trees([os.getpid(), *inside]) if process.pid != os.getpid()]
    start = context.console.written
    text = "\n\n".join(native_stacks(debugger, process) for process in processes) or "The run has no process just now."
    if plan.recipe.backtrace and context.record.command and processes:
        # The command is under gdb already, which prints the stacks into the log.
        wait_for_quiet(lambda: context.console.written)
        with context.folder.log.open("rb") as log:
            log.seek(start)
            return f"{text}\n{log.read(4_000_000).decode(errors='replace')}"
    context.console.say(text)
    return text
