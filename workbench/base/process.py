"""Commands as plain data, and quick ways to run them."""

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

from workbench.base.redaction import is_secret
from workbench.base.vocabulary import StageName

# All that an isolated step inherits. Anything else could change a wheel without changing its key in the store.
PASSED_THROUGH = (
    "HOME", "USER", "LOGNAME", "TMPDIR", "SSH_AUTH_SOCK", "NETRC", "XDG_*", "*_proxy", "*_PROXY",
    "SSL_CERT_*", "*_CA_BUNDLE", "GIT_SSL_*", "PIP_*", "UV_*", "BAZELISK_*",
)  # fmt: skip


# Stands in a planned step for the folder of the run that will carry it out.
RUN_FOLDER = "{run folder}"
_INTO_CONTAINERS = ("*_proxy", "*_PROXY", "TERM")
_RUNTIME_SETTINGS = ("XLA_*", "JAX_*", "TF_*", "HSA_*", "AMD_*", "NCCL_*", "RCCL_*", "MIOPEN_*", "HF_*", "M_*")


class Container(msgspec.Struct, frozen=True):
    """`label` marks the containers of one build folder or environment, so that leftovers can be found."""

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
        """What is started on this machine."""
        if (container := self.container) is None:
            return self.argv
        patterns = _INTO_CONTAINERS + (() if self.isolated else _RUNTIME_SETTINGS)
        names = [name for name in os.environ if name not in (*self.unset, *self.env) and _matches(name, patterns)]
        # The engine takes a bare name from its own environment, where other users can't read it.
        names += [name if is_secret(name, value) else f"{name}={value}" for name, value in self.env.items()]
        options = [*container.options, *[f"--label=workbench={container.label}"] * bool(container.label)]
        options += [f"--workdir={self.cwd}", *(f"--env={name}" for name in names)]
        return [*container.engine, "run", *options, container.image, *self.argv]

    def in_run(self, folder: Path) -> "Step":
        argv = [word.replace(RUN_FOLDER, str(folder)) for word in self.argv]
        env = {name: value.replace(RUN_FOLDER, str(folder)) for name, value in self.env.items()}
        return msgspec.structs.replace(self, argv=argv, env=env, cwd=self.cwd.replace(RUN_FOLDER, str(folder)))

    def exit_code(self, reported: int) -> int:
        """A container or a debugger reports a signal as a shell does."""
        return from_shell(reported) if self.container or self.under_debugger else reported

    def environment(self) -> dict[str, str]:
        if self.container:
            return os.environ | {name: value for name, value in self.env.items() if is_secret(name, value)}
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in self.unset and (not self.isolated or is_passed_through(name))
        }
        return inherited | self.env

    def shell_line(self) -> str:
        """The step as it would be typed."""
        if self.container:
            return shlex.join(self.command())
        unset = [word for name in self.unset if name in os.environ for word in ("-u", name)]
        settings = [f"{name}={value}" for name, value in self.env.items()]
        prefix = ["env", *unset, *settings] if unset or settings else []
        return f"cd {shlex.quote(self.cwd)} && {shlex.join([*prefix, *self.argv])}"


def from_shell(code: int) -> int:
    """A shell adds a signal's number to 128. Here a signal is negative."""
    return 128 - code if 128 < code < 160 else code


def is_passed_through(name: str) -> bool:
    return _matches(name, PASSED_THROUGH)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


class Console(Protocol):
    """Where long work runs its steps and says what it does."""

    def say(self, text: str) -> None: ...

    def run(self, step: Step, timeout: float | None = None) -> int | None:
        """The step's exit code, negative for a signal, or None when it ran out of time."""


def capture(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    feed: bytes = b"",
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a short command. One that can't start, or that hangs, gets the shell's exit code for that."""
    try:
        return subprocess.run(argv, cwd=cwd, env=env, input=feed, capture_output=True, timeout=timeout, check=False)
    except subprocess.TimeoutExpired as error:
        return subprocess.CompletedProcess(argv, 124, error.stdout or b"", b"timed out")
    except OSError as error:
        return subprocess.CompletedProcess(argv, 127, b"", str(error).encode())


def output_of(argv: Sequence[str | Path], *, env: Mapping[str, str] | None = None, feed: bytes = b"") -> str | None:
    """What a tool prints when asked about itself, or None when it fails."""
    done = capture(argv, env=env, feed=feed, timeout=60)
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None


def signal_group(leader: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exit code {code}"
    with suppress(ValueError):
        return f"signal {signal.Signals(-code).name}"
    return f"signal {-code}"


class PlainConsole:
    """For short work outside a run. What a command prints is passed on only when it fails."""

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
    """On this terminal, with the exit code that a shell would give. The terminal sends it Ctrl+C by itself."""
    try:
        child = subprocess.Popen(step.command(), cwd=step.cwd, env=step.environment())
    except OSError as error:
        print(f"Can't start {step.command()[0]}: {error.strerror}.", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126

    def pass_on(number: int, _frame: object) -> None:
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _is_in_foreground():
            child.send_signal(number)

    handlers = {n: signal.signal(n, pass_on) for n in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)}
    try:
        code = child.wait()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return code if code >= 0 else 128 - code


def _is_in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
