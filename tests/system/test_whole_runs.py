"""The whole path on the practice project: real git, real Bazel, real JAX."""

import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from tests.support.command_line import PROGRAM, wait_until
from tests.support.downloads import UV_CACHE
from tests.support.practice import ADD, REDUCE, TOTAL, Practice, is_gone
from tests.support.repos import Repo
from workbench.adapters.bazel.server import bazel_server
from workbench.base.settings import Home
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.places import file_to_edit, find_excerpt


@pytest.fixture(scope="module")
def first_run(warm_home, tmp_path_factory):
    """The project's own recipe, run by a new interpreter as a user's command is."""
    return Practice(warm_home, tmp_path_factory.mktemp("first"), through=["env"], test_workers=None).run()


@pytest.fixture
def practice(warm_home, tmp_path, first_run):
    return Practice(warm_home, tmp_path)


@pytest.mark.first_run
def test_a_first_run_is_green_and_its_record_has_the_contracts_fields(first_run):
    assert [(stage["name"], stage["status"]) for stage in first_run["stages"]] == [
        (name, "passed") for name in ("sources", "build", "install", "smoke", "test")
    ]
    assert first_run["tests"] == {
        "backend": "cpu",
        "passed": 8,
        "failed": 0,
        "skipped": 0,
        "crashed": 0,
        "timed_out": 0,
        "flaky": 0,
        "errors": 0,
        "known_failed": 0,
        "not_run": 0,
    }
    names = [Path(wheel["file"]).name.split("-")[:2] for wheel in first_run["wheels"]]
    assert names == [
        ["jax", "0.10.2"],
        ["jaxlib", "0.10.2"],
        ["jax_practice_plugin", "0.1.0"],
        ["jax_practice_pjrt", "0.1.0"],
    ]
    assert {"repo", "commit", "tree", "edited"} <= set(first_run["sources"]["xla"])
    assert first_run["build"]["actions_run"] == 9
    assert first_run["findings"] == []
    assert Path(first_run["env"]["python"]).exists()


def test_an_uncommitted_edit_is_built_and_fails_a_test(practice, first_run):
    practice.xla.replace(REDUCE, "if (size % 2 == 1)", "if (size % 2 == 7)")
    before = practice.xla.fingerprint()
    assert "uncommitted edits. They are not built" in practice("plan", "p").stdout
    record = practice.run("--xla", practice.xla, code=1)
    assert record["sources"]["xla"]["edited"] is True
    assert record["tests"]["failed"] == 1
    assert record["tests"]["passed"] == 7
    assert record["build"]["actions_run"] == 3
    assert practice.xla.fingerprint() == before

    comparison = practice.json("compare", first_run["id"], record["id"])
    assert comparison["newly_failing"] == [TOTAL]
    assert comparison["fixed"] == []
    assert {"xla", "pjrt wheel"} <= {difference["what"] for difference in comparison["differences"]}
    assert "1 newly failing" in practice("show", "last").stdout

    practice.xla.git("checkout", ".")
    again = practice.json("rerun", "last", "--failed", code=1)
    assert [test["id"] for test in practice.json("results", "last")["tests"]] == [TOTAL]
    assert again["build"] is None

    fixed = practice.run("--xla", practice.xla)
    assert [wheel["origin"] for wheel in fixed["wheels"][2:]] == ["stored"] * 2
    assert fixed["build"] is None
    log = practice("logs", "last").stdout
    assert log.index(f"PASSED {TOTAL}") < log.index("PASSED tests/linalg_test.py::test_trace"), (
        "last time's failure goes first"
    )
    assert "The smoke test passed before" in log
    assert fixed["stages"][-1]["expected_seconds"] > 0


def test_an_edit_to_a_test_calls_no_bazel_and_selecting_nothing_never_passes(practice):
    practice.jax.write({"tests/new_test.py": "def test_new(): pass\n"})
    record = practice.run("-k", "test_new")
    assert record["build"] is None
    assert record["tests"]["passed"] == 1
    assert (
        practice.run("-k", "nothing", "--test=tests/new_test.py", code=1)["error"]["message"] == "No test was selected."
    )


def test_the_history_has_a_wrong_result_and_environments_switch_between_runs(practice):
    good = practice.run("--jax=known-good")
    bad = practice.run("--jax=known-bad", "--retries=0", code=1)
    assert [test["id"] for test in practice.json("results", "last", "--failed")["tests"]] == [TOTAL]

    def total_of_seven():
        program = "import jax_practice_plugin as p, numpy; print(p.total(numpy.ones(7)))"
        return float(subprocess.check_output([bad["env"]["python"], "-c", program]))

    practice("switch", bad["env"]["name"], good["id"])
    assert total_of_seven() == 7
    practice("switch", bad["env"]["name"], "--back")
    assert total_of_seven() == 6
    removed = {item["what"] for item in practice.json("gc", "--limit=0", "--dry-run")["remove"]}
    assert not any(name.startswith(("jax-", "jaxlib-")) for name in removed)


