"""What the benchmarks share: a scratch home, timing, and a terminal to drive programs in."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pexpect
import psutil

WORKBENCH = str(Path(sys.executable).with_name("workbench"))
JAX_RELEASE = "0.10.2"
_ESCAPES = re.compile(rb"\x1b(\[[0-?]*[ -/]*[@-~]|\([A-Z]|\][^\x07]*\x07)")


@dataclass
class Row:
    work: str
    against: str
    ours: float
    theirs: float
    # None for a figure that is reported without being a goal.
    target: float | None
    unit: str = "s"

    @property
    def holds(self) -> bool:
        return self.target is None or self.ours <= self.target * self.theirs

    def __str__(self) -> str:
        amounts = " | ".join(
            f"{value:.{3 if value < 999 else 4}g} {self.unit}".strip() for value in (self.ours, self.theirs)
        )
        ratio = f"{self.ours / self.theirs:.2f}" if self.theirs else "-"
        verdict = "- | -" if self.target is None else f"{self.target} | {'yes' if self.holds else 'NO'}"
        return f"| {self.work} | {self.against} | {amounts} | {ratio} | {verdict} |"


class Bench:
    def __init__(self, folder: Path, jax: str, rounds: int) -> None:
        self.folder = folder
        self.jax = jax
        self.rounds = rounds
        os.environ["WORKBENCH_HOME"] = str(folder / "home")
        # Both sides get cached bytecode, as on a usual machine.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(self, *argv: str | Path, cwd: str | Path | None = None, env: dict[str, str] | None = None) -> str:
        done = subprocess.run(argv, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"{argv} failed:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}")
        return done.stdout + done.stderr if argv[0] != WORKBENCH else done.stdout

    def workbench(self, *arguments: str | Path, env: dict[str, str] | None = None) -> Any:
        return json.loads(self.run(WORKBENCH, *arguments, "--json", env=env))

    @cached_property
    def practice(self) -> Path:
        """The practice project, built once."""
        self.workbench("practice", project := self.folder / "practice")
        self.workbench("run", project)
        return project

    def side_by_side(
        self, *sides: Callable[[int], float], rounds: int | None = None, warm_up: bool = True
    ) -> list[float]:
        """Each side's median. The sides take turns, and swap order every round, so that drift hits them alike."""
        samples: list[list[float]] = [[] for _ in sides]
        for number in range(-warm_up, rounds or self.rounds):
            for index in sorted(range(len(sides)), reverse=number % 2 == 1):
                value = sides[index](number + 1)
                samples[index] += [value] if number >= 0 else []
        return [statistics.median(values) for values in samples]


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


class Terminal:
    """A program on a 120x40 terminal. Times run until the expected text has been written to it."""

    def __init__(self, argv: Sequence[str | Path], cwd: str | Path | None = None, **variables: str) -> None:
        self._since = time.perf_counter()
        self._seen = b""
        environment: Any = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | variables
        self._child: Any = pexpect.spawn(
            str(argv[0]), list(map(str, argv[1:])), cwd=cwd and str(cwd), env=environment, dimensions=(40, 120)
        )
        self._child.delaybeforesend = None

    @property
    def pid(self) -> int:
        return int(self._child.pid)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self._child.close(force=True)

    def _read(self, timeout: float) -> None:
        try:
            self._seen = self._seen[-200_000:] + self._child.read_nonblocking(1 << 16, timeout)
        except pexpect.TIMEOUT:
            return

    def rest(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self._read(left)

    def press(self, keys: str, *, restart_clock: bool = True) -> None:
        if restart_clock:
            self._seen, self._since = b"", time.perf_counter()
        self._child.send(keys)

    def wait_for(self, text: str, timeout: float = 60, nudge: str = "") -> float:
        """`nudge` is pressed about twenty times a second meanwhile."""
        next_nudge = 0.0
        while text.encode() not in _ESCAPES.sub(b"", self._seen):
            if time.perf_counter() - self._since > timeout:
                raise SystemExit(f"'{text}' never showed. The terminal got: {_ESCAPES.sub(b'', self._seen)[-400:]!r}")
            if nudge and time.perf_counter() > next_nudge:
                next_nudge = time.perf_counter() + 0.05
                self._child.send(nudge)
            self._read(0.01 if nudge else 1)
        return time.perf_counter() - self._since

    def megabytes(self) -> float:
        process = psutil.Process(self._child.pid)
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6
