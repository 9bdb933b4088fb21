"""A command as a run's last stage, under the real command line and with the published wheels."""

import pytest

from tests.support.command_line import CommandLine, need

PUBLISHED = ["--build=none", "--prebuilt-version=0.10.2", "--backend=cpu"]


@pytest.fixture
def workbench(warm_home, tmp_path):
    return CommandLine(warm_home, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        (["--", "sh", "-c", "exit 127"], "test"),
        (["--", "sh", "-c", "kill -SEGV $$"], "test"),
        (["--command-timeout=1", "--", "sleep", "99"], "time_limit"),
    ],
)
def test_a_failed_command_has_its_kind(workbench, arguments, kind):
    record = workbench.json("run", *PUBLISHED, *arguments, code=1)
    assert (record["error"]["kind"], record["command"]["could_not_start"]) == (kind, False)


@pytest.mark.parametrize("arguments", [["nosuchprog"], ["./plain"], ["./orphan"], ["--backtrace", "nosuchprog"]])
def test_a_command_that_can_not_start_says_so(workbench, tmp_path, arguments):
    *flags, name = arguments
    if flags:
        need("gdb")
    (tmp_path / "plain").write_text("#!/bin/sh\n")
    (tmp_path / "orphan").write_text("#!/no/such/interpreter\n")
    (tmp_path / "orphan").chmod(0o755)
    said = workbench("run", *PUBLISHED, *flags, "--", name, code=1).stdout
    assert "failed: the command could not be started" in said and name in said
    assert workbench.json("show", "last")["error"]["kind"] == "cannot_start"
