"""Slurm as a run's launcher."""

import time
from contextlib import AbstractContextManager
from pathlib import Path

from workbench.base import detached
from workbench.base.checks import Check
from workbench.base.errors import FailureKind
from workbench.base.storage import is_locked, load_problem
from workbench.base.vocabulary import Status
from workbench.engine.records.launcher import Absence, Launch, Launcher, worker_is_gone
from workbench.engine.records.record import Failure
from workbench.features.nodes.options import NodeOptions
from workbench.features.nodes.planning import refuse_unfit
from workbench.features.slurm.allocation import check_allocation, start_in_allocation, users_allocation
from workbench.features.slurm.jobs import (
    JobState,
    Submission,
    asking_in_background,
    cancel_jobs,
    jobs_of,
    state_of,
    time_limit_words,
)
from workbench.features.slurm.submit import check_submission, submit


class SlurmLauncher(Launcher):
    runs_elsewhere = True

    def check(self, launch: Launch) -> list[Check]:
        if launch.recipe[NodeOptions].is_distributed:
            refuse_unfit(launch.recipe)
        if job := users_allocation(launch.recipe):
            return [check_allocation(job, launch.recipe)]
        return check_submission(launch.home, launch.recipe, launch.until, launch.targets)

    def start(self, launch: Launch, folder: Path, lock: int, plan: bytes) -> None:
        if users_allocation(launch.recipe):
            start_in_allocation(launch.home, folder, lock, plan)
        else:
            submit(launch.home, folder, launch.recipe, launch.until, launch.targets)

    def find_absence(self, folder: Path, host: str) -> Absence | None:
        if is_locked(folder / detached.LOCK):
            return None
        jobs = [state_of(job) for job in jobs_of(folder)]
        # A run in the user's allocation has no job of its own.
        if not jobs and detached.is_alive(folder, host):
            return None
        current = next((job for job in jobs if job.state != "COMPLETED"), None)
        if current and not current.has_ended:
            why = ", ".join(word for word in (current.partition, current.reason) if word not in ("", "None"))
            return Absence(Status.QUEUED, waiting_for=f"Slurm job {current.job.id} ({why})")
        status, failure = _ending(folder, current)
        all_have_ended = bool(jobs) and all(job.has_ended for job in jobs)
        return Absence(status, failure=failure, must_be_saved=all_have_ended)

    def may_be_live(self, folder: Path) -> bool:
        if load_problem(folder / "slurm.json", Submission):
            return True
        return not all(state_of(job).has_ended for job in jobs_of(folder))

    def asking_in_background(self) -> AbstractContextManager[None]:
        return asking_in_background()

    def cancel_if_waiting(self, folder: Path) -> None:
        cancel_jobs(jobs_of(folder), only_waiting=True)

    def release(self, folder: Path, patience: float) -> None:
        jobs = jobs_of(folder)
        cancel_jobs(jobs, only_waiting=False)
        deadline = time.monotonic() + patience
        while not all(state_of(job, fresh=True).has_ended for job in jobs) and time.monotonic() < deadline:
            time.sleep(0.5)


def _ending(folder: Path, unfinished: JobState | None) -> tuple[Status, Failure | None]:
    """Return how a run ended whose worker did not say so. `unfinished` is its first job that did not complete."""
    if unfinished is None:
        return Status.LOST, worker_is_gone(folder)
    if unfinished.ran_out_of_time:
        return Status.FAILED, Failure(*time_limit_words(unfinished.job), kind=FailureKind.TIME_LIMIT)
    if unfinished.state == "CANCELLED" or (folder / detached.CANCEL_REQUEST).exists():
        return Status.CANCELLED, None
    message = f"Slurm job {unfinished.job.id} ended as {unfinished.state} before the run did."
    return Status.LOST, worker_is_gone(folder, message)
