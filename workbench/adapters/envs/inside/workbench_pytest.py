"""pytest, with proof of the backend: workbench_pytest.py BACKEND [PYTEST ARGUMENTS]

Started as a script, so the checkout is not on the import path. When WORKBENCH_CHANNEL names a socket, the runner at
its other end chooses the file and each test, and hears of each result, one JSON line at a time.
adapters/testing/messages.py has the fields of each message.
"""

from __future__ import annotations

import ctypes
import faulthandler
import gc
import importlib
import json
import os
import signal
import socket
import sys
import time
import traceback
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest
import workbench_evidence

PR_SET_PDEATHSIG = 1


def gather_evidence(backend: str) -> dict[str, Any]:
    """Start the backend, and return the proof of it. Before collection, this would fix the number of CPU devices."""
    evidence: dict[str, Any] = workbench_evidence.gather(backend)
    # What was imported so far lives to the end, so the collector need not walk it again and again.
    gc.freeze()
    gc.enable()
    return evidence


class BackendCheck:
    """The plugin for a pytest that runs by itself, as in a script or under gdb. It stops on the wrong backend."""

    def __init__(self, backend: str) -> None:
        self.backend = backend

    def pytest_collection_finish(self) -> None:
        if problem := gather_evidence(self.backend)["problem"]:
            pytest.exit(problem, returncode=1)


class RunnerPlugin:
    """The plugin for a pytest that the runner drives. It runs the tests that it is sent, and reports on each."""

    def __init__(self, backend: str, connection: socket.socket) -> None:
        self.backend = backend
        self.pid = os.getpid()
        self.checkout = os.getcwd()
        connection.set_inheritable(False)
        self.channel = connection.makefile("rw", encoding="utf-8", errors="replace")
        self.items: dict[str, pytest.Item] = {}
        self.deselected: list[pytest.Item] = []
        self.collection_problems: list[dict[str, Any]] = []
        self.reports: list[pytest.TestReport] = []

    def end_if_forked(self, error: BaseException | None = None) -> None:
        """End a forked child that has come back into pytest, with the exit code that Python would give it."""
        if os.getpid() == self.pid:
            return
        if isinstance(error, SystemExit) and (error.code is None or isinstance(error.code, int)):
            os._exit(error.code or 0)
        if error:
            traceback.print_exception(type(error), error, error.__traceback__)
            os._exit(1)
        os._exit(0)

    def send(self, event: str, **fields: Any) -> None:
        self.end_if_forked()
        sys.stdout.flush()
        self.channel.write(json.dumps({"event": event, **fields}, ensure_ascii=False) + "\n")
        self.channel.flush()

    def receive(self) -> Any:
        return json.loads(self.channel.readline() or "null")

    def next_item(self) -> pytest.Item | None:
        self.send("next")
        return self.items.get(self.receive())

    def id_of(self, item: pytest.Item) -> str:
        """Return a test's id from the checkout's root. pytest's own starts at whichever folder has its settings."""
        file = next((node for node in item.listchain() if isinstance(node, pytest.File)), None)
        if file is None:
            return item.nodeid
        return os.path.relpath(file.path, self.checkout) + item.nodeid.removeprefix(file.nodeid)

    def index_items(self, items: list[pytest.Item]) -> None:
        for item in items:
            name = self.id_of(item)
            # Two tests can have one id, and each must get a result of its own.
            while name in self.items:
                name += "'"
            self.items[name] = item

    def note_collection_error(self, error: BaseException) -> None:
        """Note an error that pytest makes no report of: sys.exit, pytest.exit, or an argument that it refuses."""
        if any(problem["outcome"] == "error" for problem in self.collection_problems):
            return
        message = f"Collecting it ended with {type(error).__name__}: {error}"
        details = "".join(traceback.format_exception(type(error), error, error.__traceback__, limit=-5))
        self.collection_problems.append({"id": "", "outcome": "error", "message": message, "details": details})

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.collection_problems.append({"id": report.nodeid, **summarise([report])})

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected += items

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, None]:
        outcome = yield
        error = outcome.excinfo[1] if outcome.excinfo else None
        self.end_if_forked(error)
        if error is None:
            self.index_items(session.items)
        else:
            self.note_collection_error(error)
        self.send(
            "collected",
            tests=list(self.items),
            deselected=[self.id_of(item) for item in self.deselected],
            multi_gpu=[name for name, item in self.items.items() if item.get_closest_marker("multiaccelerator")],
            problems=self.collection_problems,
            evidence=gather_evidence(self.backend),
            startup_seconds=time.process_time(),
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        item = None if session.config.option.collectonly else self.next_item()
        while item is not None:
            # pytest must know the following test to know which fixtures to keep.
            following = self.next_item()
            self.reports = []
            self.send("start", output_offset=output_size())
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            self.send("result", output_offset=output_size(), attempt=summarise(self.reports))
            if session.shouldstop or session.shouldfail:
                break
            item = following
        stopped_early = bool(session.shouldstop or session.shouldfail or session.config.option.collectonly)
        self.send("finished", stopped_early=stopped_early)
        return True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        # A unittest case's exception is in `call` only once pytest's own hooks have run.
        yield
        self.end_if_forked(call.excinfo.value if call.excinfo else None)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str]:
        """Return a report's category with no letter and no word, to keep pytest's dots out of each test's output."""
        is_counted = report.when == "call" or not report.passed
        category = report.outcome if is_counted else ""
        return category, "", ""


