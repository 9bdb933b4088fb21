"""An error that nobody expected keeps its traceback, without secrets, in the file that its message names."""

import errno
import re
import stat
from pathlib import Path

import pytest

from tests.support.command_line import CommandLine, wait_until
from tests.support.repos import Repo, jax_files
from workbench.base.debug_log import explained
from workbench.base.errors import BadInput, NotReady

SECRET = "correct-horse-7"
# Python runs this as it starts, in the command and in its worker alike.
FAULT = """
import os, pkgutil
def planted_fault(*arguments, **options):
    raise ZeroDivisionError("the server refused " + os.environ["HUB_TOKEN"])
setattr(pkgutil.resolve_name({owner!r}), {name!r}, planted_fault)
"""


@pytest.fixture
def broken(home, tmp_path):
    """Returns the real command line, in whose processes one function of the workbench has a fault."""

    def command_line(owner, name):
        folder = tmp_path / "fault"
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(FAULT.format(owner=owner, name=name))
        return CommandLine(home.root, tmp_path, through=["env", f"PYTHONPATH={folder}", f"HUB_TOKEN={SECRET}"])

    return command_line


@pytest.fixture
def run_flags(tmp_path):
    repo = Repo(tmp_path / "jax", jax_files())
    return ["--jax", repo, "--build", "none", "--prebuilt-version", "0.10.2", "--backend", "cpu"]


def check_traceback_is_kept(message, home):
    assert "The workbench itself failed: ZeroDivisionError('the server refused ***')" in message
    assert "Traceback" not in message
    path = Path(re.search(r"traceback from\s+(\S+)", message)[1])
    assert path == home.debug_log
    kept = path.read_text()
    assert "Traceback (most recent call last)" in kept
    assert "in planted_fault" in kept
    assert "ZeroDivisionError: the server refused ***" in kept
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    files = [path, *(file for file in home.runs.rglob("*") if file.is_file())]
    assert [file for file in files if SECRET.encode() in file.read_bytes()] == []


@pytest.mark.process
def test_a_fault_in_a_command(broken, home):
    cli = broken("workbench.base.detached", "numbers_in")
    check_traceback_is_kept(cli("runs", code=1).stderr, home)


@pytest.mark.process
def test_a_fault_in_a_stage_of_a_run(broken, home, run_flags):
    cli = broken("workbench.engine.runs.stages:Stages", "run")
    record = cli.json("run", *run_flags, code=1)
    assert record["status"] == "failed"
    check_traceback_is_kept(f"{record['error']['message']}\n{record['error']['fix']}", home)


@pytest.mark.process
def test_a_fault_in_a_worker_outside_its_stages(broken, home, run_flags):
    cli = broken("workbench.base.detached", "take_over")
    cli("run", "--detach", *run_flags)
    worker_log = home.runs / "1/worker.log"
    wait_until(lambda: "debug.log" in worker_log.read_text(), seconds=60)
    check_traceback_is_kept(worker_log.read_text(), home)


def test_an_expected_error_is_not_logged(home):
    mistake = BadInput("There is no run 7.")
    assert explained(mistake) is mistake
    assert isinstance(explained(OSError(errno.ENOSPC, "No space left on device")), NotReady)
    assert not home.debug_log.exists()


def test_the_log_keeps_earlier_errors_until_it_is_large(home):
    explained(KeyError("first"))
    explained(KeyError("second"))
    assert re.findall(r"KeyError: '(\w+)'", home.debug_log.read_text()) == ["first", "second"]
    with home.debug_log.open("a") as log:
        log.write("." * 2_000_000)
    explained(KeyError("third"))
    assert re.findall(r"KeyError: '(\w+)'", home.debug_log.read_text()) == ["third"]
    assert "'second'" in home.debug_log.with_suffix(".old").read_text()


def test_the_error_is_still_told_when_the_log_can_not_be_written(home):
    home.debug_log.mkdir()
    error = explained(KeyError("lost"))
    assert error.message == "The workbench itself failed: KeyError('lost')"
    assert error.fix == "Please report this. The debug log could not be written."
