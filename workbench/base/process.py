"""Commands as plain data, and the ways to run them."""

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

import msgspec

from workbench.base.preview import stop_if_superseded
from workbench.base.redaction import is_secret
from workbench.base.vocabulary import StageName

# The only variables that an isolated step inherits. Any other could change a wheel without changing its store key.
_PASSED_THROUGH = (
    "HOME", "USER", "LOGNAME", "TMPDIR", "SSH_AUTH_SOCK", "NETRC", "XDG_*", "*_proxy", "*_PROXY",
    "SSL_CERT_*", "*_CA_BUNDLE", "GIT_SSL_*", "PIP_*", "UV_*", "BAZELISK_*",
)  # fmt: skip
# Every container inherits these variables.
_PASSED_INTO_CONTAINERS = ("*_proxy", "*_PROXY", "TERM")
# A container inherits these too, unless its step is isolated.
_RUNTIME_VARIABLES = ("XLA_*", "JAX_*", "TF_*", "HSA_*", "AMD_*", "NCCL_*", "RCCL_*", "MIOPEN_*", "HF_*", "M_*")

# A step is planned before its run has a folder, so this placeholder stands for that folder.
RUN_FOLDER = "{run folder}"

# The exit codes that a shell and timeout(1) give.
_EXIT_TIMED_OUT = 124
_EXIT_NOT_EXECUTABLE = 126
_EXIT_NOT_FOUND = 127
_EXIT_SIGNAL_BASE = 128
_HIGHEST_SIGNAL = 31


class Container(msgspec.Struct, frozen=True):
    """How to start a container with Docker or Podman.

    `label` marks the containers of one build folder or environment, so that leftovers can be found.
    """

    engine: list[str]
    image: str
    options: list[str]
    label: str = ""

    def with_options(self, *options: str) -> "Container":
        return msgspec.structs.replace(self, options=[*self.options, *options])


class Step(msgspec.Struct, frozen=True):
    """One command. `env` holds only what differs from the caller's environment."""

    stage: StageName
    cwd: str
    argv: list[str]
    env: dict[str, str] = {}
    unset: list[str] = []
    isolated: bool = False
    container: Container | None = None
    under_debugger: bool = False

    def command(self) -> list[str]:
        """Return the arguments to start on this machine: `argv`, or the container engine's command around it."""
        container = self.container
        if container is None:
            return self.argv
        options = list(container.options)
        if container.label:
            options.append(f"--label=workbench={container.label}")
        options.append(f"--workdir={self.cwd}")
        options += [f"--env={variable}" for variable in self._container_variables()]
        return [*container.engine, "run", *options, container.image, *self.argv]

    def _container_variables(self) -> list[str]:
        """Return each variable for the container as NAME=VALUE, or as a NAME that the engine looks up by itself."""
        patterns = list(_PASSED_INTO_CONTAINERS)
        if not self.isolated:
            patterns += _RUNTIME_VARIABLES
        overridden = {*self.unset, *self.env}
        variables = [name for name in os.environ if name not in overridden and _matches(name, patterns)]
        for name, value in self.env.items():
            # Other users can read a command line, so a secret's value goes through the engine's environment.
            variables.append(name if is_secret(name, value) else f"{name}={value}")
        return variables

    def in_run(self, folder: Path) -> "Step":
        """Return this step with `folder` in place of the RUN_FOLDER placeholder."""

        def fill(text: str) -> str:
            return text.replace(RUN_FOLDER, str(folder))

        argv = [fill(word) for word in self.argv]
        env = {name: fill(value) for name, value in self.env.items()}
        return msgspec.structs.replace(self, argv=argv, env=env, cwd=fill(self.cwd))

    def exit_code(self, reported: int) -> int:
        """Return the exit code of `argv` itself, negative for a signal."""
        # A container engine or a debugger reports a signal as a shell does.
        if self.container or self.under_debugger:
            return decode_shell_exit_code(reported)
        return reported

    def environment(self) -> dict[str, str]:
        """Return the variables to start `command()` with."""
        if self.container:
            secrets = {name: value for name, value in self.env.items() if is_secret(name, value)}
            return os.environ | secrets
        inherited = {name: value for name, value in os.environ.items() if self._inherits(name)}
        return inherited | self.env

    def _inherits(self, name: str) -> bool:
        if name in self.unset:
            return False
        return not self.isolated or is_passed_through(name)

    def shell_line(self) -> str:
        """Return the step as a user would type it."""
        if self.container:
            return shlex.join(self.command())
        env_arguments = []
        for name in self.unset:
            if name in os.environ:
                env_arguments += ["-u", name]
        env_arguments += [f"{name}={value}" for name, value in self.env.items()]
        words = ["env", *env_arguments, *self.argv] if env_arguments else self.argv
        return f"cd {shlex.quote(self.cwd)} && {shlex.join(words)}"


