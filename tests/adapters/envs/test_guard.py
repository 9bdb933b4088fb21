"""Real pip and uv inside exec and shell, with newer and same-version wheels within their reach."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command_line import PROGRAM, wait_until
from tests.support.stand_ins import make_wheel
from workbench.adapters.host.tools import uv_program

WHOSE = "import jax, jaxlib; print(jax.whose, jaxlib.whose)"


def wheels_of(folder, whose, version="0.10.2"):
    return [
        make_wheel(folder, name, version, {f"{name}/__init__.py": f"whose = {whose!r}\n"}) for name in ("jax", "jaxlib")
    ]


@pytest.fixture
def install(cli, tmp_path, monkeypatch):
    wheels_of(tmp_path / "links", "published")
    wheels_of(tmp_path / "links", "published", "2")
    make_wheel(tmp_path / "links", "wb-model", "1", requires=["jax>=0.10", "jaxlib>=0.10"])
    make_wheel(tmp_path / "links", "wb-future", "1", requires=["jaxlib>=2"])
    cli.home = tmp_path / "a hôme"

    def install_wheels(whose, *flags):
        wheels = [f"--wheel={wheel}" for wheel in wheels_of(tmp_path / whose, whose)]
        return cli.json(
            "run", "--build=none", "--prebuilt-version=0.10.2", "--backend=cpu", "--until=install", *wheels, *flags
        )

    return install_wheels


@pytest.mark.parametrize("installer", ["pip", "python -m pip", "uv pip"])
def test_an_install_keeps_the_environments_own_wheels_and_outlasts_a_rebuild(cli, install, installer):
    install("ours")
    command = [*installer.split(), "install", "--no-index", "--find-links=links"]
    for how in ("-U", "--force-reinstall"):
        cli("exec", "--", *command, how, "wb-model")
        assert cli("exec", "--", "python", "-c", WHOSE).stdout == "ours ours\n"
    cli("exec", "--", *command, "wb-future", code=1)
    assert cli.json("verify")["problems"] == []
    install("rebuilt")
    assert cli("exec", "--", "python", "-c", f"import wb_model; {WHOSE}").stdout == "rebuilt rebuilt\n"


def test_a_swap_under_the_same_version_is_named_refused_and_restored(cli, install, tmp_path):
    python = install("ours")["env"]["python"]

    def swap():
        published = next((tmp_path / "links").glob("jaxlib-0.10.2-*"))
        subprocess.run([uv_program(), "pip", "install", "-q", "--reinstall", "--python", python, published], check=True)

    swap()
    assert "jaxlib-0.10.2-py3-none-any.whl: the installed files differ" in cli("verify", code=1).stdout
    assert "verify --env cpu-py" in cli("exec", "--", "true", code=1).stderr
    assert cli.json("verify", "--restore")["restored"]
    swap()
    install("ours")
    assert "jaxlib was changed from outside, and is restored" in cli("logs", "last").stdout
    assert "it is not installed" in cli("exec", "--", "pip", "uninstall", "-y", "jax").stderr


def test_the_users_own_environment_is_guarded_and_gets_its_packages_back(cli, install, tmp_path):
    venv = tmp_path / "their venv"
    theirs = [
        *wheels_of(tmp_path / "theirs", "theirs", "0.5"),
        make_wheel(tmp_path, "jax-rocm60-pjrt", "1", scripts="x = y:z"),
    ]
    subprocess.run([uv_program(), "venv", "-q", "--python", sys.executable, venv], check=True)
    subprocess.run([uv_program(), "pip", "install", "-q", "--python", venv, *theirs], check=True)

    def files():
        return {path: path.read_bytes() for path in venv.rglob("*") if path.is_file() and path.suffix != ".pyc"}

    before = files()
    for whose in ("ours", "rebuilt"):
        install(whose, "--into", venv)
    cli("exec", "--into", venv, "--", "uv", "pip", "install", "-U", "--no-index", "--find-links=links", "jax", "jaxlib")
    assert cli("exec", "--into", venv, "--", "python", "-c", WHOSE).stdout == "rebuilt rebuilt\n"
    assert "jax, jax-rocm60-pjrt, jaxlib" in cli("switch", venv, "--original").stderr
    assert files() == before


def test_exec_passes_on_input_output_signals_and_the_exit_code(cli, install):
    install("ours")
    done = subprocess.run(
        [*PROGRAM, "exec", "--", "sh", "-c", "cat; exit 7"], env=cli.environment(), input=b"a\xff", capture_output=True
    )
    assert done.returncode == 7
    assert done.stdout == b"a\xff"
    assert done.stderr == b""
    cli("exec", "--", "sh", "-c", "kill -SEGV $$", code=139)
    cli("exec", "--", "no-such-program", code=127)
    argv = [*PROGRAM, "exec", "--", "sh", "-c", "echo; exec sleep 99"]
    with subprocess.Popen(argv, env=cli.environment(), stdout=subprocess.PIPE) as visitor:
        visitor.stdout.readline()
        number = install("rebuilt", "--detach")["id"]
        assert "a command to leave" in wait_until(lambda: cli.json("show", number)["waiting_for"])
        visitor.terminate()
        assert visitor.wait() == 143
        assert cli.json("wait", number)["status"] == "passed"


def test_each_set_of_wheels_has_its_own_cache_even_in_a_shell_that_stays_open(cli, install, monkeypatch):
    install("ours")
    monkeypatch.setenv("SHELL", "/bin/sh")
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "/shared")
    names = '("JAX_COMPILATION_CACHE_DIR", "M_JAX_CACHE_DIR")'
    ask = f"""python -c 'import os; print(*map(os.getenv, {names}), sep="|")'\n"""
    with subprocess.Popen(
        [*PROGRAM, "shell"], env=cli.environment(), stdin=-1, stdout=-1, text=True, bufsize=1
    ) as shell:
        caches = []
        for whose in ("ours", "rebuilt", "ours"):
            install(whose)
            shell.stdin.write(ask)
            (cache,) = set(shell.stdout.readline().strip().split("|"))
            caches.append(cache)
    assert caches[0] == caches[2] != caches[1] and all(Path(cache).parent == cli.home / "programs" for cache in caches)
    for switch in ("--dump-hlo", "--xla-log=all=1"):
        seen = json.loads(
            cli("exec", switch, "--", "python", "-c", "import os, json; print(json.dumps(dict(os.environ)))").stdout
        )
        assert seen["JAX_ENABLE_COMPILATION_CACHE"] == "false"
        assert seen["M_JAX_CACHE_DIR"] == ""
        assert seen.get("JAX_COMPILATION_CACHE_DIR") is None


def test_exec_has_the_environments_rocm_and_gpus(cli, install, machine):
    machine.gpus("gfx942", "gfx942", "gfx942")
    install("ours", f"--rocm={machine.rocm}", "--gpus=2")
    os.environ.pop("ROCM_PATH")
    say = ["--backend=rocm", "--", "sh", "-c", "echo $JAX_PLATFORMS $ROCM_PATH $ROCR_VISIBLE_DEVICES"]
    assert cli("exec", *say).stdout == f"rocm,cpu {machine.rocm} 2\n"
    assert cli("exec", "--gpus=0,1", *say).stdout.endswith(" 0,1\n")
