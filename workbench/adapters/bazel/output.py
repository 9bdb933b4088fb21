"""What Bazel's output says about a build: how far it is, what it reused, and where the time went."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from workbench.base.text import plain

_COUNT = r"\d[\d,]{0,10}"
_SECONDS = r"\d{1,9}(?:\.\d+)?"
_PROGRESS = re.compile(rf"\[({_COUNT}) / ({_COUNT})\]")
_RUNNING = re.compile(r"(?:\[[\d, /]+\]| ) *(\S.*?); (\d{1,9})s\b")
_WHEEL = re.compile(r"\s+(?>\S*?bazel-)\S+/([^\s/]+\.whl)\s*")
_SLOWEST_KEPT = 5
# Upstream's build.py exits 1 whatever Bazel's exit code was, and gives that code in its traceback.
_EXIT_CODE = re.compile(
    r"[\w.]+Error: Command .*(?:return code|exit status|died with <Signals\.\w+:) (-?\d{1,3})>?\.?\s*"
)
_TRACEBACK_BYTES = 32_000


def exit_code_behind_script(log: Path, start: int) -> int | None:
    """Return Bazel's exit code as build.py reported it after byte `start`, negative for a signal."""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(start, file.seek(0, os.SEEK_END) - _TRACEBACK_BYTES))
        for line in reversed(plain(file.read().decode(errors="replace")).splitlines()):
            if found := _EXIT_CODE.fullmatch(line):
                return -int(found[1]) if "died with" in line else int(found[1])
    return None


class BuildStats(msgspec.Struct):
    actions_run: int = 0
    cache_hits: int = 0
    remote_cache_hits: int = 0
    bazel_calls: int = 0
    bazel_seconds: float = 0.0
    critical_path_seconds: float = 0.0
    slowest_actions: dict[str, int] = {}
    # What Bazel said of a remote cache that failed it. Its exit code says nothing of that.
    remote_cache_problem: str = ""

    @property
    def hit_rate(self) -> float:
        return self.cache_hits / max(self.cache_hits + self.actions_run, 1)


class BazelReader:
    def __init__(self) -> None:
        self.stats = BuildStats()
        self.progress: tuple[int, int] | None = None
        self.reported_wheels: set[str] = set()

    def read_status(self, lines: Iterable[str]) -> None:
        slowest = self.stats.slowest_actions
        for line in lines:
            if found := _PROGRESS.match(line):
                self.progress = (int(found[1].replace(",", "")), int(found[2].replace(",", "")))
            if (found := _RUNNING.match(line)) and int(found[2]) > slowest.get(found[1], 0):
                slowest[found[1]] = int(found[2])
        self.stats.slowest_actions = dict(sorted(slowest.items(), key=lambda item: -item[1])[:_SLOWEST_KEPT])

    def read_log(self, lines: Iterable[str]) -> None:
        for line in lines:
            if "INFO: " in line:
                self._read_summary(plain(line))
            elif "WARNING: " in line and (found := re.match(r"WARNING: (?:.* )?Remote Cache: ?(.*)", plain(line))):
                self.stats.remote_cache_problem = self.stats.remote_cache_problem or found[1][:200] or "it failed"
            elif ".whl" in line and (found := _WHEEL.fullmatch(plain(line))):
                self.reported_wheels.add(found[1])

    def _read_summary(self, line: str) -> None:
        stats = self.stats
        if found := re.match(rf"INFO: Elapsed time: ({_SECONDS})s(?:, Critical Path: ({_SECONDS})s)?", line):
            stats.bazel_calls += 1
            stats.bazel_seconds = round(stats.bazel_seconds + float(found[1]), 3)
            stats.critical_path_seconds = round(stats.critical_path_seconds + float(found[2] or 0), 3)
        elif found := re.match(r"INFO: [\d,]+ process(?:es)?: (.*)", line):
            for count, runner in re.findall(rf"({_COUNT}) ([a-z][a-z -]*)", found[1]):
                if "cache hit" in runner:
                    stats.cache_hits += int(count.replace(",", ""))
                    stats.remote_cache_hits += int(count.replace(",", "")) * ("remote" in runner)
                elif runner != "internal":
                    stats.actions_run += int(count.replace(",", ""))
