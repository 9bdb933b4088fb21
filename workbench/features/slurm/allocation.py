"""Running ranks in an allocation that the user already has, from `salloc` or in a batch script.

The user's shell may be on a login node, so the run's worker is a step on the allocation's first node. A process here
escorts it: it holds the run's lock for as long as that step lives.
"""

import os
import subprocess
from pathlib import Path

from workbench.base import detached
from workbench.base.checks import Check, error, ok
from workbench.base.settings import Home
from workbench.base.text import counted
from workbench.engine.recipe.model import Recipe
from workbench.features.nodes.options import NodeOptions
from workbench.features.nodes.srun import size_of_job, srun_for_one, srun_variables
from workbench.features.slurm.options import SlurmOptions


def users_allocation(recipe: Recipe) -> str | None:
    """Return the job that this process is in, if the recipe is to run there and not in jobs of its own."""
    return None if recipe[SlurmOptions].asks_for_jobs else os.environ.get("SLURM_JOB_ID") or None


def check_allocation(job: str, recipe: Recipe) -> Check:
    nodes = size_of_job(job)
    own_job = "submit a job of its own with --slurm"
    if not nodes:
        message = f"This shell belongs to Slurm job {job}, and squeue does not list that as running."
        return error("slurm", message, f"Leave the shell, or {own_job}", "slurm=true")
    wanted = recipe[NodeOptions].node_count
    if nodes < wanted:
        message = f"Slurm job {job} has {counted(nodes, 'node')}, and the run needs {wanted}."
        return error("slurm", message, f"Use --nodes {nodes}, or {own_job}", f"nodes={nodes}")
    return ok("slurm", f"The whole run is in your allocation, Slurm job {job}. Nothing is submitted.")


def start_in_allocation(home: Home, folder: Path, lock: int, plan: bytes) -> None:
    detached.spawn(f"{__name__}:escort", folder, lock, plan, home.variables())


def escort(number: str, lock: str) -> int:
    plan = detached.take_over(lock)
    worker = detached.worker_command("workbench.features.slurm.on_node:run_in_allocation", number)
    # srun has the lock too, so that the run does not read as lost if this process alone is killed.
    step = subprocess.run(
        [*srun_for_one(), *worker], input=plan, env=srun_variables(), pass_fds=[int(lock)], check=False
    )
    return step.returncode
