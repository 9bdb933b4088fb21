"""XLA's own tests: from a save to its result, one case again, and how well `affected` names a commit's tests."""

import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.bench import WORKBENCH, Bench, Row, Terminal, timed
from workbench.adapters.sources.remotes import find_revision
from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.tree import Tree
from workbench.base.settings import Home
from workbench.features.xla_tests.change import Change
from workbench.features.xla_tests.selection import Selection
from workbench.features.xla_tests.targets.affected import tests_of_file
from workbench.features.xla_tests.targets.graph import Graph
from workbench.features.xla_tests.upstream import Upstream

_TEST = "//xla/runtime:linalg_test"
_ROUNDS = 21
_COMMITS = 150


def _edit(project: Path) -> None:
    """Add a line that changes the compiled code, and that no cache has seen."""
    with (project / "xla/xla/runtime/reduce.cc").open("a") as source:
        source.write(f"long edit_{time.time_ns()}() {{ return 1; }}\n")


def xla_test_loop(bench: Bench) -> Iterator[Row]:
    ours, theirs = bench.folder / "xla-watched", bench.folder / "by-hand-xla"
    for project in (ours, theirs):
        bench.workbench("practice", project)
    recipe: list[str | Path] = [ours, "--xla", ours / "xla"]
    argv = bench.workbench("plan", *recipe, "--test", _TEST)["steps"][-1]["argv"]
    googletest = next(word for word in argv if "GOOGLETEST_PREFIX" in word)
    bare = [argv[0], f"--output_user_root={bench.folder}/by-hand/bazel", "test", googletest, _TEST]
    outputs: list[str] = []
    _edit(ours)
    with Terminal([WORKBENCH, "run", *recipe, "--suite=affected", "--watch"]) as terminal:
        terminal.wait_for("Watching", timeout=900)

        def watched(number: int) -> float:
            # A save comes at any moment between two of the watcher's looks.
            terminal.rest(0.5 + 0.3 * number / _ROUNDS)
            terminal.press("")
            _edit(ours)
            seconds = terminal.wait_for("4 passed on cpu")
            terminal.wait_for("Watching")
            return seconds

        def by_hand(_: int) -> float:
            terminal.rest(0.5)
            _edit(theirs)
            return timed(lambda: outputs.append(bench.run(*bare, cwd=theirs / "xla")))

        mine, bare_seconds = bench.side_by_side(watched, by_hand, rounds=_ROUNDS)
    actions = bench.workbench("show", "last")["build"]["actions_run"]
    bare_actions = sum(map(int, re.findall(r"(\d+) local", outputs[-1])))
    against = "A bare warm `bazel test`"
    yield Row("Under `--watch`, a save to the result of XLA's affected test", against, mine, bare_seconds, 1.7)
    yield Row("… Bazel actions", against, actions, bare_actions, 1, "")
    case = f"{_TEST}::Sum.OddLength"
    records: list[Any] = [
        bench.workbench("rerun", "last", "--test", case, f"--xla-log=all={level}") for level in (1, 2)
    ]
    calls = sum(record["build"] is not None for record in records)
    yield Row("One case again with other logs: runs that called Bazel", "None", calls, 0, 1, "")


def _commits_with_a_test(repository: Repository, tip: str) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each commit that changes one source or header and any googletest file, with those files."""
    log = repository.text("log", "--no-merges", "--name-only", "--no-renames", "--format=%x00%H", "-n5000", tip)
    for entry in log.split("\0")[1:]:
        commit, *files = entry.split()
        tests = [file for file in files if file.endswith("_test.cc")]
        sources = [file for file in files if file.endswith((".cc", ".h")) and file not in tests]
        if tests and len(sources) == 1:
            yield commit, sources[0], tests


def affected_tests(bench: Bench) -> Iterator[Row]:
    """A commit counts as missed even if all its tests are for other vendors' GPUs, and so can never be named."""
    repository, tip = find_revision(Home(), bench.xla, "main")
    missed, counts = 0, []
    for commit, source, test_files in list(_commits_with_a_test(repository, tip))[:_COMMITS]:
        tree = Tree(repository, commit)
        graph = Graph(tree)
        selection = Selection(graph, Upstream(tree).excluded_tags, on_gpu=True)
        selection.add_affected(Change("", None, [source]), depth=1)
        changed = {test.label for file in test_files for test in tests_of_file(graph, file)}
        missed += not changed & selection.chosen.keys()
        counts.append(len(selection.chosen))
    work = "Real commits for whose source file `affected` names none of the changed tests"
    yield Row(work, "All of them", missed, len(counts), 0.25, "")
    yield Row("… the median number of labels", "Ten", statistics.median(counts), 10, 1, "")