def test_a_compile_error_leads_to_the_users_own_file(practice):
    practice.xla.git("checkout", "-q", "does-not-compile")
    record = practice.run("--xla", practice.xla, code=1)
    first = practice.json("explain", "last")["findings"][0]
    assert first["id"] == "compile-error"
    assert "depth" in first["cause"]
    assert record["env"] is None
    assert record["tests"] is None
    assert "error:" in practice("logs", "last").stdout.splitlines()[first["line"] - 1]
    folder = RunFolder(Home(practice.home), record["id"])
    place = file_to_edit(folder, folder.record(), find_excerpt(folder, folder.record(), None))
    assert place.path == f"{practice.xla}/xla/runtime/matmul.cc"
    assert "depth" in Path(place.path).read_text().splitlines()[place.line - 1]


def test_cancel_stops_the_action_and_leaves_the_server_warm(practice):
    practice.make_the_build_hang()
    number = practice.run("--xla", practice.xla, "--detach")["id"]
    action = wait_until(practice.hanging_action)
    server = practice.server()
    assert wait_until(lambda: practice.json("show", number)["progress"]["total"]) > 0
    assert practice.json("cancel", number)["status"] == "cancelled"
    wait_until(lambda: is_gone(action), 10)

    practice.xla.git("checkout", ".")
    practice.xla.replace(ADD, "#include", "// after a cancel\n#include")
    assert practice.run("--xla", practice.xla, "--until=build")["build"]["actions_run"] > 0
    assert practice.server() == server


def test_a_cancel_among_the_tests_still_writes_junit(practice):
    practice.jax.write({"tests/slow_test.py": "import time\ndef test_a(): pass\ndef test_b(): time.sleep(999)\n"})
    number = practice.run("--test=tests/slow_test.py", "--detach")["id"]
    wait_until(lambda: (practice.json("show", number)["tests"] or {}).get("passed"))
    record = practice.json("cancel", number)
    assert record["status"] == "cancelled"
    assert record["tests"]["not_run"] == 1
    assert ElementTree.parse(Path(record["folder"], "junit.xml")).getroot().get("tests") == "2"


def test_watch_runs_on_save_and_a_newer_save_replaces_a_stale_run(practice):
    last = practice.json("show", "last")["id"]
    practice.make_the_build_hang()
    argv = [*PROGRAM, "run", "p", "--xla", str(practice.xla), "--watch", "--until=install"]
    # A shell that starts pytest in the background has it ignore interrupts, and children inherit that.
    argv = ["env", "--default-signal=INT", *argv]
    watcher = subprocess.Popen(
        argv, cwd=practice.cwd, env=practice.environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        wait_until(practice.hanging_action)
        practice.xla.git("checkout", ".")
        assert practice.json("wait", last + 1, code=130)["status"] == "cancelled"
        wait_until(lambda: practice.json("show", "last")["id"] == last + 2)
        assert practice.json("wait", last + 2)["status"] == "passed"
        (practice.xla.path / ADD).touch()
        time.sleep(1.5)
        assert practice.json("show", "last")["id"] == last + 2
    finally:
        watcher.send_signal(signal.SIGINT)
    assert watcher.wait(30) == 130


def test_what_a_lost_run_left_building_is_stopped_by_the_next(practice):
    practice.make_the_build_hang()
    number = practice.run("--xla", practice.xla, "--detach")["id"]
    action = wait_until(practice.hanging_action)
    psutil.Process(practice.json("show", number)["pid"]).kill()
    assert practice.json("wait", number, code=1)["status"] == "lost"

    practice.xla.git("checkout", ".")
    practice.xla.replace(ADD, "#include", "// after a loss\n#include")
    assert practice.run("--xla", practice.xla, "--until=build")["status"] == "passed"
    assert is_gone(action)


def test_the_script_does_the_same_without_the_workbench(practice, downloads, tmp_path):
    # The script still installs everything, but its packages are not downloaded again.
    work = tmp_path / "workbench-script"
    (work / "conda").mkdir(parents=True)
    (work / "conda/packages").symlink_to(downloads / "cache/build/tools/packages")
    (work / "uv-cache").symlink_to(UV_CACHE)
    practice.xla.replace(ADD, "x.data[i] + y.data[i]", "x.data[i] - y.data[i]")
    script = practice("plan", "p", "--xla", practice.xla, "--script").stdout
    assert str(Path(practice.home)) not in script
    assert str(Path(__file__).parents[2]) not in script
    try:
        done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    finally:
        for base in work.glob("slot/bazel-*"):
            if server := bazel_server(base):
                server.kill()
    assert done.returncode == 1, done.stderr[-2000:]
    assert "2 failed, 2 passed" in done.stdout, done.stderr[-2000:]
    assert "4 passed" in done.stdout, done.stderr[-2000:]


def test_practice_never_overwrites(cli, tmp_path):
    Repo(tmp_path / "p").write({"xla/mine": "keep"})
    assert "already exists" in cli.refuses("practice", "p")
    assert [path.name for path in (tmp_path / "p").rglob("*")] == ["xla", "mine"]
