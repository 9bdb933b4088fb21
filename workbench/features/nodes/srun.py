"""srun: its command lines, and what it says of tasks that have gone."""

import os
import re
from collections.abc import Sequence

from workbench.base.process import output_of
from workbench.engine.records.ranks import Rank
from workbench.features.nodes.options import NodeOptions

# The run's worker may itself be a step of the job, so all our steps share the job's CPUs and GPUs.
_OWN_STEP = ("--overlap", "--cpu-bind=none", "--mpi=none", "--export=ALL", "--chdir=/", "--input=all")
# Left to itself, srun would end the other ranks before they have said how they are.
_OUTLIVING_FAILURES = ("--kill-on-bad-exit=0", "--wait=0", "--no-kill")
# srun takes these as options. They describe an outer step, or would change the lines that we read.
_NOT_INHERITED = (
    "SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURM_DISTRIBUTION", "SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE", "SLURM_NTASKS_PER_NODE", "SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_TRES_BIND",
    "SLURM_TRES_PER_TASK", "SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURM_JOB_NUM_NODES", "SLURM_NNODES",
)  # fmt: skip
_TASKS_ENDED = re.compile(r"srun: error: (?P<node>\S+): tasks? (?P<tasks>[\d,-]+): (?P<how>.+)")
_NODES_FAILED = re.compile(r"srun: error: Node failure on (?P<nodes>\S+)")


def srun_for_ranks(options: NodeOptions) -> list[str]:
    return ["srun", *task_layout(options), "--distribution=block", *_OWN_STEP, *_OUTLIVING_FAILURES]


def srun_for_one(*options: str) -> list[str]:
    return ["srun", "--nodes=1", "--ntasks=1", *_OWN_STEP, *options]


def task_layout(options: NodeOptions) -> list[str]:
    """Return the options, of sbatch and srun alike, that give each rank a task."""
    return [
        f"--nodes={options.node_count}",
        f"--ntasks={options.rank_count}",
        f"--ntasks-per-node={options.ranks_on_each}",
    ]


def srun_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}


def size_of_job(job: str) -> int:
    """Return how many nodes a job has, or 0 if it is not running."""
    nodes = output_of(["squeue", "--noheader", "--states=RUNNING", f"--jobs={job}", "--format=%D"]) or ""
    return int(nodes) if nodes.isdecimal() else 0


def address_of(node: str) -> str:
    """Return the address at which Slurm reaches a node. The node's name in Slurm need not be a host's name."""
    found = re.search(r"\bNodeAddr=(\S+)", output_of(["scontrol", "show", "node", node]) or "")
    return found[1] if found else node


def ranks_reported_gone(line: str, ranks: Sequence[Rank]) -> list[tuple[Rank, str]]:
    """Return the ranks whose keeper has gone by this line of srun's, each with the reason."""
    if found := _TASKS_ENDED.match(line):
        gone = [rank for rank in ranks if _is_among(rank.rank, found["tasks"])]
        for rank in gone:
            rank.node = rank.node or found["node"]
        return [(rank, f"srun says '{found['how'].strip()}' of its task") for rank in gone]
    if found := _NODES_FAILED.match(line):
        nodes = (output_of(["scontrol", "show", "hostnames", found["nodes"]]) or found["nodes"]).split()
        return [(rank, "Slurm has lost its node") for rank in ranks if rank.node in nodes]
    return []


def _is_among(number: int, ranges: str) -> bool:
    """Return whether a list such as 0,4-7 holds the number."""
    return any(int(first) <= number <= int(last or first) for first, last in re.findall(r"(\d+)-?(\d*)", ranges))
