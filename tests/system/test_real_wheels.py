"""The published ROCm wheels, on a machine with no AMD GPU."""

import os
import subprocess

import pytest

from tests.support.command_line import CommandLine, wait_until
from tests.support.repos import Repo, jax_files
from workbench.base.storage import digest, try_lock

PREBUILT = ["--build=none", "--prebuilt-version=0.10.2", "--rocm-major=7", "--skip-check=disk,rocm-libraries"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    cli = CommandLine(tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("work"))
    return cli, cli.json("run", *PREBUILT, "--gfx=gfx942", "--until=install")


def test_they_install_without_a_gpu_or_a_repository(installed):
    _, record = installed
    assert [(wheel["kind"], wheel["origin"]) for wheel in record["wheels"]] == [
        (kind, "prebuilt") for kind in ("jax", "jaxlib", "plugin", "pjrt")
    ]
    ask = "from importlib.metadata import version; print(version('jax-rocm7-pjrt'), version('jax-rocm7-plugin'))"
    assert subprocess.check_output([record["env"]["python"], "-c", ask], text=True).split() == ["0.10.2"] * 2


def test_inspect_finds_their_targets_and_libraries(installed):
    cli, record = installed
    for wheel in record["wheels"][2:]:
        found = cli.json("inspect", wheel["file"])
        assert len(found["targets"]) == 27
        assert "gfx90a" in found["targets"]
        assert "libamdhip64.so.7" in found["needs"]


def test_a_wheel_without_code_for_the_target_is_refused(installed):
    cli, _ = installed
    flags = [*PREBUILT, "--gfx=gfx1250", "--until=install"]
    assert "has no code for gfx1250" in cli.json("run", *flags, code=1)["error"]["message"]
    assert cli.json("run", *flags, "--skip-check=wheel-targets")["status"] == "passed"


def test_a_full_run_does_not_pass_and_says_why(installed, machine, tmp_path):
    """Each check can be fooled or overruled. JAX itself can't."""
    cli, _ = installed
    flags = [*PREBUILT, "--jax", Repo(tmp_path / "jax", jax_files())]
    machine.rocminfo_says("ROCk module is NOT loaded")
    assert "no AMD GPU" in cli("run", *flags, code=3).stderr
    if not os.path.exists("/dev/kfd"):
        record = cli.json("run", *flags, "--skip-check=gpu", code=1)
        assert record["stages"][3]["status"] == "failed"
        assert record["tests"] is None
        assert record["findings"][0]["id"] == "plugin-sees-no-gpu"


def test_a_run_waits_for_a_gpu_that_another_holds(installed, machine):
    cli, _ = installed
    lease = try_lock(cli.home / "locks" / f"gpu-{digest(os.uname().nodename, 'GPU-0000')}")
    number = cli.json("run", *PREBUILT, "--until=smoke", "--detach")["id"]
    assert wait_until(lambda: cli.json("show", number)["waiting_for"]) == "GPU 0"
    assert cli.json("cancel", number)["status"] == "cancelled"
    os.close(lease)
