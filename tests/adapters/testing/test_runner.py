"""The runner, with real pytest. A test has real JAX on the CPU where JAX could make a difference."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest

from tests.support.planning import plan_for
from tests.support.repos import Repo, jax_files
from workbench.adapters.testing.junit import junit_xml
from workbench.adapters.testing.results import Results, by_cause, read_results
from workbench.adapters.testing.runner import Runner
from workbench.features.jax_tests.model import JaxTestPlan

HUNDRED = """
import ctypes, os, pathlib, pytest

@pytest.mark.parametrize("n", range(100))
def test_case(n):
    libc = ctypes.PyDLL(None)
    if n == 10:
        libc.write(2, b"native last words\\n", 18)
        ctypes.string_at(0)
    if n == 30:
        libc.abort()
    if n == 50:
        mutex = ctypes.create_string_buffer(64)
        libc.pthread_mutex_lock(mutex)
        libc.pthread_mutex_lock(mutex)
    if n == 70 and not (seen := pathlib.Path("seen")).exists():
        seen.touch()
        raise RuntimeError("only the first time")
    assert n != 99
"""


@pytest.fixture
def run(home, tmp_path, stand_in_python):
    """Plans as a run would, and then runs the tests in the repository itself."""

    def run_tests(files, *, python=stand_in_python, on_cpu=True, prepare=lambda _runner: None, **flags):
        repo = Repo(tmp_path / "jax", jax_files() | {f"tests/{name}": text for name, text in files.items()})
        flags = {
            "backend": "cpu",
            "test": [f"tests/{name}" for name in files if "_test" in name],
            "test_workers": 2,
        } | flags
        job = plan_for(home, jax=repo, build="none", prebuilt_version="0.10.2", into=python, **flags)[JaxTestPlan].tests
        step = msgspec.structs.replace(job.step, cwd=str(repo))
        if on_cpu:
            # There is no GPU behind a stand-in's masks.
            step.argv[2], step.env["JAX_PLATFORMS"] = "cpu", "cpu"
        runner = Runner(msgspec.structs.replace(job, step=step), Results(tmp_path / "results.jsonl"), print)
        prepare(runner)
        runner.run()
        return runner

    return run_tests


def outcomes(runner):
    return {
        test.rpartition("::")[2]: result.outcome for test, result in read_results(runner.results.path).tests.items()
    }


def test_a_hundred_tests_get_a_hundred_right_outcomes(run, jax_python):
    runner = run({"a_test.py": HUNDRED}, python=jax_python, test_timeout=3)
    special = {10: "crashed", 30: "crashed", 50: "timed_out", 70: "flaky", 99: "failed"}
    expected = {f"test_case[{n}]": special.get(n, "passed") for n in range(100)}
    assert outcomes(runner) == expected
    assert runner.counts().by_outcome() == {"passed": 95, "failed": 1, "crashed": 2, "timed_out": 1, "flaky": 1}

    junit = ElementTree.fromstring(junit_xml(runner.results))
    assert {
        case.get("name"): case.find("properties/property").get("value") for case in junit.iter("testcase")
    } == expected
    assert [junit.get(name) for name in ("tests", "failures", "errors")] == ["100", "1", "3"]

    segfault, abort, hang, failure = (
        runner.results.tests[f"tests/a_test.py::test_case[{n}]"] for n in (10, 30, 50, 99)
    )
    assert "SIGSEGV" in segfault.message and "native last words" in segfault.output
    assert all("in test_case" in result.output for result in (segfault, abort, hang))
    repeated = subprocess.run(failure.command, shell=True, capture_output=True, text=True)
    assert failure.attempts == 2
    assert "1 failed" in repeated.stdout


def test_an_out_of_memory_kill_keeps_its_name_and_stack(run):
    source = (
        "import os, time\ndef test_hog():\n    time.sleep(1)\n    os.kill(os.getpid(), 9)\ndef test_after(): pass\n"
    )
    runner = run({"a_test.py": source}, retries=0, prepare=lambda runner: setattr(runner, "memory_alarm", 1))
    killed = runner.results.tests["tests/a_test.py::test_hog"]
    assert outcomes(runner) == {"test_hog": "crashed", "test_after": "passed"}
    assert "lack of memory" in killed.message and "in test_hog" in killed.output


def test_every_other_way_to_end_has_its_outcome(run, tmp_path):
    mixed = """
import pytest, unittest
@pytest.fixture
def broken(): raise OSError("no setup")
@pytest.fixture
def messy():
    yield
    raise OSError("no teardown")
def test_setup(broken): pass
def test_teardown(messy): pass
def test_skip(): pytest.skip("no need")
@pytest.mark.xfail
def test_expected(): assert False
def test_old(): assert False
class Case(unittest.TestCase):
    def test_sub(self):
        for n in range(2):
            with self.subTest(n=n): self.assertEqual(n, 1)
