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
        ratio = f"{self.ours / self.theirs:.2f}" if self.theirs else "-"
        cells = [self.work, self.against, self._amount(self.ours), self._amount(self.theirs), ratio]
        if self.target is None:
            cells += ["-", "-"]
        else:
            cells += [str(self.target), "yes" if self.holds else "NO"]
        return f"| {' | '.join(cells)} |"

    def _amount(self, value: float) -> str:
        digits = 3 if value < 999 else 4
        return f"{value:.{digits}g} {self.unit}".strip()


class Bench:
    def __init__(self, folder: Path, jax: str, xla: str, rounds: int) -> None:
        self.folder = folder
        self.jax = jax
        self.xla = xla
        self.rounds = rounds
        os.environ["WORKBENCH_HOME"] = str(folder / "home")
        # Both sides get cached bytecode, as on a usual machine.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(self, *argv: str | Path, cwd: str | Path | None = None, env: dict[str, str] | None = None) -> str:
        done = subprocess.run(argv, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"{argv} failed:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}")
        if argv[0] == WORKBENCH:
            return done.stdout
        return done.stdout + done.stderr

    def workbench(self, *arguments: str | Path, env: dict[str, str] | None = None) -> Any:
        return json.loads(self.run(WORKBENCH, *arguments, "--json", env=env))

    @cached_property
    def practice(self) -> Path:
        """The practice project, built once."""
        project = self.folder / "practice"
        self.workbench("practice", project)
        self.workbench("run", project)
        return project

    def side_by_side(
        self, *sides: Callable[[int], float], rounds: int | None = None, warm_up: bool = True
    ) -> list[float]:
        """Return each side's median. The sides swap order every round, so that drift hits them alike."""
        if warm_up:
            for side in reversed(sides):
                side(0)
        samples: list[list[float]] = [[] for _ in sides]
        turns = list(zip(sides, samples, strict=True))
        for number in range(1, (rounds or self.rounds) + 1):
            for side, values in turns:
                values.append(side(number))
            turns.reverse()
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

    def forget_output(self) -> None:
        self._seen = b""

    def press(self, keys: str, *, restart_clock: bool = True) -> None:
        if restart_clock:
            self.forget_output()
            self._since = time.perf_counter()
        self._child.send(keys)

    def wait_for(self, text: str, timeout: float = 60, nudge: str = "") -> float:
        """Return the clock's seconds once `text` shows. `nudge` is pressed twenty times a second meanwhile."""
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
