"""JAX's own tests on the CPU: how long they take, and whether each ends as it does under plain pytest."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from benchmarks.bench import JAX_RELEASE, WORKBENCH, Bench, Row, timed
from workbench.adapters.upstream.test_setup import SMOKE_FILES

OTHER_FILES = [
    f"tests/{name}_test.py"
    for name in ("tree_util", "config", "errors", "debug_nans", "clear_backends", "pickle", "aot", "logging")
]


_OUTCOME_OF_TAG = {"failure": "failed", "error": "failed", "skipped": "skipped"}


def _outcomes(reports: list[Path]) -> dict[str, str]:
    """Return each test's outcome in these JUnit files."""
    outcomes = {}
    for report in reports:
        for case in ElementTree.parse(report).iter("testcase"):
            found = [_OUTCOME_OF_TAG[part.tag] for part in case if part.tag in _OUTCOME_OF_TAG]
            outcomes[f"{case.get('classname')}::{case.get('name')}"] = found[0] if found else "passed"
    return outcomes


class Comparison:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.recipe = ["--jax", f"{bench.jax}@jax-v{JAX_RELEASE}", "--build=none", "--backend=cpu"]
        # This sets up the environment for both sides, and caches its bytecode. It times none of the files below.
        self.python = Path(bench.workbench("run", *self.recipe, "--test=tests/version_test.py")["env"]["python"])
        self.record: Any = None

    def ours(self, files: list[str]) -> None:
        started = self.bench.workbench("run", *self.recipe, *(f"--test={file}" for file in files), "--detach")
        subprocess.run([WORKBENCH, "wait", str(started["id"])], capture_output=True, check=False)
        self.record = self.bench.workbench("show", str(started["id"]))

    def pytest(self, *arguments: str) -> Path:
        report = self.bench.folder / f"{Path(arguments[-1]).stem}-{len(arguments)}.xml"
        argv = [str(self.python), "-P", "-m", "pytest", "-q", f"--junitxml={report}", *arguments]
        checkout = self.python.parents[2] / "checkout"
        subprocess.run(argv, cwd=checkout, env=os.environ | {"JAX_PLATFORMS": "cpu"}, capture_output=True, check=False)
        return report

    def agreement(self, what: str, reports: list[Path]) -> Row:
        mine = _outcomes([Path(self.record["folder"], "junit.xml")])
        plain = _outcomes(reports)
        if not plain:
            raise SystemExit("Plain pytest ran no test, so there is nothing to compare.")
        different = sum(mine.get(test) != plain.get(test) for test in mine | plain)
        return Row(f"{what}: tests of {len(plain):,} whose outcome differs", "Plain pytest", different, 0, 1, "")


def smoke_suite(bench: Bench) -> Iterator[Row]:
    comparison = Comparison(bench)
    reports: list[Path] = []
    with_xdist = timed(lambda: comparison.pytest("-n", "2", *SMOKE_FILES))
    mine = timed(lambda: comparison.ours(SMOKE_FILES))
    in_a_row = timed(lambda: reports.extend(comparison.pytest(file) for file in SMOKE_FILES))
    yield Row("The `smoke` suite", "Four pytest calls in a row", mine, in_a_row, 0.7)
    yield Row("The `smoke` suite", "`pytest -n 2`", mine, with_xdist, 1)
    yield comparison.agreement("The `smoke` suite", reports)


def other_files(bench: Bench) -> Iterator[Row]:
    comparison = Comparison(bench)
    comparison.ours(OTHER_FILES)
    yield comparison.agreement(f"{len(OTHER_FILES)} other files", [comparison.pytest(file) for file in OTHER_FILES])