"""
    (known := tmp_path / "known.toml").write_text('[[failure]]\ntest = "tests/a_test.py::test_o*"\njax = "0.10"\n')
    files = {
        "a_test.py": mixed,
        "b_test.py": "import no_such_module\n",
        "c_test.py": "import os\nos.abort()\n",
        "d_test.py": "import atexit, os\natexit.register(os.abort)\ndef test_fine(): pass\n",
    }
    assert outcomes(run(files, retries=0, known_failures=known)) == {
        "test_setup": "error", "test_teardown": "error", "test_skip": "skipped", "test_expected": "skipped",
        "test_old": "known_failed", "test_sub": "failed", "tests/b_test.py": "error", "tests/c_test.py": "error",
        "test_fine": "passed", "(exit)": "error",
    }  # fmt: skip


def test_a_retry_gets_a_process_that_no_failure_has_poisoned(run):
    source = (
        "state = []\ndef test_poison():\n    state.append(1)\n    assert False\ndef test_victim(): assert not state\n"
    )
    runner = run({"a_test.py": source})
    assert outcomes(runner) == {"test_poison": "failed", "test_victim": "flaky"}
    assert [cause for cause, _ in by_cause(runner.results.with_outcome("failed"))] == ["assert False"]


def test_stopping_early_leaves_the_rest_not_run(run):
    runner = run({"a_test.py": "def test_a(): assert False\ndef test_b(): pass\n"}, pytest_option=["-x"])
    assert outcomes(runner) == {"test_a": "failed", "test_b": "not_run"}
    assert runner.problem == "pytest was told to stop early"


def test_a_file_that_never_starts_a_backend_still_can_not_pass_on_the_cpu(run, jax_python):
    files = {"a_test.py": "def test_pure(): pass\n"}
    runner = run(files, python=jax_python, on_cpu=False, backend="rocm", set_env=["JAX_PLATFORMS=cpu"])
    assert outcomes(runner) == {"test_pure": "not_run"}
    assert runner.problem == "JAX runs on cpu, not on rocm"
    assert runner.counts().backend == "cpu"


def test_evidence_is_taken_after_collection_from_the_installed_jax(run, jax_python):
    source = """
import jax, pytest
jax.config.update("jax_num_cpu_devices", 3)
@pytest.mark.parametrize("n", range(3))
def test_devices(n):
    if n: pytest.skip("not today")
"""
    files = {"a_test.py": source, "../jax/__init__.py": "raise SystemExit('the checkout')", "../conftest.py": ""}
    runner = run(files, python=jax_python)
    (evidence,) = runner.results.evidence
    assert evidence.backend == "cpu"
    assert len(evidence.devices) == 3
    assert "site-packages" in evidence.jax
    assert any("libjax_common" in library for library in evidence.libraries)
    assert runner.results.mostly_skipped() == ["tests/a_test.py skipped 2 of 3 tests: not today (2)"]


@pytest.mark.parametrize("package", ["jax", "jaxlib", "jax_plugins/xla_rocm7"])
def test_a_conftest_that_puts_another_checkout_first_stops_the_run(run, tmp_path, jax_python, package):
    other = tmp_path / "other" / package
    if package == "jax":
        shutil.copytree(next(Path(jax_python).parent.parent.glob("lib/*/site-packages/jax")), other)
    else:
        other.mkdir(parents=True)
        (other / "__init__.py").write_text("def initialize(): pass\n")
    conftest = f"import sys\nsys.path.insert(0, {str(tmp_path / 'other')!r})\n"
    runner = run({"a_test.py": "def test_a(): pass\n", "conftest.py": conftest}, python=jax_python)
    assert outcomes(runner) == {"test_a": "not_run"}
    assert f"was imported from {other}/__init__.py, not from the installed wheel" in runner.problem


def test_a_long_file_is_shared_and_no_test_runs_twice(run, tmp_path):
    source = f"""
import os, pytest, time
@pytest.mark.parametrize("n", range(60))
def test_slow(n):
    with open({str(tmp_path / "ran")!r}, "a") as ran: print(n, os.getpid(), file=ran)
    time.sleep(0.4 if len({{line.split()[1] for line in open(ran.name)}}) < 2 else 0)
"""
    run({"a_test.py": source})
    numbers, pids = zip(*map(str.split, (tmp_path / "ran").read_text().splitlines()), strict=True)
    assert Counter(map(int, numbers)) == Counter(range(60))
    # A lane that has finished its half may come to help again.
    assert len(set(pids)) >= 2


@pytest.mark.parametrize(
    ("mask", "flags", "granted"),
    [
        ({"ROCR_VISIBLE_DEVICES": "4,6"}, {}, ["4", "6"]),
        ({"HIP_VISIBLE_DEVICES": "3"}, {}, ["3"]),
        ({}, {"gpus": "5,7"}, ["5", "7"]),
    ],
)
def test_real_processes_see_only_the_granted_gpus(run, machine, monkeypatch, tmp_path, mask, flags, granted):
    machine.gpus(*["gfx942"] * 8)
    for name, value in mask.items():
        monkeypatch.setenv(name, value)
    note = f"""
import json, os, pytest
def note(kind):
    masks = [os.environ[name] for name in ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")]
    with open({str(tmp_path / "seen")!r}, "a") as seen: print(json.dumps([kind, *masks]), file=seen)
"""
    single, marked = (
        "def test_one(): note('single')\n",
        "@pytest.mark.multiaccelerator\ndef test_all(): note('multi')\n",
    )
    files = {
        "a_test.py": note + marked + single,
        "b_test.py": note + single,
        "multi_device_test.py": note + "def test_x(): note('multi')\n",
    }
    run(files, backend="rocm", **flags)
    seen = [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]
    together = [",".join(granted), ",".join(map(str, range(len(granted))))]
    assert {(rocr, hip) for kind, rocr, hip in seen if kind == "single"} == {(device, "0") for device in granted}
    assert [masks for kind, *masks in seen if kind == "multi"] == [together, together]
    if len(granted) > 1:
        assert [kind for kind, *_ in seen] == ["single", "single", "multi", "multi"]
