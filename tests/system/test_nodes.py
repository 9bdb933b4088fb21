"""A real jax.distributed program on two nodes of a real Slurm."""

import ast
import json
import os
import signal
import subprocess
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.command_line import CommandLine, wait_until
from tests.support.downloads import JAX_VERSION
from tests.support.practice import is_gone, lend_downloads
from tests.support.servers import ask, free_port, slurm
from workbench.adapters.host.gpu import Gpu
from workbench.base.process import Step
from workbench.base.settings import Home
from workbench.features.maxtext.releases import release_wheel
from workbench.features.nodes import start_up

WHEELS = ["--backend=cpu", "--build=none", f"--prebuilt-version={JAX_VERSION}"]
# After step 2, rank 1 does what the file `fault` says.
TRAIN = """
import os, pathlib, sys, time
import jax
from jax.experimental import multihost_utils

if sys.argv[1:] == ["as-maxtext"]:
    import maxtext_start
    maxtext_start.initialize_jax_for_gpu({"jax_distributed_initialization_timeout": 60})
else:
    jax.distributed.initialize()
rank = jax.process_index()
pathlib.Path(f"pid{rank}").write_text(str(os.getpid()))
print("long", "x" * 3000)

def meet_fault():
    exec(pathlib.Path("fault").read_text())

for step in range(6):
    total = multihost_utils.process_allgather(rank + 1).sum()
    print(f"completed step: {step}, seconds: 0.5, loss: {total}, of rank {rank}")
    if step == 2 and rank == 1:
        meet_fault()
"""
# It ignores polite signals and leaves a helper behind. Without JAX, it starts at once and is quick for gdb to read.
STUBBORN = """
import os, pathlib, signal, subprocess, time
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
rank = os.environ.get("SLURM_PROCID", "0")
pathlib.Path(f"pid{rank}").write_text(str(os.getpid()))
subprocess.run(f"setsid sleep 600 >/dev/null 2>&1 & echo $! > pid{rank}-helper", shell=True)
def load(): time.sleep(600)
def reduce(): time.sleep(600)
print("completed step: 2, seconds: 1")
load() if rank == "1" else reduce()
"""


