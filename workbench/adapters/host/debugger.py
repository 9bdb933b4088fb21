"""gdb, or ROCm's own build of it: finding one, and taking the native stacks of processes that are running."""

import shutil
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from workbench.adapters.host.rocm import Rocm
from workbench.base.errors import NotReady
from workbench.base.process import capture

# Debuginfod would stall every start on a machine without a network, and ask a question on one with.
QUIET = ["-q", "-iex", "set debuginfod enabled off"]
_NOT_WORTH_A_STACK = ("gdb", "rocgdb", "podman", "docker", "conmon", "catatonit", "docker-init", "podman-init", "env")


def find_debugger(rocm: Rocm | None) -> str | None:
    """rocgdb also sees the GPU's own threads."""
    own = shutil.which("rocgdb", path=f"{rocm.path}/bin") if rocm else None
    return own or shutil.which("rocgdb") or shutil.which("gdb")


def no_debugger() -> NotReady:
    return NotReady("Neither rocgdb nor gdb is installed.", "sudo apt install gdb")


def process_trees(pids: Iterable[int]) -> list[psutil.Process]:
    """These processes and all below them, without the wrappers."""
    found = []
    for pid in pids:
        with suppress(psutil.Error):
            family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
            found += [process for process in family if process.name() not in _NOT_WORTH_A_STACK]
    return found


def native_stacks(debugger: str, process: psutil.Process) -> str:
    """Of every thread. The process is held only while they are read."""
    try:
        heading = f"--- native stacks of {process.pid}: {' '.join(process.cmdline())[:200]} ---"
        if "TracerPid:\t0" not in Path(f"/proc/{process.pid}/status").read_text():
            if not any("backtrace.gdb" in " ".join(parent.cmdline()) for parent in process.parents()):
                return f"{heading}\nA debugger is already attached to it."
            process.send_signal(signal.SIGPWR)
            return f"{heading}\nIt runs under gdb, which prints them among its output."
    except (psutil.Error, OSError):
        return f"--- process {process.pid} has ended ---"
    commands = ["-ex", "set width 0", "-ex", "thread apply all -ascending -c backtrace 40"]
    done = capture([debugger, *QUIET, "-nx", "-batch", "-p", str(process.pid), *commands], timeout=600)
    stacks = done.stdout.decode(errors="replace")
    if "\n#0 " in stacks:
        return f"{heading}{stacks[stacks.find(chr(10) + 'Thread ') :].rstrip()}"
    said = done.stderr.decode(errors="replace").strip()[-400:]
    return f"{heading}\ngdb could not attach: {said}\nA container needs --cap-add=SYS_PTRACE for that."


def wait_for_quiet(written: Callable[[], int], patience: float = 30) -> None:
    """Until something has been written and then nothing more, as gdb gives no sign that it is done."""
    first = last = written()
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        time.sleep(1)
        if first != last == (last := written()):
            return
