"""The warm process of one build, which forks for each job. Its other end is inside/server.py."""

import json
import select
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from workbench.adapters.host.containers import remove_containers
from workbench.base.errors import FailureKind, WorkbenchError
from workbench.base.process import Step, signal_group

_POLL_SECONDS = 0.1
_ANSWER = b"exit codes:"
_OUTPUT_KEPT = 100_000

Job = dict[str, Any]


class Reply(NamedTuple):
    # Negative for a signal.
    exit_code: int
    # The last that the job began: "prepare", "compile", "run" or "read".
    phase: str
    result: dict[str, Any]
    output: str
    folder: Path

    @property
    def is_sound(self) -> bool:
        return self.exit_code == 0 and "error" not in self.result

    @property
    def timed_out(self) -> bool:
        return self.exit_code == -signal.SIGALRM


class Replayer:
    """`tick` is called a few times a second while jobs run, and may raise to stop them. Close it after use."""

    def __init__(self, step: Step, tick: Callable[[], None]) -> None:
        self.step = step
        self._tick = tick
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            step.command(),
            cwd=step.cwd,
            env=step.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            start_new_session=True,
        )
        self._is_busy = False

    def do(self, jobs: Sequence[Job]) -> list[Reply]:
        """Do the jobs side by side. Each names an existing `folder` of its own."""
        assert self._process.stdin and self._process.stdout
        self._tick()
        self._is_busy = True
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(jobs).encode() + b"\n")
        line = b""
        # Whatever the environment prints as Python starts comes first.
        while not line.startswith(_ANSWER):
            while not select.select([self._process.stdout], [], [], _POLL_SECONDS)[0]:
                self._tick()
            if not (line := self._process.stdout.readline()):
                raise self._why_it_ended()
        self._is_busy = False
        codes = json.loads(line.removeprefix(_ANSWER))
        return [_read_reply(Path(job["folder"]), code) for job, code in zip(jobs, codes, strict=True)]

    def _why_it_ended(self) -> WorkbenchError:
        self._errors.seek(0)
        last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        message = f"The process that replays modules ended: {last_words or 'it was killed'}"
        return WorkbenchError(message, "The lab needs JAX 0.6.2 or later.", kind=FailureKind.CANNOT_START)

    def close(self) -> None:
        if self.step.container and self._is_busy:
            remove_containers(self.step.container)
        # A container's client is only asked, so that it removes the container.
        if not self.step.container:
            signal_group(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        self._errors.close()


def _read_reply(folder: Path, exit_code: int) -> Reply:
    def read(name: str) -> str:
        file = folder / name
        return file.read_text(errors="replace") if file.exists() else ""

    result = json.loads(read("result.json") or '{"error": "It gave no result."}') if exit_code == 0 else {}
    return Reply(exit_code, read("phase"), result, read("output")[-_OUTPUT_KEPT:], folder)
