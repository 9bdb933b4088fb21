"""Builds and tests in real Podman, in an image that is made from this machine's own packages."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.bazel import BAZELRC
from tests.support.command_line import CommandLine, need, wait_until
from tests.support.downloads import JAX_VERSION
from tests.support.repos import Repo
from tests.support.servers import ask, free_port, slurm
from tests.support.stand_ins import program, touch
from workbench.adapters.host.containers import Engine
from workbench.base.process import Step
from workbench.engine.planning.manylinux import DOCKERFILE

IMAGE = "localhost/practice"
PACKAGES = ["g++", "python3", "python3-venv", "bash", "dash", "coreutils", "libc-bin", "base-files", "libstdc++6"]
OPTIONS = "--network=none --ulimit=nofile=4096:4096 --ulimit=nproc=4096:4096"
INSIDE_TESTS = """
import os, time
def test_inside(): assert os.path.exists('/run/.containerenv')
def test_crash(): os.abort()
def test_hang(): time.sleep(999)
"""


DYING_RANK = """
import os, time, jax
assert os.path.exists('/run/.containerenv')
jax.distributed.initialize()
print('devices:', jax.device_count())
os.kill(os.getpid(), 9) if jax.process_index() == 1 else time.sleep(600)
"""


def installed_files():
    others = [f"--no-{kind}" for kind in ("recommends", "suggests", "conflicts", "breaks", "replaces", "enhances")]
    names = set(
        re.findall(r"^[a-z]\S+", ask("apt-cache", "depends", "--recurse", "--installed", *others, *PACKAGES), re.M)
    )
    listed = [
        line
        for line in ask("dpkg", "--listfiles", *names).splitlines()
        if line.startswith("/") and os.path.lexists(line)
    ]
    unused = re.compile(r"/usr/share/|/(proc|sys|dev)$|.*/(lto1|cc1|.*lto-dump.*|lib[a-z]*san\..*|libpython.*\.a)$")
    paths = {
        os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        for path in listed
        if not unused.match(path)
    }
    return sorted({*paths, *(path for path in ("/bin", "/lib", "/lib64", "/sbin") if os.path.islink(path))} - {"/."})


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    need("apt-cache")
    folder = tmp_path_factory.mktemp("podman")
    engine = [need("podman"), f"--root={folder}/root", f"--runroot=/tmp/podman-{os.getpid()}", "--runtime=runc"]
    (folder / "files").write_text("\n".join(installed_files()))
    subprocess.run(
        ["tar", "-cf", folder / "image.tar", "--no-recursion", "-T", folder / "files"], check=True, capture_output=True
    )
    subprocess.run(
        [*engine, "import", "--change=ENV PATH=/usr/bin", folder / "image.tar", IMAGE], check=True, capture_output=True
    )
    (folder / "image.tar").unlink()
    yield engine
    ask(*engine, "rm", "--all", "--force", "--time=0")
    ask(*engine, "rmi", "--all", "--force")
    ask("umount", folder / "root/overlay")


@pytest.fixture
def inside(practice, podman, downloads):
    options = f"{OPTIONS} --volume={downloads}:{downloads}"
    Path(practice.home, "settings.toml").write_text(
        f'container_engine = "{" ".join(podman)}"\ncontainer_options = "{options}"\n'
    )
    # In a container, the build folder is Bazel's $HOME.
    bazelrc = Path(practice.home, "cache/build/.bazelrc")
    bazelrc.write_text(BAZELRC)
    yield practice
    bazelrc.unlink()


def test_a_whole_run_in_a_container(inside, podman):
    inside.jax.write({"tests/inside_test.py": INSIDE_TESTS})
    record = inside.run(f"--container={IMAGE}", "--test-timeout=8", "--retries=0", code=1)
    assert {name: count for name, count in record["tests"].items() if count} == {
        "backend": "cpu",
        "passed": 9,
        "crashed": 1,
        "timed_out": 1,
    }
    outputs = {
        test["outcome"]: test["message"] + test["output"]
        for test in inside.json("results", "last", "--failed")["tests"]
    }
    assert "SIGABRT" in outputs["crashed"]
    assert "in test_hang" in outputs["timed_out"]
    assert record["build"]["actions_run"] == 9
    assert "auditwheel finds that it fits manylinux_2_" in inside("logs", "last").stdout
    assert {path.lstat().st_uid for path in Path(inside.home, "cache/build/disk-cache").rglob("*")} == {os.getuid()}
    said = inside(
        "exec", "--", "python", "-c", "import os, jax_practice_plugin; print(os.path.exists('/run/.containerenv'))"
    )
    assert said.stdout == "True\n"
    assert ask(*podman, "ps", "--all", "--quiet") == ""
    origins = [inside.json("plan", "p", *flags)["wheels"][-1]["origin"] for flags in ([f"--container={IMAGE}"], [])]
    assert origins == ["stored", "built"]


def test_the_manylinux_image_is_made_once_and_a_cancel_stops_its_container(inside, podman, tmp_path):
    dockerfile = f"FROM {IMAGE}\nARG THEROCK_VERSION\nLABEL rocm=$THEROCK_VERSION\n"
    dockerfile += "COPY ./docker/manylinux/clang.cfg /clang.cfg\n"
    upstream = Repo(tmp_path / "rocm-jax", {DOCKERFILE: dockerfile, "docker/manylinux/clang.cfg": "", "README.md": ""})
    source = ["--image-source", upstream]
    inside.make_the_build_hang()
    number = inside.run("--container=manylinux", *source, "--xla", inside.xla, "--detach")["id"]
    wait_until(lambda: any("slow" in line for line in (inside.json("show", number)["progress"] or {}).get("lines", [])))
    assert inside.json("cancel", number)["status"] == "cancelled"
    assert ask(*podman, "ps", "--quiet") == ""
    upstream.commit("Nothing that is copied", {"README.md": "new"})
    done = inside("image", *source)
    assert done.stdout.strip() in inside("logs", number).stdout
    assert done.stderr == ""
    assert inside("image", *source, "--rocm=pip:7.13.0").stdout != done.stdout
    assert inside.json("plan", "p", "--container=manylinux", *source)["wheels"][-1]["origin"] == "built", (
        "another image, another key"
    )


def test_dockers_arguments(home, tmp_path, monkeypatch):
    docker = program(tmp_path / "docker", "echo Docker version 28")
    home.settings_file.write_text(f'container_engine = ["{docker}"]\n')
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    monkeypatch.setattr(os, "getgid", lambda: 100)
    touch(tmp_path, "dev/kfd", "dev/dri/renderD128")
    if (tmp_path / "dev/kfd").stat().st_gid == 0:
        os.chown(tmp_path / "dev/kfd", -1, 109)
    group = (tmp_path / "dev/kfd").stat().st_gid
    container = Engine(home).container("image").with_options(*Engine(home).gpu_options(tmp_path))
    step = Step("test", "/work", ["pytest"], {"A": "b c", "HF_TOKEN": "secret-value"}, container=container)
    assert [word for word in step.command()[1:] if not re.fullmatch(r"--env=(?!HF_TOKEN)\w+", word)] == [
        "run",
        "--rm",
        "--init",
        "--entrypoint=",
        "--security-opt=label=disable",
        "--user=1000:100",
        "--network=host",
        f"--device={tmp_path}/dev/kfd",
        f"--device={tmp_path}/dev/dri",
        f"--group-add={group}",
        "--ipc=host",
        "--security-opt=seccomp=unconfined",
        "--workdir=/work",
        "--env=A=b c",
        "--env=HF_TOKEN",
        "image",
        "pytest",
    ]
    assert step.environment()["HF_TOKEN"] == "secret-value"


def test_xlas_own_tests_run_inside_and_again_without_bazel(inside):
    flags = [f"--container={IMAGE}", "--xla=./p/xla@wrong-result", "--suite=affected"]
    record = inside.json("run", "p", *flags, code=1)
    assert (record["tests"]["passed"], record["tests"]["failed"]) == (3, 1)
    again = inside.json("rerun", "last", "--failed", "--xla-log=linalg_test=1", code=1)
    [failure] = inside.json("results", "last")["tests"]
    assert again["build"] is None
    assert "summing 3 values" in failure["output"]
    assert "podman" in failure["command"]


def test_ranks_meet_from_their_containers_in_a_home_that_has_built_nothing(podman, home, downloads, monkeypatch):
    shutil.copytree(downloads / "store", home.store, dirs_exist_ok=True)
    options = OPTIONS.removeprefix("--network=none ")
    home.settings_file.write_text(f'container_engine = "{" ".join(podman)}"\ncontainer_options = "{options}"\n')
    port = free_port()
    loopback = [f"--set-env=JAX_COORDINATOR_PORT={port}", f"--set-env=JAX_COORDINATOR_BIND_ADDRESS=127.0.0.1:{port}"]
    flags = ["--backend=cpu", "--build=none", f"--prebuilt-version={JAX_VERSION}", f"--container={IMAGE}", *loopback]
    cli = CommandLine(home.root, home.root)
    with slurm(monkeypatch):
        record = cli.json("run", *flags, "--nodes=2", "--", "python", "-c", DYING_RANK, code=1)
    assert record["error"]["message"] == "Rank 1 on n2 failed first: signal SIGKILL."
    assert "devices: 2" in cli.json("logs", "last", "--rank=1")["lines"]
    assert cli("show", "last").stdout.count("signal SIGKILL.") == 1
    assert ask(*podman, "ps", "--quiet") == ""
