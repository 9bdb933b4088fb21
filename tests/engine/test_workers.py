"""Real workers, on a build script that stands in for the C++ build."""

import io
import os
import signal
import tarfile

import pytest

from tests.support.command_line import wait_until
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import make_wheel, rocm_tree, serve
from workbench.adapters.store.wheels import Store
from workbench.features.environments.cleanup import clean_up

ROOM = ["--skip-check=disk,memory"]
BUILD = ["--build=jaxlib,plugin,pjrt", "--until=build", *ROOM]
HOLD = "import time\nprint('[7 / 9] Compiling', flush=True)\nwhile not os.path.exists({go!r}): time.sleep(0.02)\n"


@pytest.fixture
def jax(tmp_path, machine):
    return Repo(tmp_path / "jax", jax_files())


def held(cli, jax, tmp_path):
    """A run that is building, and stays so until the file `go` exists."""
    jax.write({"behaviour.py": HOLD.format(go=str(tmp_path / "go"))})
    number = cli.json("run", "--jax", jax, *BUILD, "--detach")["id"]
    wait_until(lambda: (cli.json("show", number)["progress"] or {}).get("total"))
    return cli.json("show", number)


@pytest.mark.parametrize(
    ("behaviour", "expected"),
    [
        ("kinds.remove('pjrt')", "made no jax-rocm7-pjrt 0.10.2 wheel"),
        ("version += '.dev0+selfbuilt'", "left only jax_rocm7_pjrt-0.10.2.dev0"),
        ("version = '0.9.0'", "made no jaxlib 0.10.2 wheel"),
        ("abi = 'cp39'", "made no jaxlib 0.10.2 wheel"),
        ("package = 'jax_rocm10'", "made no jax-rocm7-plugin"),
        ("sys.exit(3)", "ended with exit code 3"),
    ],
)
def test_a_build_passes_only_with_the_expected_wheels(cli, jax, behaviour, expected):
    jax.write({"behaviour.py": behaviour})
    record = cli.json("run", "--jax", jax, *BUILD, code=1)
    assert expected in record["error"]["message"]
    assert ([stage["status"] for stage in record["stages"]], cli.json("wheels")) == (["passed", "failed"], [])


def test_wheels_that_build_py_does_not_copy_are_found_but_never_stale_ones(cli, jax):
    dist = "bazel-bin/jaxlib/tools/dist"
    jax.write({"behaviour.py": f"output = {dist!r}"})
    assert [wheel["origin"] for wheel in cli.json("run", "--jax", jax, *BUILD)["wheels"]] == ["built"] * 3
    jax.write({"behaviour.py": f"import shutil\nshutil.copytree({dist!r}, output, dirs_exist_ok=True)\nkinds = []"})
    assert "left by an earlier build" in cli.json("run", "--jax", jax, *BUILD, code=1)["error"]["message"]
    jax.write({"behaviour.py": f"for name in os.listdir({dist!r}): print('  {dist}/' + name)\nkinds = []"})
    assert cli.json("run", "--jax", jax, *BUILD)["status"] == "passed"


def test_a_second_run_queues_says_why_and_takes_the_first_ones_wheels(cli, jax, tmp_path, home):
    first = held(cli, jax, tmp_path)
    assert (first["status"], first["progress"]["done"], first["progress"]["total"]) == ("running", 7, 9)
    cli("run", "--jax", jax, *BUILD, "--detach")
    assert wait_until(lambda: cli.json("show", 2)["waiting_for"]) == "the build folder, which run 1 is using"
    assert cli.json("show", 2)["status"] == "queued"
    jax.write({"behaviour.py": "sys.exit('an edit during the build')"})
    (tmp_path / "go").touch()
    assert [cli.json("wait", number)["wheels"][0]["origin"] for number in (1, 2)] == ["built", "stored"]


def test_a_killed_worker_reads_as_lost_and_the_run_can_be_repeated_exactly(cli, jax, tmp_path):
    os.kill(held(cli, jax, tmp_path)["pid"], signal.SIGKILL)
    record = cli.json("wait", 1, code=1)
    assert (record["status"], record["stages"][-1]["status"], cli.json("runs")[0]["status"]) == ("lost",) * 3
    jax.write({"behaviour.py": "sys.exit('edited since')"})
    (tmp_path / "go").touch()
    assert cli.json("rerun", 1)["sources"] == record["sources"]


