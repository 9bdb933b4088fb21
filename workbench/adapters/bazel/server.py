"""Finding, interrupting and stopping Bazel's server, which outlives the command that started it."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil

# How long a server gets to stop by itself before it is killed.
_STOP_SECONDS = 15


def bazel_server(output_base: Path) -> psutil.Process | None:
    """Return the server of this output base, if it is running."""
    try:
        pid = int((output_base / "server/server.pid.txt").read_text())
        process = psutil.Process(pid)
        arguments = process.cmdline()
    except (OSError, ValueError, psutil.Error):
        return None
    # The pid may have been given to another process since it was written down.
    for spelling in (output_base, os.path.realpath(output_base)):
        if f"--output_base={spelling}" in arguments:
            return process
    return None


def interrupt_server(output_base: Path) -> bool:
    """Stop the command that the server is running, and leave the server warm. Return whether there is a server."""
    server = bazel_server(output_base)
    if server is None:
        return False
    with suppress(psutil.Error):
        server.send_signal(signal.SIGINT)
    return True


def stop_server(output_base: Path) -> None:
    """Stop the server, and the actions that it is running."""
    server = bazel_server(output_base)
    if server is None:
        return
    actions = []
    with suppress(psutil.Error):
        actions = server.children(recursive=True)
        server.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        while server.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.02)
    for process in (server, *actions):
        with suppress(psutil.Error):
            process.kill()


def stop_servers_under(build_folder: Path) -> None:
    """Stop the servers of every slot in a build folder."""
    for output_base in build_folder.glob("slots/*/bazel-*"):
        stop_server(output_base)
