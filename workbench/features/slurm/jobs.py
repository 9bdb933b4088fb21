"""A run's jobs, and what the queue says of them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.base.process import capture
from workbench.base.storage import Stored, load

# Every open screen asks, and the controller serves a whole cluster.
_FRESH_SECONDS = 3
_ENDED = (
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "GONE", "NODE_FAIL", "OUT_OF_MEMORY",
    "PREEMPTED", "TIMEOUT",
)  # fmt: skip


class JobPart(StrEnum):
    BUILD = "build"
    TEST = "test"


class SlurmJob(msgspec.Struct):
    id: str
    part: JobPart


class Submission(Stored, kw_only=True):
    jobs: list[SlurmJob]


class JobState(NamedTuple):
    job: SlurmJob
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
# By job, a lock that is held while a thread asks about it in the background.
_asking: dict[str, threading.Lock] = {}
_open_apps = 0


@contextmanager
def asking_in_background() -> Iterator[None]:
    """Make `state_of` answer at once with what Slurm last said, so that a slow squeue never holds up a screen."""
    global _open_apps
    _open_apps += 1
    try:
        yield
    finally:
        _open_apps -= 1


def jobs_of(folder: Path) -> list[SlurmJob]:
    submission = load(folder / "slurm.json", Submission)
    return submission.jobs if submission else []


def state_of(job: SlurmJob, *, fresh: bool = False) -> JobState:
    """Return what Slurm says of a job. Unless it must be `fresh`, the answer may be a few seconds old."""
    answered, answer = _answers.get(job.id, (0.0, None))
    if answer and (answer.has_ended or (not fresh and time.monotonic() - answered < _FRESH_SECONDS)):
        return answer
    if fresh or not _open_apps:
        return _ask_and_remember(job)
    turn = _asking.setdefault(job.id, threading.Lock())
    if turn.acquire(blocking=False):
        threading.Thread(target=_ask_in_turn, args=(job, turn), daemon=True).start()
    return answer or JobState(job, "UNKNOWN", "asking Slurm")


def _ask_in_turn(job: SlurmJob, turn: threading.Lock) -> None:
    try:
        _ask_and_remember(job)
    finally:
        turn.release()


def _ask_and_remember(job: SlurmJob) -> JobState:
    answer = _ask(job)
    _answers[job.id] = (time.monotonic(), answer)
    return answer


def _ask(job: SlurmJob) -> JobState:
    done = capture(["squeue", "--noheader", "--states=all", f"--jobs={job.id}", "--format=%T|%r|%P"], timeout=20)
    if done.returncode == 0 and (said := done.stdout.decode(errors="replace").strip()):
        return JobState(job, *said.splitlines()[0].split("|")[:3])
    if done.returncode and b"Invalid job id" not in done.stderr:
        # A controller that is down, or a host without Slurm, says nothing about the job.
        return JobState(job, "UNKNOWN", "Slurm does not answer")
    account = capture(
        ["sacct", "--noheader", "--parsable2", "--allocations", f"--jobs={job.id}", "--format=State"], timeout=20
    )
    words = account.stdout.decode(errors="replace").split()
    return JobState(job, words[0] if words and words[0] in _ENDED else "GONE")


def cancel_jobs(jobs: list[SlurmJob], *, only_waiting: bool) -> None:
    if not jobs:
        return
    argv = ["scancel", "--quiet"]
    if only_waiting:
        argv.append("--state=PENDING")
    capture([*argv, *(job.id for job in jobs)], timeout=20)
    for job in jobs:
        _answers.pop(job.id, None)


def time_limit_words(job: SlurmJob) -> tuple[str, str]:
    return f"Slurm ended job {job.id} at its time limit.", f"Allow more, as in --slurm-{job.part}=--time=4:00:00."
