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
from typing import IO

import msgspec
import psutil

from workbench.adapters.host.containers import mounted, remove_containers
from workbench.adapters.host.debugger import wait_for_quiet
from workbench.adapters.testing.messages import Message, SessionFinished, decode_message
from workbench.base.process import Container, Step, describe_exit, signal_group
from workbench.base.storage import remove_tree

_OUTPUT_LIMIT = 200_000
_POLL_SECONDS = 0.1


class ProcessEnded(Exception):
    """The pytest process is gone. `code` is its exit code, or None when it took too long and was given up."""

    def __init__(self, code: int | None) -> None:
        self.code = code

    @property
    def signal_name(self) -> str:
        """The signal that it died of, such as SIGSEGV, or an empty string."""
        if self.code is None or self.code >= 0:
            return ""
        return describe_exit(self.code).removeprefix("signal ")

    def describe(self) -> str:
        """Return the rest of a sentence that begins with "The process"."""
        if self.code is None:
            return "gave no answer within its time limit"
        if self.code == -signal.SIGKILL:
            return "was killed by SIGKILL, most likely for lack of memory"
        return f"ended with {describe_exit(self.code)}"


class RunStopped(Exception):
    """The run was cancelled, or can't go on."""


class PytestProcess:
    """A running pytest. Its output goes straight to a file, so that native code's last words survive a crash."""

    def __init__(self, step: Step, should_stop: Callable[[], bool], memory_alarm: int) -> None:
        self._step = step
        self._should_stop = should_stop
        self._memory_alarm = memory_alarm
        self._received = b""
        self._is_channel_open = True
        # Before its first message and after its last, the process may have no handler for SIGUSR1, and die of it.
        self._handles_stack_signal = False
        # A container inherits no descriptor, so it finds its socket and its output file in this folder.
        self._shared_folder: Path | None = None
        if step.container:
            self._start_in_container(step.container)
        else:
            self._start_on_host()

    def _start_on_host(self) -> None:
        self._output: IO[bytes] = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._channel, child_end = socket.socketpair()
        with child_end:
            self._spawn(self._step, str(child_end.fileno()), [child_end.fileno()])

    def _start_in_container(self, container: Container) -> None:
        # A socket's path must be short, whatever TMPDIR is.
        folder = Path(tempfile.mkdtemp(prefix="workbench-", dir="/tmp"))
        self._shared_folder = folder
        self._output = (folder / "output").open("a+b")
        container = mounted(container, folder).with_options(f"--name={folder.name}")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(folder / "socket"))
            listener.listen()
            self._spawn(msgspec.structs.replace(self._step, container=container), str(folder), [])
            while self._process.poll() is None and not self._should_stop():
                if _is_readable(listener, _POLL_SECONDS):
                    self._channel, _ = listener.accept()
                    return
        # The process never connected. A closed channel makes `receive` report how it ended.
        self._channel, child_end = socket.socketpair()
        child_end.close()

    def _spawn(self, step: Step, channel: str, descriptors: list[int]) -> None:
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

    def _signal(self, number: signal.Signals) -> None:
        """Send a signal to pytest, and not to a debugger around it. A container's engine passes it on."""
        with suppress(psutil.Error, IndexError):
            process = psutil.Process(self._process.pid)
            if self._step.under_debugger:
                process = process.children()[0]
            process.send_signal(number)

    def close(self) -> None:
        """Kill the process and all that it started, and remove its files."""
        if self._shared_folder and self._step.container:
            if self._process.poll() is None:
                remove_containers(self._step.container, [self._shared_folder.name])
            remove_tree(self._shared_folder)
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

    def receive(self, timeout: float) -> Message:
        """Return the next message. Raise ProcessEnded if the process dies or stays silent for `timeout` seconds."""
        self._wait_for_line(time.monotonic() + timeout)
        line, _, self._received = self._received.partition(b"\n")
        message = decode_message(line)
        self._handles_stack_signal = not isinstance(message, SessionFinished)
        return message

    def _wait_for_line(self, deadline: float) -> None:
        watches_memory = self._handles_stack_signal
        while b"\n" not in self._received:
            if self._should_stop():
                raise RunStopped
            if self._read_channel(_POLL_SECONDS):
                continue
            if (code := self._process.poll()) is not None:
                # Its last message may have come just before it exited.
                if self._read_channel(0):
                    continue
                raise ProcessEnded(self._step.exit_code(code))
            if time.monotonic() > deadline:
                self._ask_for_stacks()
                raise ProcessEnded(None)
            if not self._is_channel_open:
                # The process is on its way out.
                time.sleep(0.005)
            elif watches_memory and self._resident_memory() > self._memory_alarm:
                # The out-of-memory killer leaves no stack, so one is taken while there is still time.
                watches_memory = False
                self._signal(signal.SIGUSR1)

    def _read_channel(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds for bytes from the process, and return whether any came."""
        if not self._is_channel_open or not _is_readable(self._channel, timeout):
            return False
        try:
            chunk = self._channel.recv(1 << 20)
        except ConnectionError:
            chunk = b""
        self._received += chunk
        self._is_channel_open = bool(chunk)
        return bool(chunk)

    def _ask_for_stacks(self) -> None:
        """Have the process print its Python stacks, and have gdb, if it runs under one, print the native ones."""
        self._signal(signal.SIGUSR1)
        time.sleep(0.3)
        if self._step.under_debugger and not self._step.container:
            self._signal(signal.SIGPWR)
            wait_for_quiet(self._output_size)

    def _resident_memory(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.Error:
            return 0

    def _output_size(self) -> int:
        return os.fstat(self._output.fileno()).st_size

    def output(self, start: int = 0, end: int | None = None) -> str:
        """Return what the process printed between two byte offsets. Of very long output, the middle is left out."""
        if end is None:
            end = self._output_size()
        descriptor = self._output.fileno()
        length = max(0, end - start)
        if length <= _OUTPUT_LIMIT:
            return os.pread(descriptor, length, start).decode(errors="replace")
        half = _OUTPUT_LIMIT // 2
        head = os.pread(descriptor, half, start).decode(errors="replace")
        tail = os.pread(descriptor, half, end - half).decode(errors="replace")
        return f"{head}\n… {length - _OUTPUT_LIMIT:,} bytes left out …\n{tail}"


def _is_readable(connection: socket.socket, timeout: float) -> bool:
    readable, _, _ = select.select([connection], [], [], timeout)
    return bool(readable)
