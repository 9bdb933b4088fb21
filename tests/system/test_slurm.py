"""Runs through a real Slurm on one of its nodes."""

import pytest

from tests.support.command_line import wait_until
from tests.support.planning import messages, plan_for
from tests.support.repos import Repo, jax_files
from tests.support.servers import ask, slurm

PARTITIONS = ["--slurm-build=--partition=cpu", "--slurm-test=--partition=gpu"]
SLEEP = ["--", "sh", "-c", "echo asleep in $SLURM_JOB_PARTITION; sleep 600"]


@pytest.fixture(scope="module")
def node():
    with pytest.MonkeyPatch.context() as patch, slurm(patch) as host:
        yield host


def asleep(practice):
    number = practice.run(*PARTITIONS, "--detach", *SLEEP)["id"]
    wait_until(lambda: "\nasleep in gpu" in practice("logs", number).stdout)
    return number, ask("squeue", "-h", "-n", f"workbench-{number}-test", "-o", "%i")


def test_a_run_builds_in_one_partition_and_tests_in_another(node, practice):
    record = practice.run(*PARTITIONS)
    assert record["tests"]["passed"] == 8
    assert record["wheels"][-1]["origin"] == "built"
    assert ask("squeue", "-h", "-t", "all", "-S", "i", "-o", "%j %P").splitlines() == [
        "workbench-1-build cpu",
        "workbench-1-test gpu",
    ]


def test_cancelling_removes_the_jobs_whether_they_wait_or_run(node, practice):
    number = practice.run("--slurm-build=--partition=closed", "--slurm-test=--partition=gpu", "--detach")["id"]
    record = practice.json("show", number)
    assert record["status"] == "queued"
    assert "Slurm job" in record["waiting_for"]
    assert "closed" in record["waiting_for"]
    assert practice.json("cancel", number)["status"] == "cancelled"
    assert ask("squeue", "-h") == ""
    number, _ = asleep(practice)
    assert practice.json("cancel", number)["status"] == "cancelled"
    assert ask("squeue", "-h") == ""


def test_a_failed_build_takes_its_test_job_with_it(node, practice):
    assert practice.run(*PARTITIONS, "--xla=does-not-compile", code=1)["findings"][0]["id"] == "compile-error"
    wait_until(lambda: not ask("squeue", "-h"), 60)


def test_matrix_cells_and_bisection_steps_are_submitted_too(node, practice):
    cells = practice.json("matrix", "p", *PARTITIONS, "--each-jax=main,main~1", "--until=build")
    ends = ["--in=xla", "--good=does-not-compile~1", "--bad=does-not-compile", "--until=build", "--repeats=1"]
    steps = practice.json("bisect", "p", *PARTITIONS, *ends)["steps"]
    numbers = [*(cell["id"] for cell in cells), *(step["run"] for step in steps)]
    jobs = ask("squeue", "-h", "-t", "all", "-o", "%j").split()
    assert [f"workbench-{number}-build" in jobs for number in numbers] == [True] * 4


def test_a_login_node_needs_no_gpu_or_rocm_but_must_name_the_targets(node, home, tmp_path):
    flags = {
        "jax": Repo(tmp_path / "jax", jax_files()),
        "slurm_build": "-p cpu",
        "slurm_test": "-p gpu --comment={gfx}",
    }
    assert [check.id for check in plan_for(home, **flags).errors] == ["gfx-targets"]
    plan = plan_for(home, **flags, gfx="gfx942")
    assert plan.errors == []
    assert "--comment=gfx942" in messages(plan, "slurm")
    assert "invalid partition" in messages(plan_for(home, **flags | {"slurm_test": "-p nope"}), "slurm").lower()


def test_a_time_limit_reads_as_a_failure_and_a_lost_node_as_lost(node, practice):
    number, job = asleep(practice)
    ask("scontrol", "update", f"JobId={job}", "TimeLimit=1")
    ask("scontrol", "update", f"JobId={job}", "EndTime=now+1")
    record = practice.json("wait", number, code=1)
    assert record["status"] == "failed"
    assert record["error"]["message"] == f"Slurm ended job {job} at its time limit."
    number, job = asleep(practice)
    ask("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=test")
    record = practice.json("wait", number, code=1)
    assert record["status"] == "lost"
    assert f"Slurm job {job}" in record["error"]["message"]


def test_xlas_own_tests_are_built_by_one_job_and_run_by_the_other(node, practice):
    record = practice.run(*PARTITIONS, "--xla=./p/xla@wrong-result", "--suite=affected", code=1)
    assert (record["tests"]["passed"], record["tests"]["failed"]) == (3, 1)
    assert [stage["status"] for stage in record["stages"]] == ["passed", "passed", "failed"]
