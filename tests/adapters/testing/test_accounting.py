"""Every file and test that was asked for is accounted for. Real pytest, and a stand-in for jax that imports at once."""

import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from tests.support.stand_ins import STAND_IN_JAX
from workbench.adapters.envs.environment import INSIDE
from workbench.adapters.testing.job import TestJob
from workbench.adapters.testing.junit import junit_xml
from workbench.adapters.testing.lanes import Lane
from workbench.adapters.testing.results import Results, read_results
from workbench.adapters.testing.runner import Runner
from workbench.adapters.testing.selection import Selection
from workbench.adapters.testing.verdict import failure_of
from workbench.base.process import Step

PASSING = "def test_a(): pass\ndef test_b(): pass\n"


@pytest.fixture
def run(tmp_path_factory):
    """Returns the results as they were stored, the verdict, and the log."""

    def run_files(files, *options, names=None, cancel_after=None, memory_alarm=None, **changes):
        root = tmp_path_factory.mktemp("run")
        for name, text in {
            "lent/jax.py": STAND_IN_JAX,
            **{f"checkout/{name}": text for name, text in files.items()},
        }.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        options = ["--import-mode=importlib", "-p", "no:cacheprovider", *options]
        argv = [sys.executable, str(INSIDE / "workbench_pytest.py"), "cpu", "--capture=no", "--quiet", *options]
        variables = {"PYTHONPATH": str(root / "lent"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        selection = Selection({file: [] for file in files if file.endswith("_test.py")} | (names or {}))
        job = TestJob(
            selection, Step("test", str(root / "checkout"), argv, variables), "cpu",
            **{"lanes": [Lane("1"), Lane("2")], "timeout": 60, "retries": 0, **changes},
            plain_pytest=[sys.executable, "-m", "pytest", *options],
        )  # fmt: skip
        path, log = root / "results.jsonl", []

        def is_cancelled():
            return cancel_after is not None and path.read_bytes().count(b"\n") > cancel_after

        runner = Runner(job, Results(path), log.append, is_cancelled)
        runner.memory_alarm = memory_alarm or runner.memory_alarm
        runner.run()
        stored = read_results(path)
        assert stored.counts("cpu") == runner.counts()
        return stored, failure_of(stored, runner.problem, 1), "\n".join(log)

    return run_files


def outcomes(results):
    return {test: result.outcome for test, result in results.tests.items()}


@pytest.mark.parametrize(
    ("top", "message", "signal_name"),
    [
        ("sys.exit('no librccl')", "SystemExit: no librccl", ""),
        ("sys.exit(0)", "SystemExit: 0", ""),
        ("pytest.exit('not here', returncode=0)", "not here", ""),
        ("raise KeyboardInterrupt", "KeyboardInterrupt", ""),
        ("os._exit(0)", "exit code 0", ""),
        ("os.abort()", "SIGABRT", "SIGABRT"),
    ],
)
def test_a_file_that_exits_as_it_is_imported_is_an_error(run, top, message, signal_name):
    results, failure, _ = run({"a_test.py": f"import os, pytest, sys\n{top}\n{PASSING}"})
    (result,) = results.tests.values()
    assert result.id == "a_test.py"
    assert result.outcome == "error"
    assert result.signal == signal_name
    assert failure.kind == "test"
    assert message in result.message


@pytest.mark.parametrize("file", ["tests/a b[1]_test.py", "tests/x[2]/it's_test.py", "a::b_test.py", "-x_test.py"])
def test_an_oddly_named_file_runs_alone_and_can_be_repeated(run, file):
    files = {file: "def test_a(): assert False\n", "tests/a b1_test.py": "def test_a(): pass\n"}
    results, _, _ = run(files)
    assert outcomes(results) == {f"{file}::test_a": "failed", "tests/a b1_test.py::test_a": "passed"}
    repeated = subprocess.run(results.tests[f"{file}::test_a"].command, shell=True, capture_output=True, text=True)
    assert "1 failed in" in repeated.stdout
    suites = ElementTree.fromstring(junit_xml(results))
    assert {suite.get("name"): suite.find("testcase").get("name") for suite in suites} == dict.fromkeys(files, "test_a")


def test_files_of_one_name_under_settings_of_their_own_stay_apart(run):
    files = {"x/a_test.py": "def test_a(): assert False\n", "y/a_test.py": "def test_a(): pass\n"}
    results, _, _ = run(files | {"x/pytest.ini": "", "y/pytest.ini": ""})
    assert outcomes(results) == {"x/a_test.py::test_a": "failed", "y/a_test.py::test_a": "passed"}


def test_a_file_that_is_not_there_or_whose_conftest_fails_is_an_error(run):
    files = {"x/a_test.py": PASSING, "x/conftest.py": "import sys\nsys.exit(0)\n"}
    results, _, _ = run(files, names={"gone_test.py": ["gone_test.py::test_a"]})
    assert outcomes(results) == {"x/a_test.py": "error", "gone_test.py": "error"}


def test_a_mistyped_name_is_an_error_with_k_and_beside_its_whole_file(run):
    names = {
        "a_test.py": ["a_test.py::test_a", "a_test.py::test_b", "a_test.py::test_typo"],
        "b_test.py": ["b_test.py", "b_test.py::test_typo"],
        "c_test.py": ["c_test.py::test_b"],
    }
    results, _, log = run(dict.fromkeys(names, PASSING), "-k", "test_a", names=names)
    assert outcomes(results) == {
        "a_test.py::test_a": "passed", "a_test.py::test_typo": "error",
        "b_test.py::test_a": "passed", "b_test.py::test_typo": "error",
    }  # fmt: skip
    assert [result.missing for result in results.with_outcome("error")] == [True, True]
    assert "c_test.py: -k or another pytest option leaves out every test" in log


def test_a_run_that_skips_everything_fails_and_says_why(run):
    files = {
        "a_test.py": "import pytest\ndef test_a(): pytest.skip('needs 2 GPUs')\n",
        "b_test.py": "import pytest\npytest.skip('no triton', allow_module_level=True)\n",
        "c_test.py": "",
    }
    _, failure, _ = run(files)
    assert all(words in failure.message for words in ("Every test was skipped", "needs 2 GPUs", "no triton", "no test"))


def test_a_forked_child_ends_as_it_would_in_python_and_only_the_parent_is_recorded(run):
    source = """
import os, sys, unittest
if not (pid := os.fork()): sys.exit(0)
os.waitpid(pid, 0)
def code_of(pid): return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
def test_child_returns():
    if pid := os.fork():
        assert code_of(pid) == 0
        assert False, "the parent"
def test_child_raises():
    assert (pid := os.fork())
    assert code_of(pid) == 1
class Case(unittest.TestCase):
    def test_child_exits(self):
        if not (pid := os.fork()): sys.exit(7)
        assert code_of(pid) == 7
"""
    results, _, _ = run({"a_test.py": source})
    assert list(outcomes(results).values()) == ["failed", "passed", "passed"]
    assert "the parent" in results.tests["a_test.py::test_child_returns"].message


def test_the_memory_alarm_does_not_kill_a_process_that_is_exiting(run):
    # A C library's exit handler runs after Python has taken its signal handlers away.
    source = f"""
import ctypes
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc["raise"], {signal.SIGUSR1.value}, None)
libc.__cxa_atexit(libc.usleep, 500_000, None)
def test_a(): pass
"""
    results, failure, _ = run({"a_test.py": source}, memory_alarm=1)
    assert outcomes(results) == {"a_test.py::test_a": "passed"}
    assert failure is None


def test_stopping_at_the_first_failure_is_the_tests_fault_and_a_lost_backend_is_not(run):
    failing = "def test_a(): assert False\ndef test_b(): pass\n"
    assert run({"a_test.py": failing}, "-x")[1].kind == "test"
    losing = "import jax\ndef test_a():\n    open(jax.__file__, 'a').write('del devices')\n    assert False\n"
    assert run({"a_test.py": losing}, retries=1)[1].kind == "infrastructure"


# By kind of file: its source, and the outcome of each test. The name "" is the file itself.
KINDS = {
    "passing": (PASSING, {"test_a": "passed", "test_b": "passed"}),
    "skipping": ("def test_a(): pytest.skip('no')\n", {"test_a": "skipped"}),
    "empty": ("", {"": "skipped"}),
    "flaky": (
        "def test_a():\n    if not os.path.exists(seen := __file__ + '~'):\n        os.mkdir(seen)\n        1 / 0\n",
        {"test_a": "flaky"},
    ),
    "known": ("def test_known(): assert False\n", {"test_known": "known_failed"}),
    "failing": ("def test_a(): assert False\ndef test_b(): pass\n", {"test_a": "failed", "test_b": "passed"}),
    "exiting": (f"sys.exit(0)\n{PASSING}", {"": "error"}),
    "exiting in a test": ("def test_a(): os._exit(0)\ndef test_b(): pass\n", {"test_a": "crashed", "test_b": "passed"}),
    "crashing": ("def test_a(): pass\ndef test_b(): os.abort()\n", {"test_a": "passed", "test_b": "crashed"}),
    "crashing at exit": ("atexit.register(os.abort)\ndef test_a(): pass\n", {"test_a": "passed", "(exit)": "error"}),
    "hanging": ("def test_a(): time.sleep(999)\n", {"test_a": "timed_out"}),
    "forking": ("def test_a():\n    if os.fork(): os.wait(); assert False\n", {"test_a": "failed"}),
}
HARMLESS = ["passing", "skipping", "empty", "flaky", "known"]
NAMES = ["plain", "a b[1]", "é*?", "x[/y", "a::b", "-'\"$"]


# Each example starts processes, so shrinking would take minutes.
@settings(
    max_examples=30,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    # Half of the files are harmless, or hardly any mix would come near a pass.
    mix=st.lists(
        st.tuples(st.sampled_from(NAMES), st.sampled_from(HARMLESS) | st.sampled_from(list(KINDS))),
        min_size=1,
        max_size=4,
    ),
    cancel_after=st.none() | st.integers(0, 12),
    lanes=st.integers(1, 2),
)
@example(mix=list(zip(NAMES * 2, KINDS, strict=True)), cancel_after=None, lanes=2)
@example(mix=[("plain", "passing"), ("plain", "passing")], cancel_after=4, lanes=1)
def test_a_run_passes_only_if_all_that_was_asked_for_ran_well(run, mix, cancel_after, lanes):
    files, expected = {}, {}
    for number, (name, kind) in enumerate(mix):
        file, (source, tests) = f"tests/{name}{number}_test.py", KINDS[kind]
        files[file] = f"import atexit, os, pytest, sys, time\n{source}"
        expected[file] = {f"{file}::{test}".removesuffix("::"): outcome for test, outcome in tests.items()}
    results, failure, _ = run(
        files,
        cancel_after=cancel_after,
        lanes=[Lane(str(number)) for number in range(lanes)],
        timeout=2 if any(kind == "hanging" for _, kind in mix) else 60,
        retries=1,
        known_failures={"*::test_known": "on the list"},
    )
    found = outcomes(results)
    whole = {test: outcome for tests in expected.values() for test, outcome in tests.items()}
    assert results.by_file().keys() == files.keys()
    if cancel_after is None:
        assert found == whole
    else:
        # A process that a cancel kills after its last test never gets to its exit.
        whole = {test: outcome for test, outcome in whole.items() if test in found or not test.endswith("(exit)")}
    for file, tests in expected.items():
        if found.get(file) != "not_run":
            assert tests.keys() & whole.keys() <= found.keys()
    ran_well = set(whole.values()) <= {"passed", "skipped", "flaky", "known_failed"}
    should_pass = found == whole and ran_well and set(whole.values()) != {"skipped"}
    assert (failure is None) == should_pass


def test_a_bare_folder_named_jax_stops_the_run_with_its_reason(run):
    conftest = "import sys, types\nsys.modules['jax'] = types.ModuleType('jax')\nsys.modules['jax'].__file__ = None\n"
    results, failure, _log = run({"a_test.py": PASSING, "conftest.py": conftest})
    assert set(outcomes(results).values()) == {"not_run"}
    assert "JAX could not start cpu (AttributeError" in failure.message
