"""The inherited variables that steer a run are recorded, shown and repeated."""

from pathlib import Path

import pytest

from tests.support.command_line import CommandLine
from tests.support.practice import lend_downloads

PUBLISHED = ["--backend=cpu", "--build=none", "--prebuilt-version=0.10.2", "--skip-check=disk"]
SHOW = 'echo "seen: $XLA_FLAGS $NCCL_PROTO [$HIP_VISIBLE_DEVICES$SLURM_JOB_ID] $HSA_EXTRA ${PYTHONPATH##*:}"'
STEERING = {
    "XLA_FLAGS": "--xla_cpu_enable_fast_math=false",
    "NCCL_PROTO": "Simple",
    "HIP_VISIBLE_DEVICES": "3",
    "SLURM_JOB_ID": "77",
    "PYTHONPATH": "/mine",
}
SECRET = "0123456789abcdefghij"


@pytest.fixture(scope="module")
def first(downloads, tmp_path_factory):
    cli = CommandLine(lend_downloads(downloads, tmp_path_factory.mktemp("home")), tmp_path_factory.mktemp("work"))
    with pytest.MonkeyPatch.context() as shell:
        for name, value in (STEERING | {"JAX_API_TOKEN": SECRET, "UNRELATED": "x", "TF_VAR_database": "x"}).items():
            shell.setenv(name, value)
        return cli, cli.json("run", *PUBLISHED, "--", "sh", "-c", SHOW)


def log_of(record):
    return Path(record["folder"], "log").read_text()


def test_they_are_recorded_and_shown_without_secrets(first):
    cli, record = first
    assert record["variables"].items() >= (STEERING | {"JAX_API_TOKEN": "***"}).items()
    assert not {"UNRELATED", "TF_VAR_database"} & set(record["variables"])
    assert SECRET not in Path(record["folder"], "plan.json").read_text()
    for command in ("show", "report"):
        assert "NCCL_PROTO=Simple" in cli(command, record["id"]).stdout


def test_a_rerun_repeats_them_but_not_the_masks_or_slurms(first):
    cli, record = first
    again = cli.json("rerun", record["id"])
    assert "seen: --xla_cpu_enable_fast_math=false Simple []  /mine" in log_of(again)
    assert again["variables"]["NCCL_PROTO"] == "Simple"
    assert "SLURM_JOB_ID" not in again["variables"]
    assert "JAX_API_TOKEN" in " ".join(again["warnings"])


def test_a_rerun_says_where_this_shell_differs(first, monkeypatch):
    cli, record = first
    monkeypatch.setenv("NCCL_PROTO", "LL")
    monkeypatch.setenv("HSA_EXTRA", "new")
    again = cli.json("rerun", record["id"])
    assert "Simple [] new" in log_of(again)
    warnings = " ".join(again["warnings"])
    assert "not used for NCCL_PROTO" in warnings
    assert "sets HSA_EXTRA" in warnings
    assert "HSA_EXTRA" in cli("compare", record["id"], again["id"]).stdout
