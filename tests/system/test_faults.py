"""What goes wrong around the workbench. Each fault must lose nothing, and must be told in words."""

import asyncio
import io
import os
import socket
import stat
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.command_line import CommandLine, need, wait_until
from tests.support.planning import recipe_of
from tests.support.repos import Repo, jax_files
from tests.support.stand_ins import make_wheel, rocm_tree, serve
from tests.support.user import on_tab, using
from workbench.adapters.envs.choosing import choose_environment
from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.install import Installer
from workbench.adapters.store.wheels import Store
from workbench.base import detached
from workbench.base.errors import WorkbenchError
from workbench.base.process import PlainConsole
from workbench.engine.records.folder import RunFolder
from workbench.tui.app import WorkbenchApp

BUILD = ["--build=pjrt", "--until=build", "--skip-check=disk,memory"]


@pytest.fixture
def jax(tmp_path, machine):
    return Repo(tmp_path / "jax", jax_files())


@contextmanager
def own_mounts(cli, script):
    """Yield the command line, and the way into its home, as they are after `script`. No one else sees its mounts."""
    start = [need("unshare"), "--map-root-user", "--mount", "sh", "-ec", f"{script}; echo ready; exec cat"]
    with subprocess.Popen(start, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield (
            CommandLine(cli.home, cli.cwd, [*enter, "env", f"--chdir={cli.cwd}"]),
            Path(f"/proc/{holder.pid}/root{cli.home}"),
        )


def test_a_full_disk(cli, jax):
    with own_mounts(cli, f"mount -t tmpfs -o size=4m none {cli.home}") as (small, seen):
        small("run", "--jax", jax, *BUILD)
        fill = f"with open('{cli.home}/filler', 'wb', 0) as f: f.write(bytes(2**23))\n"
        jax.write({"behaviour.py": fill + "print('more\\n' * 9999)"})
        record = small.json("run", "--jax", jax, *BUILD, code=3)
        assert record["status"] == "failed"
        assert "No space left" in record["error"]["message"]
        with suppress(OSError), (seen / "rest").open("wb", 0) as rest:
            rest.write(bytes(2**23))
        assert "No space left" in small("run", "--jax", jax, *BUILD, code=3).stderr
        assert [run["status"] for run in small.json("runs")] == ["failed", "passed"]
        assert len(small.json("wheels")) == 1
        (seen / "filler").unlink()
        jax.write({"behaviour.py": ""})
        assert small.json("run", "--jax", jax, *BUILD)["wheels"][0]["origin"] == "built"


def test_a_read_only_home_can_be_read_and_says_why_nothing_starts(cli, jax):
    cli("run", "--jax", jax, *BUILD)
    with own_mounts(cli, f"mount --bind {cli.home} {cli.home}; mount -o remount,bind,ro {cli.home}") as (frozen, _):
        for command in (["runs"], ["show", 1], ["logs", 1], ["wheels"], ["envs"], ["report", 1], ["export", 1, "out"]):
            frozen(*command)
        for command in (["run", "--jax", jax, *BUILD], ["rerun", 1], ["gc"]):
            said = frozen(*command, code=3).stderr
            assert "Read-only file system" in said, said
            assert "WORKBENCH_HOME" in said, said


def test_half_written_records_and_wheels(cli, jax, home):
    wheel = Path(cli.json("run", "--jax", jax, *BUILD)["wheels"][0]["file"])
    cli("run", "--jax", jax, *BUILD)
    wheel.chmod(0o644)
    for path in (home.runs / "2/run.json", home.runs / "1/plan.json", wheel):
        os.truncate(path, path.stat().st_size // 2)
    (home.store / ".partial-x").mkdir()
    assert [run["id"] for run in cli.json("runs")] == [1]
    assert cli.json("wheels") == []
    assert "is damaged" in cli.refuses("show", 2)
    assert "is damaged" in cli.refuses("rerun", 1)
    record = cli.json("run", "--jax", jax, *BUILD)
    assert record["id"] == 3
    assert record["wheels"][0]["origin"] == "built"
    assert (home.runs / "2/log").exists()


@contextmanager
def breaking_off(url):
    """Passes requests on to `url`, and ends each long answer early for as long as `state["breaks"]` holds."""
    state = {"breaks": True}

    def relay(source, target, limit):
        with suppress(OSError):
            while (data := source.recv(4096)) and ((limit := limit - len(data)) > 0 or not state["breaks"]):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))
                for ends in ((client, server, 2**30), (server, client, 30_000)):
                    threading.Thread(target=relay, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", state


def test_a_fetch_and_a_download_that_break_off(cli, jax, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_RESUME_RETRIES", "0")
    jax.commit("Much", {"noise": os.urandom(200_000).hex()})
    jax.git("update-server-info")
    wheels = [
        make_wheel(tmp_path, name, "0.10.2", {f"{name}.py": "#" + os.urandom(200_000).hex()})
        for name in ("jax", "jaxlib")
    ]
    with serve(tmp_path) as whole, breaking_off(whole) as (url, state):
        flags = [
            "--build=none",
            "--backend=cpu",
            "--until=install",
            "--prebuilt-version=0.10.2",
            *(f"--wheel={url}/{w.name}" for w in wheels),
        ]
        assert "Can't fetch" in cli("commits", f"{url}/jax/.git", code=3).stderr
        assert "could be had" in cli.json("run", *flags, code=1)["error"]["message"]
        assert cli.json("wheels") == []
        state["breaks"] = False
        assert cli.json("commits", f"{url}/jax/.git")[0]["subject"] == "Much"
        assert len(cli.json("run", *flags)["wheels"]) == 2


async def test_two_apps_and_a_script_on_one_home(cli, jax, home):
    apps = [WorkbenchApp(home, recipe_of(jax=jax, build="pjrt", skip_check="disk,memory")) for _ in range(2)]

    async def start_a_run(app):
        app.state.until = "build"
        async with using(app, "Next run") as user:
            # Only the run's own screen shows its log. "passed" may be news of another run.
            await user.presses("r", until="── sources ──")
            await user.sees("passed after")
            await user.presses("4", until="   5 ✓ passed")

    with ThreadPoolExecutor(3) as pool:
        scripts = [pool.submit(cli.json, "run", "--jax", jax, *BUILD) for _ in range(3)]
        await asyncio.gather(*map(start_a_run, apps))
    assert len({script.result()["id"] for script in scripts}) == 3
    wait_until(lambda: all(run["status"] == "passed" for run in cli.json("runs")))
    assert sorted(run["wheels"][0]["origin"] for run in cli.json("runs")) == ["built", *["stored"] * 4]


def test_a_second_host_sees_a_live_run_can_cancel_it_and_knows_a_lost_one(cli, jax, home):
    jax.write({"behaviour.py": "import time\nprint('holding', flush=True)\ntime.sleep(99)"})
    rename = f"{sys.executable} -c 'import socket; socket.sethostname(\"other\")'"
    other = CommandLine(
        cli.home, cli.cwd, [need("unshare"), "--map-root-user", "--uts", "sh", "-ec", f'{rename}; exec "$@"', "-"]
    )
    for number in (1, 2):
        other("run", "--jax", jax, *BUILD, "--detach")
        wait_until(lambda: "\nholding" in cli("logs", "last").stdout)
        # As on a filesystem that keeps each host's locks apart.
        (lock := RunFolder(home, number).lock).unlink()
        lock.touch()
        assert [cli.json("show", number)[field] for field in ("status", "host")] == ["running", "other"]
        if number == 1:
            assert cli.json("cancel", 1)["status"] == "cancelled"
    os.kill(cli.json("show", 2)["pid"], 9)
    os.utime(lock, (time.time() - detached.SILENCE_SECONDS,) * 2)
    assert cli.json("show", 2)["status"] == "lost"


def test_spaces_and_other_scripts_in_every_path(cli, tmp_path, machine):
    cli.home = tmp_path / "mön hem 家"
    cli.cwd = tmp_path / "mön jobb 家"
    jax = Repo(cli.cwd / "jax копия", jax_files() | {"jaxlib/ä b.cc": ""})
    jax.write({"jaxlib/new ü.cc": "edited"})
    cli.home.mkdir()
    (cli.home / "settings.toml").write_text(f'build_dir = "{tmp_path}/build"')
    assert cli.json("run", "--jax", "./jax копия", *BUILD, "--symbols=all")["sources"]["jax"]["edited"]
    cli("export", "last", "ut ö")
    assert cli.json("run", "ut ö", *BUILD)["wheels"][0]["origin"] == "stored"


async def test_a_50_mb_line_invalid_utf8_and_escapes_stay_text(cli, jax, home):
    nasty = b"\xff\xfe \x1b]0;title\x07\x1b[2J\x1b[?1049h \xc2\x9b31m [bold]end"
    subprocess.run(
        ["git", "-C", jax.path, "commit", "-q", "--allow-empty", "-F", "-"],
        input=nasty,
        check=True,
        capture_output=True,
    )
    jax.write({"behaviour.py": f"sys.stdout.buffer.write(b'x' * 50_000_000 + b'\\nERROR: ' + {nasty!r}); sys.exit(1)"})
    cli.json("run", "--jax", jax, *BUILD, "--detach")
    cli("wait", 1, code=1)
    for command in (["logs", 1], ["explain", 1], ["report", 1], ["commits", jax]):
        said = cli(*command).stdout
        assert "\x1b" not in said, command
        assert "\x9b" not in said, command
        assert "[bold" in said, command
    assert cli("logs", 1).stdout.count("x") >= 50_000_000
    async with on_tab(WorkbenchApp(home, recipe_of(jax=jax)), "1", "[bold]end") as user:
        await user.presses("4", until="failed")
        await user.presses("enter", until="ERROR: ")
        assert "\x1b" not in user.screen()


@pytest.mark.parametrize(
    "flag", ["--jax=./jax@{}", "--jax={}", "--jax={}@main", "--cherry-pick=jax:{}", "--replay=jax:{}", "--maxtext={}"]
)
def test_a_ref_that_starts_with_a_dash_is_no_option(cli, jax, tmp_path, home, flag):
    home.settings_file.write_text(f'jax_repo = "{jax}"')
    assert "--output=" in cli.refuses("plan", "--jax=./jax", flag.format("--output=made"))
    assert "--output=" in cli.refuses("bisect", "--good=--output=made", "--bad=main")
    assert not list(tmp_path.rglob("made*"))


@pytest.mark.parametrize("name", ["../../../../escaped", "link/escaped"])
def test_an_archive_whose_paths_leave_its_folder(cli, jax, tmp_path, name):
    with tarfile.open(tmp_path / "rocm-7.0.tar", "w") as archive:
        archive.add(rocm_tree(tmp_path / "tree"), ".")
        link = tarfile.TarInfo("link")
        link.type = tarfile.SYMTYPE
        link.linkname = str(tmp_path)
        if name.startswith("link"):
            archive.addfile(link)
        archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    assert "Can't unpack" in cli.json("run", "--jax", jax, *BUILD, "--rocm=rocm-7.0.tar", code=1)["error"]["message"]
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize(
    "files", [{"jaxlib-2.data/nonsense/x": "", "jaxlib/new.py": ""}, {"../../../../bystander": "", "jaxlib/new.py": ""}]
)
def test_a_failed_install_leaves_the_environment_as_it_was(home, tmp_path, monkeypatch, files):
    monkeypatch.setenv("UV_OFFLINE", "1")
    store = Store(home)
    environment = Environment(home, choose_environment(home, recipe_of(env="mine").env_request))
    for version in ("1", "2"):
        make_wheel(tmp_path / "links", "wb-numbers", version)

    def install(version, **jaxlib):
        made = [
            make_wheel(tmp_path, "jax", version, requires=[f"wb-numbers=={version}"]),
            make_wheel(tmp_path, "jaxlib", version, **jaxlib),
        ]
        wheels = [
            store.use(store.add(wheel.name, wheel.name.split("-")[0], wheel, {}, run=1), "built") for wheel in made
        ]
        Installer(environment, PlainConsole(print), [(tmp_path / "links").as_uri()]).install(wheels, 1)

    def contents():
        return {
            path: path.is_file() and path.read_bytes()
            for path in environment.folder.rglob("*")
            if path.name != "constraints.txt"
        }

    install("1")
    (environment.folder / "bystander").write_text("mine")
    before = contents()
    with pytest.raises(WorkbenchError):
        install("2", files=files)
    assert contents() == before


def test_tokens_reach_no_file_and_no_output_and_a_rerun_asks_for_them(cli, jax, home, tmp_path, monkeypatch):
    monkeypatch.setenv("SHELL_TOKEN", "secret-one")
    jax.write({"behaviour.py": "print(sys.argv, 'secret-one', 'secret-two', 'https://me:secret-four@host/x')"})
    flags = [
        "--jax",
        f"{jax}@main",
        *BUILD,
        "--set-env=HF_TOKEN=secret-two",
        "--set-env=PASSWORD=s3c",
        "--set-env=TOKENIZERS_PARALLELISM=false",
    ]
    jax.commit("Say too much")
    header = "--bazel-option=--remote_header=Authorization=secret-three"
    said = [
        cli("run", *flags),
        cli("run", *flags, header),
        cli("plan", *flags, header),
        cli("plan", *flags, "--script"),
    ]
    said += [
        cli("matrix", *flags, header, "--each-gfx=gfx942"),
        cli("report", 2),
        cli("export", 2, "out"),
        cli("runs", "--json"),
    ]
    WorkbenchApp(home, recipe_of(set_env="HF_TOKEN=secret-two"))
    files = [
        path
        for folder in (home.data, tmp_path / "out")
        for path in folder.rglob("*")
        if path.is_file() and not {"repos", "slots"} & set(path.parts)
    ]
    everything = "".join(done.stdout + done.stderr for done in said).encode() + b"".join(map(Path.read_bytes, files))
    assert [
        word
        for word in (b"secret-one", b"secret-two", b"secret-three", b"secret-four", b"=s3c", b'"s3c')
        if word in everything
    ] == []
    assert "TOKENIZERS_PARALLELISM=false" in cli.json("show", 1)["recipe"]["set_env"]
    assert "export HF_TOKEN" in cli.refuses("rerun", 1)
    for name in ("HF_TOKEN", "PASSWORD"):
        monkeypatch.setenv(name, "secret-two")
    cli("rerun", 1)
    assert "was not stored" in cli.refuses("rerun", 2)


def test_state_is_private_even_in_a_home_that_all_may_enter(cli, jax, tmp_path):
    (home := tmp_path / "open").mkdir()
    home.chmod(0o755)
    cli.home = home
    cli("matrix", "--jax", jax, *BUILD, "--each-gfx=gfx942")
    assert {path.name: mode for path in home.iterdir() if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077} == {}