@pytest.fixture(scope="module")
def shared(downloads, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, slurm(patch):
        yield lend_downloads(downloads, tmp_path_factory.mktemp("nodes"))


@pytest.fixture(scope="module")
def maxtext_start(downloads):
    """The source of a module with the published MaxText's own functions that start JAX."""
    with zipfile.ZipFile(release_wheel(Home(downloads), "0.2.4", print)) as wheel:
        module = ast.parse(wheel.read("maxtext/utils/max_utils.py"))
    names = ("initialize_jax_for_gpu", "initialize_jax_for_cpu", "get_coordinator_ip_address")
    functions = [ast.unparse(node) for node in module.body if getattr(node, "name", "") in names]
    return "\n".join(
        ["import os, socket, time, types, jax", "max_logging = types.SimpleNamespace(log=print)", *functions]
    )


class Cluster(CommandLine):
    def train(self, *flags, fault="", arguments=(), code=0):
        (self.cwd / "fault").write_text(fault)
        return self.json("run", *WHEELS, *flags, "--", "python", "train.py", *arguments, code=code)

    def hanging(self):
        """Start a run on two nodes, and return its number once both ranks hang."""
        number = self.train("--nodes=2", "--detach", fault="time.sleep(600)")["id"]
        log = Path(self.home, f"runs/{number}/log")
        wait_until(lambda: log.read_text().count("completed step: 2") == 2)
        return number

    def pid(self, rank):
        return int((self.cwd / f"pid{rank}").read_text())

    def has_rank_left(self):
        pids = [int(file.read_text()) for file in self.cwd.glob("pid*")]
        assert pids
        return any(psutil.pid_exists(pid) and not is_gone(psutil.Process(pid)) for pid in pids)


@pytest.fixture
def cluster(shared, tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("JAX_COORDINATOR_PORT", str(port))
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", f"127.0.0.1:{port}")
    (tmp_path / "train.py").write_text(TRAIN)
    return Cluster(shared, tmp_path)


@pytest.fixture
def allocation(shared, monkeypatch):
    """As in the shell that salloc opens on a login node."""
    said = subprocess.run(["salloc", "--no-shell", "--nodes=2", "--exclusive"], capture_output=True, text=True).stderr
    job = said.partition("Granted job allocation ")[2].split()[0]
    monkeypatch.setenv("SLURM_JOB_ID", job)
    yield job
    ask("scancel", job)


@pytest.fixture
def stubborn(cluster):
    (cluster.cwd / "train.py").write_text(STUBBORN)
    return cluster


def states(record):
    return [(rank["node"], rank["state"]) for rank in record["command"]["ranks"]]


def test_two_nodes_train_together_when_started_as_maxtext_starts_on_gpus(cluster, maxtext_start):
    (cluster.cwd / "maxtext_start.py").write_text(maxtext_start)
    record = cluster.train("--nodes=2", arguments=["as-maxtext"])
    assert states(record) == [("n1", "finished"), ("n2", "finished")]
    # The loss is the sum over both ranks.
    assert (record["command"]["training"]["steps"], record["command"]["training"]["last_loss"]) == (6, 3)
    log = cluster("logs", "last").stdout
    assert "Each rank sees the same wheels, and 1× cpu." in log
    assert f"\n1: long {'x' * 3000}\n" in log
    own = [line for line in cluster.json("logs", "last", "--rank=1")["lines"] if "completed" in line]
    assert own == [f"completed step: {step}, seconds: 0.5, loss: 3, of rank 1" for step in range(6)]
    assert "It has ranks 0-1." in cluster.refuses("logs", "last", "--rank=2")
    assert "can't hold --nodes" in cluster.refuses("plan", "--script", *WHEELS, "--nodes=2", "--", "true")


def test_a_killed_rank_ends_the_run_and_is_named(cluster):
    number = cluster.hanging()
    os.kill(cluster.pid(1), signal.SIGKILL)
    record = cluster.json("wait", number, code=1)
    assert record["error"]["message"] == "Rank 1 on n2 failed first: signal SIGKILL."
    assert (record["command"]["failed_rank"], record["command"]["exit_code"]) == (1, -9)
    assert "Gloo" in record["command"]["ranks"][0]["reason"]
    assert not cluster.has_rank_left()


def test_in_the_users_allocation_an_exception_ends_the_run_at_once(cluster, allocation):
    plan = cluster.json("plan", *WHEELS, "--nodes=3", "--", "true")
    assert f"Slurm job {allocation} has 2 nodes, and the run needs 3." in [check["message"] for check in plan["checks"]]
    record = cluster.train("--nodes=2", fault="raise ValueError('bad batch')", code=1)
    assert record["error"]["message"] == "Rank 1 on n2 failed first: exit code 1, ValueError: bad batch."
    assert states(record) == [("n1", "stopped"), ("n2", "failed")]
    assert ask("squeue", "-h", "-o", "%i %T") == f"{allocation} RUNNING"
    assert not cluster.has_rank_left()


def test_cancelling_leaves_no_process_behind(stubborn):
    number = stubborn.hanging()
    assert states(stubborn.json("cancel", number)) == [("n1", "stopped"), ("n2", "stopped")]
    assert not stubborn.has_rank_left()
    assert ask("squeue", "-h") == ""


def test_a_stall_gives_every_ranks_stack(stubborn):
    record = stubborn.train("--nodes=2", "--stall-timeout=4", code=1)
    assert record["error"]["message"] == (
        "No step followed step 2 within 4 seconds."
        " Rank 0 was at train.py:9 in reduce. Rank 1 was at train.py:8 in load."
    )
    for stacks in Path(record["folder"], "stacks.txt").read_text().split("=== Rank 1 on n2 ==="):
        assert "line 11 in <module>" in stacks
        assert "nanosleep" in stacks
    assert not stubborn.has_rank_left()


def test_a_stall_needs_no_slurm(stubborn):
    record = stubborn.train("--stall-timeout=3", code=1)
    assert record["error"]["message"] == "No step followed step 2 within 3 seconds. It was at train.py:9 in reduce."
    assert (record["command"]["stalled"], record["command"]["ranks"]) == (True, [])
    assert not Path(record["folder"], "slurm.json").exists()
    assert not stubborn.has_rank_left()


def test_a_lost_node_is_named(stubborn):
    number = stubborn.hanging()
    ask("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=test")
    record = stubborn.json("wait", number, code=1)
    assert record["status"] == "lost"
    assert record["error"]["message"].startswith("Rank 1 on n2 failed first: ")
    assert states(record) == [("n1", "stopped"), ("n2", "lost")]
    # Nothing can be started on a lost node, and this Slurm has no cgroups to find a process that left its parent.
    with suppress(ProcessLookupError):
        os.kill(stubborn.pid("1-helper"), signal.SIGKILL)
    wait_until(lambda: not stubborn.has_rank_left(), 60)


def test_maxtext_gives_a_rank_its_whole_share_whatever_slurm_calls_the_gpus(jax_python, maxtext_start, monkeypatch):
    """Only JAX's connecting is left out. Its choice of devices, and MaxText's two ways to start, are the real ones."""
    of_slurm = {"CUDA_VISIBLE_DEVICES": "4,5,6,7", "SLURM_STEP_GPUS": "4,5,6,7", "SLURM_STEP_NODELIST": "n[1-2]"}
    of_slurm |= {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "4", "SLURM_PROCID": "3", "SLURM_LOCALID": "1"}
    for name, value in of_slurm.items():
        monkeypatch.setenv(name, value)
    program = f"""{maxtext_start}
import json, sys
from unittest import mock
from jax._src import distributed
with mock.patch.object(distributed, "_jax"):
    globals()[sys.argv[1]]({{"jax_distributed_initialization_timeout": 1}})
state = distributed.global_state
devices = jax.config.values["jax_rocm_visible_devices"]
print(json.dumps([state.coordinator_address, state.process_id, state.num_processes, devices]))
"""
    place = start_up.Place(rank=3, ranks=4, local_rank=1, local_ranks=2)
    gpus = [
        Gpu(index=index, target="gfx942", name="MI300X", integrated=False, device=str(4 + index)) for index in range(4)
    ]

    def started(hardware):
        argv = [jax_python, "-c", program.replace("{jax.devices()}", ""), f"initialize_jax_for_{hardware}"]
        step = Step("test", "/", [*argv, f"hardware={hardware}"], {"JAX_PLATFORMS": "cpu"})
        step = start_up.with_gpus(step, gpus, start_up.share_of(gpus, place))
        step = start_up.with_coordinator(step, place, "127.0.0.1", start_up.wanted_port(step) or 5000)
        return json.loads(subprocess.check_output(step.command(), env=step.environment()).splitlines()[-1])

    assert started("gpu") == ["127.0.0.1:5000", 3, 4, "0,1"]
    assert started("cpu")[:3] == ["127.0.0.1:1234", 3, 4]
