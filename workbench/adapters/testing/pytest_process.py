"""One pytest process, and the conversation with it. Its other end is workbench_pytest.py."""

import json
import os
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec
import psutil

from workbench.adapters.host.containers import mounted, remove_containers
from workbench.adapters.host.debugger import wait_for_quiet
from workbench.base.process import Container, Step, signal_group
from workbench.base.storage import remove_tree

_OUTPUT_LIMIT = 200_000
_POLL_SECONDS = 0.1


class Ended(Exception):
    """The process is gone. `code` is None when we ended it for taking too long."""

    def __init__(self, code: int | None) -> None:
        self.code = code


class Stopped(Exception):
    """The run was cancelled, or can't go on."""


class PytestProcess:
    def __init__(self, step: Step, should_stop: Callable[[], bool], memory_alarm: int) -> None:
        self._should_stop = should_stop
        self._memory_alarm = memory_alarm
        self._received = b""
        # Before its first word and after its last, its handler for our signal may not be in place.
        self._is_testing = False
        self._step = step
        self._folder: Path | None = None
        # Native code writes to `_output` directly, so what it says just before a crash is kept.
        if step.container:
            self._start_in(step.container)
            return
        self._output: IO[bytes] = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._start(step, str(theirs.fileno()), [theirs.fileno()])

    def _start(self, step: Step, channel: str, descriptors: list[int]) -> None:
        step = msgspec.structs.replace(step, env=step.env | {"WORKBENCH_CHANNEL": channel, "PYTHONUNBUFFERED": "1"})
        self._process = subprocess.Popen(
            step.command(),
            cwd=step.cwd,
            env=step.environment(),
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            pass_fds=descriptors,
            process_group=0,
        )

    def _start_in(self, container: Container) -> None:
        # A socket's path must be short, whatever TMPDIR is.
        self._folder = folder = Path(tempfile.mkdtemp(prefix="workbench-", dir="/tmp"))
        self._output = (folder / "output").open("a+b")
        container = mounted(container, folder).with_options(f"--name={folder.name}")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(folder / "socket"))
            listener.listen()
            self._start(msgspec.structs.replace(self._step, container=container), str(folder), [])
            while self._process.poll() is None and not self._should_stop():
                if select.select([listener], [], [], _POLL_SECONDS)[0]:
                    self._channel = listener.accept()[0]
                    return
        # It never connected, which reads as a channel that has closed.
        self._channel = socket.socketpair()[0]

    def _signal(self, number: signal.Signals) -> None:
        """To pytest, and not to a debugger around it. A container's engine passes a signal on."""
        with suppress(psutil.Error, IndexError):
            process = psutil.Process(self._process.pid)
            if self._step.under_debugger:
                process = process.children()[0]
            process.send_signal(number)

    def close(self) -> None:
        if self._folder and self._step.container:
            if self._process.poll() is None:
                remove_containers(self._step.container, [self._folder.name])
            remove_tree(self._folder)
        signal_group(self._process.pid, signal.SIGKILL)
        # A process that is stuck inside the GPU driver can't be killed, and must not hold up the rest.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        self._channel.close()
        self._output.close()

    def send(self, wanted: list[str] | str | None) -> None:
        """Send first the arguments that collect a file, then each test to run, and None when there is no more."""
        with suppress(OSError):
            self._channel.sendall(json.dumps(wanted).encode() + b"\n")

    def receive(self, timeout: float) -> dict[str, Any]:
        deadline = time.monotonic() + timeout
        alarm_is_armed = self._is_testing
        is_open = True
        while b"\n" not in self._received:
            if self._should_stop():
                raise Stopped
            if is_open and select.select([self._channel], [], [], _POLL_SECONDS)[0]:
                chunk = b""
                with suppress(ConnectionError):
                    chunk = self._channel.recv(1 << 20)
                self._received += chunk
                is_open = bool(chunk)
            elif (code := self._process.poll()) is not None:
                # Its last words may have come between the two checks.
                if not is_open or not select.select([self._channel], [], [], 0)[0]:
                    raise Ended(self._step.exit_code(code))
            elif time.monotonic() > deadline:
                self._ask_for_stacks()
                raise Ended(None)
            elif not is_open:
                time.sleep(0.005)
            elif alarm_is_armed and self._memory() > self._memory_alarm:
                # The out-of-memory killer leaves no stack, so one is taken while there is still time.
                alarm_is_armed = False
                self._signal(signal.SIGUSR1)
        line, _, self._received = self._received.partition(b"\n")
        event: dict[str, Any] = json.loads(line)
        self._is_testing = event["event"] != "finished"
        return event

    def _ask_for_stacks(self) -> None:
        self._signal(signal.SIGUSR1)
        time.sleep(0.3)
        if self._step.under_debugger and not self._step.container:
            self._signal(signal.SIGPWR)
            wait_for_quiet(lambda: os.fstat(self._output.fileno()).st_size)

    def _memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).memory_info().rss
        return 0

    def output(self, start: int = 0, end: int | None = None) -> str:
        descriptor = self._output.fileno()
        end = os.fstat(descriptor).st_size if end is None else end
        half = _OUTPUT_LIMIT // 2
        if end - start <= _OUTPUT_LIMIT:
            data = os.pread(descriptor, max(0, end - start), start)
        else:
            cut = f"\n… {end - start - _OUTPUT_LIMIT:,} bytes left out …\n".encode()
            data = os.pread(descriptor, half, start) + cut + os.pread(descriptor, half, end - half)
        return data.decode(errors="replace")
