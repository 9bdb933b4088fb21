"""Bisections through outages, on real workers, where building is a script."""

import json

import pytest

from tests.support.command_line import wait_until
from tests.support.repos import Repo, jax_files

BUILD = ["--build=pjrt", "--until=build", "--skip-check=disk,memory", "--repeats=1"]
# The file `trouble` outside the repository lists the commits that meet `mishap`.
BEHAVIOUR = """
if open("number").read() in open({trouble!r}).read().split():
    {mishap}
if int(open("number").read()) >= 6:
    sys.exit(1)
"""
OUTAGE = "sys.exit('ERROR: Error downloading [https://example.invalid/llvm.tar.gz]: Unknown host')"


class History:
    """Commits 0 to 8, of which 6 and later do not build."""

    def __init__(self, folder, mishap=OUTAGE):
        self.trouble = folder / "trouble"
        behaviour = BEHAVIOUR.format(trouble=str(self.trouble), mishap=mishap)
        jax = Repo(folder / "jax", jax_files() | {"behaviour.py": behaviour})
        self.commits = [jax.commit(f"Commit {number}", {"number": str(number)}) for number in range(9)]
        self.question = ["bisect", "--jax", jax, *BUILD, "--good", self.commits[0], "--bad", self.commits[8]]

    def troubles(self, *numbers):
        self.trouble.write_text(" ".join(map(str, numbers)))


@pytest.mark.parametrize(
    "mishap",
    [
        OUTAGE,
        "sys.exit('clang: error: unable to execute command: Killed')",
        "sys.exit('fatal error: error writing to /tmp/x.s: No space left on device')",
    ],
)
def test_a_machine_in_trouble_convicts_nobody_and_the_search_goes_on_once_it_is_mended(cli, machine, tmp_path, mishap):
    history = History(tmp_path, mishap)
    history.troubles(*range(1, 8))
    found = cli.json(*history.question, code=1)
    assert found["status"] == "failed"
    assert found["culprit"] is None
    assert [step["verdict"] for step in found["steps"]] == ["bad", "good", "skip", "skip", "skip"]
    history.troubles()
    assert cli.json("bisection", 1, "resume")["culprit"]["commit"] == history.commits[6]


def test_a_commit_that_can_never_be_tried_is_stepped_around_and_fails_only_a_search_that_needs_it(
    cli, machine, tmp_path
):
    history = History(tmp_path)
    history.troubles(4, 5)
    found = cli.json(*history.question, code=1)
    assert found["culprit"] is None
    assert [change["commit"] for change in found["candidates"]] == history.commits[4:7]
    assert "To do without that commit: workbench bisection 1 skip" in found["error"]["fix"]
    for commit in history.commits[4:6]:
        number = [step["point"]["jax"]["commit"] for step in found["steps"]].index(commit) + 1
        cli("bisection", 1, "skip", number, code=0 if commit == history.commits[5] else 1)
    assert cli.json("bisection", 1)["status"] == "passed"


def test_a_bad_end_that_met_an_outage_has_not_failed(cli, machine, tmp_path):
    history = History(tmp_path)
    history.troubles(8)
    assert "Run 1 could not try its commit" in cli.json(*history.question, code=1)["error"]["message"]
    history.troubles()
    assert cli.json("bisection", 1, "resume")["culprit"]["commit"] == history.commits[6]


def test_a_cancelled_step_is_forgotten_and_tried_again(cli, machine, tmp_path):
    history = History(tmp_path, "import time; time.sleep(600)")
    history.troubles(0)
    cli(*history.question, "--detach")
    wait_until(lambda: len(cli.json("bisection", 1)["steps"]) == 2)
    cancelled = cli.json("bisection", 1, "cancel")
    assert cancelled["status"] == "cancelled"
    assert [step["run"] for step in cancelled["steps"]] == [1]
    assert cli.json("show", 2)["status"] == "cancelled"
    history.troubles()
    assert cli.json("bisection", 1, "resume")["culprit"]["commit"] == history.commits[6]


def test_a_bisection_from_before_failures_had_kinds_reads_its_runs_again(cli, home, machine, tmp_path):
    history = History(tmp_path)
    history.troubles(4)
    cli(*history.question)
    file = home.data / "bisections" / "1/bisection.json"
    old = json.loads(file.read_text())
    old.update(status="cancelled", culprit=None, steps=old["steps"][:3])
    old["steps"][2].update(seen={"build": "fails"}, skipped="", verdict="bad")
    for step in old["steps"]:
        del step["faults"], step["is_mishap"]
        record_file = home.runs / f"{step['run']}/run.json"
        record = json.loads(record_file.read_text())
        if record["error"]:
            record["error"] = {"message": "The build of pjrt ended with exit code 1.", "fix": "", "exit_code": 1}
        record_file.write_text(json.dumps(record))
    file.write_text(json.dumps(old))
    found = cli.json("bisection", 1, "resume")
    assert found["culprit"]["commit"] == history.commits[6]
    assert [(step["run"], step["verdict"]) for step in found["steps"][:3]] == [(1, "bad"), (2, "good"), (3, "skip")]


def test_a_resumed_bisection_keeps_the_variables_that_it_began_with(cli, machine, tmp_path, monkeypatch):
    history = History(tmp_path)
    history.troubles(8)
    monkeypatch.setenv("XLA_FLAGS", "--first")
    cli(*history.question, code=1)
    monkeypatch.delenv("XLA_FLAGS")
    monkeypatch.setenv("NCCL_PROTO", "Simple")
    cli("bisection", 1, "resume", code=1)
    variables = cli.json("show", 2)["variables"]
    assert variables["XLA_FLAGS"] == "--first"
    assert "NCCL_PROTO" not in variables
    assert "export XLA_FLAGS=--first\n" in cli("bisection", 1).stdout
