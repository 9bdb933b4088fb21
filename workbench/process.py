"""Commands as plain data, and quick ways to run them."""

import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

import msgspec

# All that an isolated step inherits. Anything else could change a wheel without changing its key in the store.
PASSED_THROUGH = (
    "HOME", "USER", "LOGNAME", "TMPDIR", "SSH_AUTH_SOCK", "NETRC", "XDG_*", "*_proxy", "*_PROXY",
    "SSL_CERT_*", "*_CA_BUNDLE", "GIT_SSL_*", "PIP_*", "UV_*", "BAZELISK_*",
)  # fmt: skip


class Step(msgspec.Struct, frozen=True):
    """One command. `env` holds only what differs from the caller's environment."""

    stage: str
    cwd: str
    argv: list[str]
    env: dict[str, str] = {}
    unset: list[str] = []
    isolated: bool = False

    def environment(self) -> dict[str, str]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in self.unset and (not self.isolated or is_passed_through(name))
        }
        return inherited | self.env

    def shell_line(self) -> str:
        """The step as it would be typed."""
        unset = [word for name in self.unset if name in os.environ for word in ("-u", name)]
        settings = [f"{name}={value}" for name, value in self.env.items()]
        prefix = ["env", *unset, *settings] if unset or settings else []
        return f"cd {shlex.quote(self.cwd)} && {shlex.join([*prefix, *self.argv])}"


def is_passed_through(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in PASSED_THROUGH)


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
        done = capture(step.argv, cwd=Path(step.cwd), env=step.environment(), timeout=timeout)
        if done.returncode:
            self.say((done.stdout + done.stderr).decode(errors="replace").strip()[-2000:])
        return done.returncode
