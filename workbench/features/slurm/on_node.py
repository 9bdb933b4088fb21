"""What a Slurm job runs: its part of a run, planned again for the node that it is on."""

import os
import sys
import time

from workbench.base import detached
from workbench.base.errors import Cancelled, FailureKind, WorkbenchError, WorkerLost
from workbench.base.json_values import decode
from workbench.base.process import output_of
from workbench.base.redaction import note_secrets
from workbench.base.settings import Home
from workbench.base.storage import try_lock
from workbench.base.vocabulary import StageName, Status
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan, stored_plan
from workbench.engine.runs.context import NodeJob, RunContext
from workbench.engine.runs.stage_loop import run_stages
from workbench.features.slurm.jobs import JobPart, SlurmJob, state_of, time_limit_words
from workbench.features.slurm.submit import RECIPE_VARIABLE, parts_of


class ThisJob(NodeJob):
    def __init__(self, job: SlurmJob) -> None:
        self.job = job
        self.only_builds = job.part == JobPart.BUILD

    def ending(self) -> WorkbenchError | None:
        """Slurm signals all of a job's processes, so its time limit would look like a cancel or like a crash."""
        state = state_of(self.job, fresh=True)
        if state.ran_out_of_time:
            return WorkbenchError(*self.time_limit_words(), kind=FailureKind.TIME_LIMIT)
        if state.state in ("NODE_FAIL", "PREEMPTED") or state.reason == "NodeDown":
            message = f"Slurm job {self.job.id} lost {_nodes_that_are_down() or 'its node'}."
            return WorkerLost(message, "Repeat the run with: workbench rerun")
        return Cancelled() if state.state in ("CANCELLED", "COMPLETING") else None

    def time_limit_words(self) -> tuple[str, str]:
        return time_limit_words(self.job)


class UsersAllocation(ThisJob):
    def time_limit_words(self) -> tuple[str, str]:
        return f"Your allocation, Slurm job {self.job.id}, reached its time limit.", "Ask for a longer one."


def _nodes_that_are_down() -> str | None:
    if not (nodes := os.environ.get("SLURM_JOB_NODELIST")):
        return None
    return output_of(["sinfo", "--noheader", f"--nodes={nodes}", "--states=down", "--format=%N"])


def run_in_allocation(number: str) -> None:
    """Carry out the whole run whose plan is on standard input. Its escort has the lock."""
    plan = Plan.decode(sys.stdin.buffer.read())
    note_secrets(plan.recipe.words())
    job = UsersAllocation(SlurmJob(os.environ["SLURM_JOB_ID"], JobPart.TEST))
    run_stages(RunContext(RunFolder(Home(), int(number)), plan, job), plan.until)


def run_job(number: str, part: str) -> int:
    folder = RunFolder(Home(), int(number))
    # The submitter holds the lock until both jobs are written down.
    while (lock := try_lock(folder.lock)) is None:
        time.sleep(0.1)
    detached.hold(lock)
    plan = stored_plan(folder)
    plan.recipe = decode(os.environ.pop(RECIPE_VARIABLE), Recipe)
    note_secrets(plan.recipe.words())
    context = RunContext(folder, plan, ThisJob(SlurmJob(os.environ["SLURM_JOB_ID"], JobPart(part))))
    is_last_part = part == parts_of(plan.recipe, plan.until)[-1]
    run_stages(context, last_stage=plan.until if is_last_part else StageName.BUILD)
    return 0 if context.record.status in (Status.PASSED, Status.QUEUED) else 1
