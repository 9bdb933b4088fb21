"""Runs a command in a process of its own, without the half second that Python takes to import the workbench.

Each process is forked from a server that has only imported the commands. It shares no state with the tests or with
earlier commands. The worker of its run is forked likewise. The tests of the manual, the package and the app in a real
terminal start new Pythons for both, as users do.
"""

import contextlib
import multiprocessing.forkserver
import subprocess
import tempfile
from pathlib import Path

from tests.support import fork_server

_PROCESSES = multiprocessing.get_context("forkserver")


def start_fork_server():
    # multiprocessing has each process import the main script again, and that imports pytest.
    _PROCESSES.set_forkserver_preload(["pytest", fork_server.__name__])
    # The server finds the package `tests` only in its working directory.
    with contextlib.chdir(Path(__file__).parents[2]):
        multiprocessing.forkserver.ensure_running()


def run_forked(arguments, cwd, variables, timeout):
    """Return what `subprocess.run` would for `workbench ARGUMENTS`, with the output as text."""
    with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
        command = (arguments, cwd, variables, stdout.name, stderr.name)
        process = _PROCESSES.Process(target=fork_server.be_command, args=command)
        process.start()
        try:
            process.join(timeout)
            if process.is_alive():
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, stdout.read(), stderr.read())
