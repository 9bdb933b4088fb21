"""What Bazel's output says about a build: how far it is, what it reused, and where the time went.

Bazel's build event file can't replace this. build.py calls Bazel once for each wheel with the same options, and each
call overwrites that file. A user's own `build_command` gets none of our options, and still prints these lines.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.bazel.stats import BuildStats
from workbench.base.text import plain

_COUNT = r"\d[\d,]{0,10}"
_SECONDS = r"\d{1,9}(?:\.\d+)?"
# [1,234 / 5,678] Compiling a.cc; 12s local
_PROGRESS = re.compile(rf"\[(?P<done>{_COUNT}) / (?P<total>{_COUNT})\]")
_RUNNING_ACTION = re.compile(r"(?:\[[\d, /]+\]| ) *(?P<action>\S.*?); (?P<seconds>\d{1,9})s\b")
# [1,234 / 5,678] 126 actions, 120 running
_AT_ONCE = re.compile(rf"({_COUNT})(?: actions)? running")
# INFO: Elapsed time: 1.5s, Critical Path: 0.9s
_TIMES = re.compile(rf"INFO: Elapsed time: (?P<elapsed>{_SECONDS})s(?:, Critical Path: (?P<critical>{_SECONDS})s)?")
# INFO: 12 processes: 3 disk cache hit, 4 internal, 5 local.
_PROCESSES = re.compile(r"INFO: [\d,]+ process(?:es)?: (?P<by_runner>.*)")
_RUNNER = re.compile(rf"({_COUNT}) ([a-z][a-z -]*)")
_REMOTE_CACHE_WARNING = re.compile(r"WARNING: (?:.* )?Remote Cache: ?(?P<problem>.*)")
# A line under "Target //... up-to-date:"
_BUILT_WHEEL = re.compile(r"\s+(?>\S*?bazel-)\S+/(?P<name>[^\s/]+\.whl)\s*")
# Upstream's build.py exits 1 whatever Bazel's exit code was, and gives that code in its traceback.
_EXIT_CODE = re.compile(
    r"[\w.]+Error: Command .*(?:return code|exit status|died with <Signals\.\w+:) (?P<code>-?\d{1,3})>?\.?\s*"
)
_TRACEBACK_BYTES = 32_000
_SLOWEST_KEPT = 5


def exit_code_behind_script(log: Path, start: int) -> int | None:
    """Return Bazel's exit code as build.py reported it after byte `start`, negative for a signal."""
    for line in reversed(_last_lines(log, start)):
        if found := _EXIT_CODE.fullmatch(line):
            code = int(found["code"])
            return -code if "died with" in line else code
    return None


def _last_lines(log: Path, start: int) -> list[str]:
    try:
        with log.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(start, size - _TRACEBACK_BYTES))
            return plain(file.read().decode(errors="replace")).splitlines()
    except OSError:
        return []


class RunningAction(NamedTuple):
    # Bazel's words, such as "Compiling xla/a.cc".
    what: str
    seconds: int


def running_actions(status: Iterable[str]) -> list[RunningAction]:
    """Return the actions that Bazel's status names, the longest-running first."""
    found = filter(None, map(_RUNNING_ACTION.match, status))
    actions = [RunningAction(action["action"], int(action["seconds"])) for action in found]
    # One that still waits for its turn is marked, as in "[Sched] Compiling a.cc".
    actions = [action for action in actions if not action.what.startswith("[")]
    return sorted(actions, key=lambda action: action.seconds, reverse=True)


def actions_at_once(status: Iterable[str]) -> int:
    """Return how many actions Bazel says are running. It names only the first few."""
    counts = [_parse_count(found[1]) for line in status if (found := _AT_ONCE.search(line))]
    return max(counts, default=0)


class BazelReader:
    """Gathers a build's figures from its output, as that arrives."""

    def __init__(self) -> None:
        self.stats = BuildStats()
        # The actions done, and those known so far.
        self.progress: tuple[int, int] | None = None
        # The names of the wheels that Bazel said are up to date.
        self.reported_wheels: set[str] = set()

    def read_status(self, lines: Iterable[str]) -> None:
        """Read the lines that Bazel keeps redrawing at the bottom of the terminal."""
        seconds_by_action = dict(self.stats.slowest_actions)
        for line in lines:
            if found := _PROGRESS.match(line):
                self.progress = (_parse_count(found["done"]), _parse_count(found["total"]))
            if found := _RUNNING_ACTION.match(line):
                seconds = int(found["seconds"])
                if seconds > seconds_by_action.get(found["action"], 0):
                    seconds_by_action[found["action"]] = seconds
        self.stats.slowest_actions = dict(Counter(seconds_by_action).most_common(_SLOWEST_KEPT))

    def read_log(self, lines: Iterable[str]) -> None:
        """Read lines that stay in the log. Most are passed over before their colours are removed, which is slow."""
        for line in lines:
            if "INFO: " in line:
                self._read_info(plain(line))
            elif "WARNING: " in line:
                self._read_warning(plain(line))
            elif ".whl" in line and (found := _BUILT_WHEEL.fullmatch(plain(line))):
                self.reported_wheels.add(found["name"])

    def _read_info(self, line: str) -> None:
        if found := _TIMES.match(line):
            self._add_call(float(found["elapsed"]), float(found["critical"] or 0))
        elif found := _PROCESSES.match(line):
            for count, runner in _RUNNER.findall(found["by_runner"]):
                self._add_processes(_parse_count(count), runner)

    def _read_warning(self, line: str) -> None:
        found = _REMOTE_CACHE_WARNING.match(line)
        if found and not self.stats.remote_cache_problem:
            self.stats.remote_cache_problem = found["problem"][:200] or "it failed"

    def _add_call(self, seconds: float, critical_path_seconds: float) -> None:
        stats = self.stats
        stats.bazel_calls += 1
        stats.bazel_seconds = round(stats.bazel_seconds + seconds, 3)
        stats.critical_path_seconds = round(stats.critical_path_seconds + critical_path_seconds, 3)

    def _add_processes(self, count: int, runner: str) -> None:
        if "cache hit" in runner:
            self.stats.cache_hits += count
            if "remote" in runner:
                self.stats.remote_cache_hits += count
        elif runner != "internal":
            self.stats.actions_run += count


def _parse_count(text: str) -> int:
    return int(text.replace(",", ""))
