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
_ALL_STACKS = "thread apply all -ascending -c backtrace 40"
_WRAPPERS = ("gdb", "rocgdb", "podman", "docker", "conmon", "catatonit", "docker-init", "podman-init", "env")


def find_debugger(rocm: Rocm | None) -> str | None:
    """Return the path of rocgdb, which also sees the GPU's own threads, or else of gdb."""
    if rocm and (rocgdb := shutil.which("rocgdb", path=f"{rocm.path}/bin")):
        return rocgdb
    return shutil.which("rocgdb") or shutil.which("gdb")


def no_debugger() -> NotReady:
    return NotReady("Neither rocgdb nor gdb is installed.", "sudo apt install gdb")


def process_trees(pids: Iterable[int]) -> list[psutil.Process]:
    """Return these processes and their descendants, without the debuggers and container engines among them."""
    processes = []
    for pid in pids:
        with suppress(psutil.Error):
            root = psutil.Process(pid)
            tree = [root, *root.children(recursive=True)]
            processes += [process for process in tree if process.name() not in _WRAPPERS]
    return processes


def native_stacks(debugger: str, process: psutil.Process) -> str:
    """Return the native stack of every thread of a process, which is stopped only while they are read."""
    try:
        heading = f"--- native stacks of {process.pid}: {' '.join(process.cmdline())[:200]} ---"
        if _is_traced(process):
            return f"{heading}\n{_ask_attached_debugger(process)}"
    except (psutil.Error, OSError):
        return f"--- process {process.pid} has ended ---"
    commands = ["-ex", "set width 0"]
    if shutil.which("c++filt"):
        # gdb would keep the process stopped for five seconds, to demangle all of jaxlib's names.
        commands += ["-iex", "set demangle-style none", "-ex", f"pipe {_ALL_STACKS} | c++filt --no-params"]
    else:
        commands += ["-ex", _ALL_STACKS]
    done = capture([debugger, *QUIET, "-nx", "-batch", "-p", str(process.pid), *commands], timeout=600)
    output = done.stdout.decode(errors="replace")
    if "\n#0 " in output:
        first_thread = output.find("\nThread ")
        return heading + output[first_thread:].rstrip()
    reason = done.stderr.decode(errors="replace").strip()[-400:]
    return f"{heading}\ngdb could not attach: {reason}\nA container needs --cap-add=SYS_PTRACE for that."


def _is_traced(process: psutil.Process) -> bool:
    return "TracerPid:\t0" not in Path(f"/proc/{process.pid}/status").read_text()


def _ask_attached_debugger(process: psutil.Process) -> str:
    """Have a gdb of ours that runs the process print its stacks. Return a sentence on where they are."""
    runs_under_our_gdb = any("backtrace.gdb" in " ".join(parent.cmdline()) for parent in process.parents())
    if not runs_under_our_gdb:
        return "A debugger is already attached to it."
    # backtrace.gdb answers this signal with the stacks, and lets the process go on.
    process.send_signal(signal.SIGPWR)
    return "It runs under gdb, which prints them among its output."


def wait_for_quiet(output_size: Callable[[], int], patience: float = 30) -> None:
    """Wait until the output has grown and then paused for a second, since gdb gives no sign that it is done."""
    initial_size = output_size()
    previous_size = initial_size
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        time.sleep(1)
        size = output_size()
        if size != initial_size and size == previous_size:
            return
        previous_size = size
