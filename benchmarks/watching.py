"""What `--watch` costs while nobody saves a file."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.bench import WORKBENCH, Bench, Row, Terminal

# XLA has about this many files and folders.
_FILES = 9300
_FOLDERS = 600
# Long enough to include the watcher's check of everything, which comes every two minutes.
_IDLE_SECONDS = 125


def idle_watch(bench: Bench) -> Iterator[Row]:
    project = bench.folder / "watched"
    bench.workbench("practice", project)
    _grow_to_xlas_size(bench, project / "xla")
    with Terminal([WORKBENCH, "run", project, "--xla", project / "xla", "--watch", "--until=sources"]) as terminal:
        terminal.wait_for("Watching")
        terminal.rest(2)
        cpu_before = _cpu_seconds(terminal.pid)
        began = time.monotonic()
        terminal.rest(_IDLE_SECONDS)
        share = (_cpu_seconds(terminal.pid) - cpu_before) / (time.monotonic() - began)
    yield Row("Watching an idle checkout of XLA's size", "One core", 100 * share, 100, 0.02, "%")


def _grow_to_xlas_size(bench: Bench, checkout: Path) -> None:
    for number in range(_FILES):
        package = number % _FOLDERS
        file = checkout / f"xla/part_{package % 20}/package_{package}/file_{number}.cc"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"int value_{number} = {number};\n")
    bench.run("git", "add", "--all", cwd=checkout)
    bench.run("git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "commit", "-qm", "Grow", cwd=checkout)


def _cpu_seconds(pid: int) -> float:
    """Return the CPU time of a process and its children, both those that it has waited for and those it has not."""
    process = psutil.Process(pid)
    total = 0.0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            times = member.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
