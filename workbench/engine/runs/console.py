"""Running a run's commands on a terminal of their own, and writing its log."""

import os
import signal
import threading
import time
from collections.abc import Callable
from typing import IO, Any

import pexpect

from workbench.adapters.bazel.output import BazelReader
from workbench.adapters.host.containers import remove_containers
from workbench.adapters.logs.fold import TerminalLineBuffer
from workbench.base.errors import Cancelled, FailureKind, WorkbenchError
from workbench.base.process import Step, signal_group
from workbench.base.redaction import without_secrets
from workbench.base.text import colours_only
from workbench.base.vocabulary import StageName

_TERMINAL_SIZE = (50, 240)
_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 10


class LogConsole:
    """`tick` is called a few times a second while a command runs."""

    def __init__(
        self, log: IO[bytes], is_cancelled: Callable[[], bool], tick: Callable[[], None] = lambda: None
    ) -> None:
        self.is_cancelled = is_cancelled
        self.bazel = BazelReader()
        self.status: list[str] = []
        # A second way to stop the running command, beside a signal to its group. It returns whether there was one.
        self.escalate: Callable[[], bool] = lambda: False
        self.read_lines: Callable[[list[str]], None] = lambda _lines: None
        self._log = log
        self._tick = tick
        self._writing = threading.Lock()

    @property
    def written(self) -> int:
        return self._log.tell()

    def say(self, text: str) -> None:
        self._write([colours_only(text)])

    def check_cancelled(self) -> None:
        if self.is_cancelled():
            raise Cancelled

    def run(self, step: Step, timeout: float | None = None, *, shown: str = "") -> int | None:
        """Run a step, and return its exit code, negative for a signal, or None when it ran out of time.

        The log has its command, or else what is `shown` for it.
        """
        self.check_cancelled()
        self.say(f"\x1b[2m$ {shown or step.shell_line()}\x1b[0m")
        child = _start_on_terminal(step)
        buffer = TerminalLineBuffer()
        in_time = False
        deadline = time.monotonic() + (timeout or float("inf"))
        try:
            in_time = self._relay(child, buffer, lambda: self.is_cancelled() or time.monotonic() > deadline)
            if not in_time:
                self._stop(child, buffer)
        except BaseException:
            signal_group(child.pid, signal.SIGINT)
            self.escalate()
            raise
        finally:
            self.status = []
            if step.container and step.container.label and not in_time:
                remove_containers(step.container)
        child.wait()
        child.close()
        lines = buffer.finish()
        self._write(lines)
        self.read_lines(lines)
        self.check_cancelled()
        if not in_time:
            return None
        return step.exit_code(-child.signalstatus if child.signalstatus else child.exitstatus)

    def _relay(self, child: Any, buffer: TerminalLineBuffer, should_stop: Callable[[], bool]) -> bool:
        """Copy output to the log until the command ends or `should_stop`. Return whether it ended."""
        next_look = 0.0
        while True:
            try:
                lines = buffer.feed(child.read_nonblocking(1 << 16, _POLL_SECONDS))
            except pexpect.TIMEOUT:
                lines = buffer.idle()
            except pexpect.EOF:
                if not child.isalive():
                    return True
                # It has closed its terminal, and has yet to exit.
                lines = []
                time.sleep(0.002)
            self.status = buffer.status
            self.bazel.read_status(self.status)
            self._write(lines)
            self.read_lines(lines)
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + _POLL_SECONDS
                self._tick()
                if should_stop():
                    return False

    def _stop(self, child: Any, buffer: TerminalLineBuffer) -> None:
        """One interrupt to the whole group stops Bazel and leaves its server warm. Three would kill the server."""

        def ends_soon() -> bool:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            return self._relay(child, buffer, lambda: time.monotonic() > deadline)

        signal_group(child.pid, signal.SIGINT)
        has_ended = ends_soon()
        # Needed either way, since build.py may have gone before the Bazel that it started.
        was_asked_again = self.escalate()
        if was_asked_again and not has_ended:
            has_ended = ends_soon()
        if not has_ended:
            signal_group(child.pid, signal.SIGKILL)

    def _write(self, lines: list[str]) -> None:
        if not lines:
            return
        with self._writing:
            self.bazel.read_log(lines)
            rest = without_secrets("\n".join(lines) + "\n").encode(errors="replace")
            # A disk that fills takes a part and reports nothing. Writing the rest brings the error out.
            while rest:
                written = self._log.write(rest)
                rest = rest[written:]
            self._log.flush()


def _start_on_terminal(step: Step) -> Any:
    """Start the step on a terminal of its own, where Bazel shows its progress. Return pexpect's child."""
    variables = step.environment() | {"TERM": "xterm-256color", "UV_NO_PROGRESS": "1", "PIP_NO_INPUT": "1"}
    program, *arguments = step.command()
    if "/" in program:
        # pexpect would look a relative path up from our own directory.
        program = os.path.join(step.cwd, program)
    try:
        child: Any = pexpect.spawn(program, arguments, cwd=step.cwd, env=variables, dimensions=_TERMINAL_SIZE)
    except (pexpect.ExceptionPexpect, OSError) as error:
        message = f"Can't start {program}: {error}"
        raise WorkbenchError(message, "Check that it is installed.", kind=FailureKind.CANNOT_START) from None
    child.ptyproc.delayafterclose = 0
    if step.stage == StageName.TEST:
        # Nobody is there to answer, so a prompt must fail and not wait.
        child.sendeof()
    return child
