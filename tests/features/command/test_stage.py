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


def fake(folder, package):
    (folder / package).mkdir(parents=True)
    (folder / package / "__init__.py").write_text("def initialize(): pass\n")
    return folder


@pytest.mark.parametrize(
    ("package", "script"),
    [
        ("jax", "python -c 'import jax'"),
        ("jaxlib", "python -c 'import jax' || true"),
        ("jax_plugins/xla_rocm7", "python -c 'import jax; jax.devices()'"),
    ],
)
def test_a_command_that_imports_another_jax_fails(workbench, tmp_path, monkeypatch, package, script):
    monkeypatch.setenv("PYTHONPATH", str(fake(tmp_path / "other", package)))
    error = workbench.json("run", *PUBLISHED, "--", "sh", "-c", script, code=1)["error"]
    assert f"was imported from {tmp_path}/other/{package}/__init__.py" in error["message"]
    assert error["kind"] == "infrastructure"


@pytest.mark.parametrize(
    "command",
    [
        ["env", "PYTHONPATH=other", "python", "-c", "import jax"],
        ["python", "-Ic", "import sys; sys.path.insert(0, 'other'); import jax"],
        ["sh", "-c", "cd other && python -c 'import jax'"],
    ],
)
def test_a_command_that_changes_its_own_import_path_is_caught_too(workbench, tmp_path, command):
    fake(tmp_path / "other", "jax")
    assert "other/jax/__init__.py" in workbench.json("run", *PUBLISHED, "--", *command, code=1)["error"]["message"]


def test_a_command_keeps_its_pythonpath_and_may_look_at_a_jax_that_it_does_not_import(workbench, tmp_path, monkeypatch):
    fake(tmp_path / "other", "jax")
    monkeypatch.setenv("PYTHONPATH", str(fake(tmp_path / "mine", "model")))
    look = "import importlib.util, sys; sys.path.insert(0, 'other'); importlib.util.find_spec('jax'); sys.path.pop(0)"
    workbench("run", *PUBLISHED, "--", "python", "-c", f"{look}; import model, jax; jax.devices()")


def test_exported_variables_are_compared_and_repeated(workbench, monkeypatch):
    command = ["run", *PUBLISHED, "--", "sh", "-c", "echo proto=$NCCL_PROTO."]
    plain = workbench.json(*command)["id"]
    with monkeypatch.context() as exported:
        exported.setenv("NCCL_PROTO", "LL")
        steered = workbench.json(*command)["id"]
    assert "variable NCCL_PROTO: unset → LL" in workbench("compare", plain, steered).stdout
    assert "proto=LL." in workbench("rerun", steered).stderr
