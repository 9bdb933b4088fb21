"""A run's jobs, and what the queue says of them."""

import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.process import capture
from workbench.storage import Stored, load

# Every open screen asks, and the controller serves a whole cluster.
_FRESH_SECONDS = 3
_ENDED = (
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "GONE", "NODE_FAIL", "OUT_OF_MEMORY",
    "PREEMPTED", "TIMEOUT",
)  # fmt: skip


class Job(msgspec.Struct):
    id: str
    part: str


class Submission(Stored, kw_only=True):
    jobs: list[Job]


class JobState(NamedTuple):
    job: Job
    state: str
    reason: str = ""
    partition: str = ""

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED

    @property
    def ran_out_of_time(self) -> bool:
        return self.state == "TIMEOUT" or self.reason == "TimeLimit"


_answers: dict[str, tuple[float, JobState]] = {}


def jobs_of(folder: Path) -> list[Job]:
    submission = load(folder / "slurm.json", Submission)
    return submission.jobs if submission else []


def state_of(job: Job, *, fresh: bool = False) -> JobState:
    asked, answer = _answers.get(job.id, (0.0, None))
    if answer is None or (not answer.has_ended and (fresh or time.monotonic() - asked > _FRESH_SECONDS)):
        _answers[job.id] = (time.monotonic(), answer := _ask(job))
    return answer


def _ask(job: Job) -> JobState:
    done = capture(["squeue", "--noheader", "--states=all", f"--jobs={job.id}", "--format=%T|%r|%P"], timeout=20)
    if said := done.stdout.decode(errors="replace").strip():
        return JobState(job, *said.splitlines()[0].split("|")[:3])
    if done.returncode and b"Invalid job id" not in done.stderr:
        # A controller that is down, or a host without Slurm, says nothing about the job.
        return JobState(job, "UNKNOWN", "Slurm does not answer")
    account = capture(
        ["sacct", "--noheader", "--parsable2", "--allocations", f"--jobs={job.id}", "--format=State"], timeout=20
    )
    words = account.stdout.decode(errors="replace").split()
    return JobState(job, words[0] if words and words[0] in _ENDED else "GONE")


def cancel_jobs(jobs: list[Job], *, only_waiting: bool) -> None:
    if jobs:
        capture(["scancel", "--quiet", *["--state=PENDING"] * only_waiting, *(job.id for job in jobs)], timeout=20)
        for job in jobs:
            _answers.pop(job.id, None)


def time_limit_words(job: Job) -> tuple[str, str]:
    return f"Slurm ended job {job.id} at its time limit.", f"Allow more, as in --slurm-{job.part}=--time=4:00:00."