def output_size() -> int:
    """Return how many bytes this process has printed. Its output is a file."""
    return os.fstat(1).st_size


def summarise(reports: list[Any]) -> dict[str, Any]:
    """Return one outcome for a test's setup, call, subtests and teardown."""
    seconds = sum(getattr(report, "duration", 0.0) for report in reports)
    if failed := [report for report in reports if report.failed]:
        return {"seconds": seconds, **describe_failure(failed)}
    # Only a subtest's report has a context, and a skipped subtest does not skip its test.
    if skipped := [report for report in reports if report.skipped and not hasattr(report, "context")]:
        return {"outcome": "skipped", "seconds": seconds, "message": skip_reason(skipped[0])}
    if any(report.when == "call" for report in reports):
        return {"outcome": "passed", "seconds": seconds}
    return {"outcome": "not_run", "seconds": seconds, "message": "pytest did not call it"}


def describe_failure(failed: list[Any]) -> dict[str, str]:
    """Return the outcome and the message of a test's first failed report, and the tracebacks of all of them."""
    tracebacks = "\n".join(report.longreprtext for report in failed)
    sections = "".join(f"\n--- {title} ---\n{content}" for title, content in failed[-1].sections)
    if crash := getattr(failed[0].longrepr, "reprcrash", None):
        message = crash.message
    else:
        last_line = tracebacks.strip().rpartition("\n")[2]
        message = last_line.removeprefix("E").strip()
    outcome = "failed" if failed[0].when == "call" else "error"
    return {"outcome": outcome, "message": message, "details": tracebacks + sections}


def skip_reason(report: Any) -> str:
    if not isinstance(report.longrepr, tuple):
        return "expected to fail"
    _file, _line, reason = report.longrepr
    return str(reason).removeprefix("Skipped: ")


def connect(channel: str) -> socket.socket:
    """Return the socket to the runner. `channel` is an inherited descriptor, or in a container a shared folder."""
    if channel.isdecimal():
        return socket.socket(fileno=int(channel))
    output = os.open(os.path.join(channel, "output"), os.O_WRONLY | os.O_APPEND)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(os.path.join(channel, "socket"))
    return connection


def set_up_signals() -> None:
    """Die with the runner, and print every thread's stack on a crash or on SIGUSR1."""
    # A test that hangs must not outlive its runner and keep the GPU.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
    faulthandler.enable()
    # As Python exits, it puts back the handler from before faulthandler's. The default would kill the process.
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    faulthandler.register(signal.SIGUSR1, file=os.dup(2), all_threads=True)


def run_for_runner(backend: str, channel: str) -> int:
    plugin = RunnerPlugin(backend, connect(channel))
    set_up_signals()
    # ml_dtypes is half of jax's import time. It can load while the runner is still waiting for the smoke test.
    with suppress(ImportError):
        importlib.import_module("ml_dtypes")
    file_arguments = plugin.receive()
    if file_arguments is None:
        return 1
    sys.argv += file_arguments
    return int(pytest.main(sys.argv[1:], plugins=[plugin]))


def main() -> int:
    backend = sys.argv.pop(1)
    # Imports and collection are quicker without the garbage collector. gather_evidence turns it on again.
    gc.disable()
    workbench_evidence.listen()
    if "XLA_FLAGS" in os.environ:
        # Every process numbers its HLO modules from 0, so each dumps into a folder of its own.
        os.environ["XLA_FLAGS"] = os.environ["XLA_FLAGS"].replace("{process}", f"{time.time_ns():x}")
    if channel := os.environ.pop("WORKBENCH_CHANNEL", None):
        return run_for_runner(backend, channel)
    return int(pytest.main(sys.argv[1:], plugins=[BackendCheck(backend)]))


if __name__ == "__main__":
    sys.exit(main())
