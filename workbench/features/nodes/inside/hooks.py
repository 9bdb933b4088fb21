"""Runs first in each Python of a rank, without the workbench, and tells its keeper what can't be seen from outside.

WORKBENCH_RANK_FILES is the start of the paths through which it does so.
"""

from __future__ import annotations

import faulthandler
import json
import os
import signal
import sys
import threading
from typing import Any, NoReturn

FILES = os.environ["WORKBENCH_RANK_FILES"]
last_exit = SystemExit()


def exit_and_remember(status: object = None, /) -> NoReturn:
    """Take the place of sys.exit, since Python tells no exit handler the exit code."""
    global last_exit
    last_exit = SystemExit(status)
    raise last_exit


def has_ended_the_program(error: BaseException) -> bool:
    """Return whether nothing caught the exception: it reached the outermost frame, which then went no further."""
    trace = error.__traceback__
    return trace is not None and trace.tb_frame.f_back is None and trace.tb_lasti == trace.tb_frame.f_lasti


def failure() -> dict[str, Any] | None:
    """Return how the program has failed, now that its main thread is done, or None if it has not."""
    error = getattr(sys, "last_value", None)
    if error is not None and has_ended_the_program(error):
        return {"exit_code": 1, "exception": f"{type(error).__name__}: {error}"}
    if last_exit.code and has_ended_the_program(last_exit):
        return {"exit_code": last_exit.code % 256 if isinstance(last_exit.code, int) else 1}
    return None


def note_failure() -> None:
    """Say at once that this rank has failed.

    As it exits, JAX waits five minutes for the other ranks, while those wait for this one in a collective.
    """
    distributed = sys.modules.get("jax._src.distributed")
    # A helper that is no rank of JAX's may fail without harm.
    if distributed and distributed.global_state.client and (found := failure()):
        sys.stdout.flush()
        with open(f"{FILES}.failing-soon", "w") as note:
            json.dump(found, note)
        os.replace(note.name, f"{FILES}.failing")


sys.exit = exit_and_remember
# Unlike atexit's handlers, this runs before JAX's, and before Python waits for other threads.
threading._register_atexit(note_failure)  # type: ignore[attr-defined]
# A process without this handler ignores the signal.
faulthandler.register(signal.SIGURG, os.open(f"{FILES}.stacks", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600))