def decode_shell_exit_code(code: int) -> int:
    """Return a shell's exit code as `subprocess` would give it: 128 + N, for signal N, becomes -N."""
    signal_number = code - _EXIT_SIGNAL_BASE
    return -signal_number if 1 <= signal_number <= _HIGHEST_SIGNAL else code


def is_passed_through(name: str) -> bool:
    """Return whether an isolated step inherits this variable."""
    return _matches(name, _PASSED_THROUGH)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


class Console(Protocol):
    """Where long work runs its steps and says what it does."""

    def say(self, text: str) -> None: ...

    def run(self, step: Step, timeout: float | None = None) -> int | None:
        """Run the step. Return its exit code, negative for a signal, or None when it ran out of time."""


def capture(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    feed: bytes = b"",
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a short command with `feed` as its input, and return its output and exit code.

    A command that can't start, or that runs out of time, raises nothing. It gets the shell's exit code for that.
    """
    stop_if_superseded()
    try:
        return subprocess.run(argv, cwd=cwd, env=env, input=feed, capture_output=True, timeout=timeout, check=False)
    except subprocess.TimeoutExpired as error:
        return subprocess.CompletedProcess(argv, _EXIT_TIMED_OUT, error.stdout or b"", b"timed out")
    except OSError as error:
        return subprocess.CompletedProcess(argv, _EXIT_NOT_FOUND, b"", str(error).encode())


def output_of(argv: Sequence[str | Path], *, env: Mapping[str, str] | None = None, feed: bytes = b"") -> str | None:
    """Return what a quick command such as `clang --version` prints, or None when it fails."""
    done = capture(argv, env=env, feed=feed, timeout=60)
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None


def signal_group(leader: int, number: signal.Signals) -> None:
    """Send a signal to the process group of `leader`, if it still exists."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def describe_exit(code: int) -> str:
    """Return words such as "exit code 1" or "signal SIGSEGV"."""
    if code >= 0:
        return f"exit code {code}"
    try:
        return f"signal {signal.Signals(-code).name}"
    except ValueError:
        return f"signal {-code}"


class PlainConsole:
    """A console for short work outside a run. It shows a command's output only when the command fails."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say

    def say(self, text: str) -> None:
        self._say(text)

    def run(self, step: Step, timeout: float | None = None) -> int | None:
        done = capture(step.command(), cwd=Path(step.cwd), env=step.environment(), timeout=timeout)
        if done.returncode:
            self.say((done.stdout + done.stderr).decode(errors="replace").strip()[-2000:])
        return done.returncode


def run_in_foreground(step: Step) -> int:
    """Run the step on this terminal, and return the exit code that a shell would give."""
    try:
        child = subprocess.Popen(step.command(), cwd=step.cwd, env=step.environment())
    except OSError as error:
        print(f"Can't start {step.command()[0]}: {error.strerror}.", file=sys.stderr)
        return _EXIT_NOT_FOUND if isinstance(error, FileNotFoundError) else _EXIT_NOT_EXECUTABLE

    def forward_signal(number: int, _frame: object) -> None:
        # The terminal sends Ctrl+C and Ctrl+\ to the whole foreground group, so the child has those already.
        came_from_terminal = number in (signal.SIGINT, signal.SIGQUIT) and _is_in_foreground()
        if not came_from_terminal:
            child.send_signal(number)

    earlier_handlers = {}
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
        earlier_handlers[number] = signal.signal(number, forward_signal)
    try:
        code = child.wait()
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
    return code if code >= 0 else _EXIT_SIGNAL_BASE + abs(code)


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