def test_a_build_that_ignores_the_interrupt_is_still_cancelled(cli, jax, tmp_path):
    jax.write({"build/build.py": "import signal\nsignal.signal(2, signal.SIG_IGN)\n" + jax_files()["build/build.py"]})
    held(cli, jax, tmp_path)
    assert cli.json("cancel", "last")["status"] == "cancelled"
    assert cli.json("wait", "last", code=130)["wheels"] == []


def test_a_failed_check_stops_the_run_before_it_starts(cli, jax, machine):
    (machine.rocm / "llvm/bin/ld.lld").unlink()
    refusal = cli.json("run", "--jax", jax, *BUILD, code=3)
    assert (refusal["checks"][0]["id"], cli.json("runs")) == ("rocm-lld", [])
    assert cli.json("plan", "--jax", jax, *BUILD)["checks"][0]["level"] == "error"
    assert cli.json("run", "--jax", jax, *BUILD, "--skip-check=rocm-lld")["warnings"][0].startswith("Overruled")


def test_a_tarball_is_unpacked_by_the_run_and_then_checked(cli, jax, tmp_path):
    with tarfile.open(tmp_path / "whole.tar.gz", "w:gz") as archive:
        archive.add(rocm_tree(tmp_path / "tree", "7.13.0"), ".")
    with tarfile.open(tmp_path / "empty-7.0.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("README"), io.BytesIO())
    assert cli.json("run", "--jax", jax, *BUILD, "--rocm=whole.tar.gz")["rocm"] == "7.13.0"
    assert "rocm-headers" in cli.json("run", "--jax", jax, *BUILD, "--rocm=empty-7.0.tar", code=3)["error"]["message"]


def test_a_missing_prebuilt_wheel_fails_before_the_build_and_no_token_is_kept(cli, jax, tmp_path, home):
    make_wheel(tmp_path / "index/jax", "jax", "0.10.2")
    with serve(tmp_path / "index") as url:
        index = url.replace("://", "://me:s3cret@")
        flags = ["--build=plugin,pjrt", "--until=install", "--prebuilt-version=0.10.2", "--index-url", index]
        # pip's own settings may name more indexes.
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PIP_CONFIG_FILE", os.devnull)
            patch.delenv("PIP_FIND_LINKS", raising=False)
            record = cli.json("run", "--jax", jax, *flags, *ROOM, code=1)
    assert ([stage["status"] for stage in record["stages"][:2]], len(record["wheels"])) == (["failed", "pending"], 1)
    assert "No prebuilt jaxlib 0.10.2" in record["error"]["message"]
    assert not any(b"s3cret" in path.read_bytes() for path in home.data.rglob("*") if path.is_file())


def test_a_report_has_versions_recipe_and_excerpt_but_no_secret(cli, jax, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "from-the-shell")
    jax.write(
        {
            "behaviour.py": "print('a.cc:3:1: error: broken from-the-shell in-the-recipe https://a:b@host/x')\nsys.exit(1)"
        }
    )
    cli("run", "--jax", jax, *BUILD, "--set-env=HF_TOKEN=in-the-recipe", code=1)
    report = cli("report", "last").stdout
    assert all(
        part in report for part in ("a.cc:3 does not compile", "| ROCm | 7.2.0 |", "build = [", "## Log excerpt")
    )
    assert not any(secret in report for secret in ("from-the-shell", "in-the-recipe", "a:b@"))


def test_gc_goes_by_last_use_and_spares_what_a_live_run_needs(cli, jax, tmp_path, home):
    store = Store(home)
    for age, key in enumerate(("new", "middle", "old")):
        entry = store.add(key, "jax", make_wheel(tmp_path, "jax", "1"), {}, run=1)
        os.utime(store.path / key / "entry.json", (1000 - age,) * 2)
    assert len(cli.json("gc", "--limit", entry.size, "--dry-run")["remove"]) == 2
    assert cli.json("gc", "--limit", 2 * entry.size)["freed"] == entry.size
    assert [wheel["key"] for wheel in cli.json("wheels")] == ["new", "middle"]

    Repo(home.build).write(
        {"disk-cache/ac/00/entry": "x", "slots/rocm/bazel-jax-old/out": "x", "slots/cpu/bazel-jax-old/out": "x"}
    )
    held(cli, jax, tmp_path)
    clean_up(home, 0)
    assert [
        (home.build / name).exists()
        for name in ("disk-cache/ac/00/entry", "slots/rocm/bazel-jax-old", "slots/cpu/bazel-jax-old")
    ] == [True, True, False]
    cli("cancel", "last")
    assert "Removing Bazel's disk cache" in cli("gc", "--limit=0").stdout
    assert cli.json("gc", "--limit=0")["size"] == 0
