"""JAX's tests as a run's last stage, under the real command line and with the published wheels."""

from pathlib import Path

import pytest

from tests.support.command_line import CommandLine, wait_until
from tests.support.repos import Repo, jax_files

PUBLISHED = ["--build=none", "--prebuilt-version=0.10.2", "--backend=cpu", "--test-workers=1", "--retries=0"]
PASSING = "def test_a(): pass\ndef test_b(): pass\n"


@pytest.fixture
def workbench(warm_home, tmp_path):
    return CommandLine(warm_home, tmp_path)


def flags_for(tmp_path, files):
    repo = Repo(tmp_path / "jax", jax_files() | {f"tests/mine/{name}": text for name, text in files.items()})
    return [*PUBLISHED, f"--jax={repo}"]


def outcomes(workbench, record):
    tests = workbench.json("results", record["id"])["tests"]
    return {test["id"].removeprefix("tests/mine/"): test["outcome"] for test in tests}


def test_files_that_a_cancel_kept_from_running_are_counted_and_repeated(workbench, tmp_path):
    # The largest file goes first.
    waiting = f"""import os, time
def test_wait():
    if not os.path.exists({str(tmp_path / "began")!r}):
        os.mkdir({str(tmp_path / "began")!r})
        time.sleep(999)
"""
    flags = flags_for(tmp_path, {"a_test.py": waiting, "b [1]_test.py": PASSING, "c_test.py": PASSING})
    names = [f"--test=tests/mine/{name}" for name in ("a_test.py", "b [1]_test.py", "c_test.py::test_b")]
    number = workbench.json("run", *flags, *names, "--detach")["id"]
    wait_until((tmp_path / "began").exists)
    cancelled = workbench.json("cancel", number)
    assert cancelled["tests"]["not_run"] == 3
    assert 'errors="3"' in Path(cancelled["folder"], "junit.xml").read_text()
    expected = ["a_test.py::test_wait", "b [1]_test.py::test_a", "b [1]_test.py::test_b", "c_test.py::test_b"]
    assert outcomes(workbench, workbench.json("rerun", number, "--failed")) == dict.fromkeys(expected, "passed")

    # Version 0.1.0 did not store what was asked for.
    results = Path(cancelled["folder"], "results.jsonl")
    asked, *rest = results.read_text().splitlines(keepends=True)
    assert '"asked"' in asked
    results.write_text("".join(rest))
    assert outcomes(workbench, workbench.json("rerun", number, "--failed")) == dict.fromkeys(expected, "passed")


def test_a_run_that_skips_every_test_fails_and_says_why(workbench, tmp_path):
    flags = flags_for(tmp_path, {"a_test.py": "import pytest\ndef test_a(): pytest.skip('needs 2 GPUs')\n"})
    said = workbench("run", *flags, "--test=tests/mine", code=1).stdout
    assert "Every test was skipped, so nothing was tested: needs 2 GPUs" in said
