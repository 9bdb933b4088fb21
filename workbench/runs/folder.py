"""A run's folder. Its worker writes it, and everything else only reads."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workbench import detached
from workbench.errors import BadInput
from workbench.runs.record import Failure, Record
from workbench.runs.slurm.jobs import JobState, jobs_of, state_of, time_limit_words
from workbench.settings import Home
from workbench.storage import is_locked, load, save
from workbench.testing.results import read_results


class RunFolder:
    def __init__(self, home: Home, number: int) -> None:
        self.home = home
        self.id = number
        self.path = home.runs / str(number)
        self.record_file = self.path / "run.json"

    @property
    def plan_file(self) -> Path:
        return self.path / "plan.json"

    @property
    def log(self) -> Path:
        return self.path / "log"

    @property
    def results(self) -> Path:
        return self.path / "results.jsonl"

    @property
    def junit(self) -> Path:
        return self.path / "junit.xml"

    @property
    def packages(self) -> Path:
        return self.path / "packages.txt"

    @property
    def steps(self) -> Path:
        return self.path / "steps.jsonl"

    @property
    def dumps(self) -> Path:
        return self.path / "hlo"

    @property
    def trace(self) -> Path:
        return self.path / "trace"

    @property
    def stacks(self) -> Path:
        return self.path / "stacks.txt"

    @property
    def stack_request(self) -> Path:
        return self.path / "stacks-wanted"

    @property
    def cancel_request(self) -> Path:
        return self.path / "cancel"

    @property
    def lock(self) -> Path:
        """Held for as long as the worker lives. The kernel lets go of it however the worker ends."""
        return self.path / detached.LOCK

    def write(self, record: Record) -> None:
        save(self.record_file, record)

    def read(self) -> Record | None:
        record = load(self.record_file, Record)
        if record is None or not record.is_live:
            return record
        on_slurm = record.recipe.uses_slurm
        if is_locked(self.lock) if on_slurm else detached.is_alive(self.path, record.host):
            return record
        jobs = [state_of(job) for job in jobs_of(self.path)] if on_slurm else []
        # The worker may have finished between the two looks.
        record = load(self.record_file, Record)
        if record and record.is_live:
            self._judge(record, jobs)
            # Slurm soon forgets a job and how it ended, and no job is left to write that down.
            if jobs and all(job.has_ended for job in jobs):
                with suppress(OSError):
                    self.write(record)
        return record

    def _judge(self, record: Record, jobs: list[JobState]) -> None:
        """A record that says it is live, while nothing here holds its lock."""
        current = next((job for job in jobs if job.state != "COMPLETED"), None)
        if current and not current.has_ended:
            if record.status == "queued" and not record.waiting_for:
                why = ", ".join(word for word in (current.partition, current.reason) if word not in ("", "None"))
                record.waiting_for = f"Slurm job {current.job.id} ({why})"
            return
        record.status, record.progress, record.waiting_for = "lost", None, ""
        message = "The run's worker is gone: it was killed, or the machine went down."
        fix = f"Its log is kept, and so is all that was compiled. Repeat it with: workbench rerun {self.id}"
        if current and current.ran_out_of_time:
            record.status, (message, fix) = "failed", time_limit_words(current.job)
        elif current and (current.state == "CANCELLED" or self.cancel_request.exists()):
            record.status = "cancelled"
        elif current:
            message = f"Slurm job {current.job.id} ended as {current.state} before the run did."
        record.error = None if record.status == "cancelled" else Failure(message, fix)
        for stage in record.stages:
            stage.status = record.status if stage.status == "running" else stage.status
        if record.tests:
            record.tests = read_results(self.results).counts(record.recipe.backend)

    def record(self) -> Record:
        if (record := self.read()) is None:
            raise BadInput(f"The record of run {self.id} is damaged.", f"Its other files are in {self.path}.")
        return record


def run_numbers(home: Home) -> list[int]:
    """Newest first."""
    return detached.numbers_in(home.runs)


def list_runs(home: Home) -> Iterator[Record]:
    """Newest first, each read only when it is asked for."""
    return filter(None, (RunFolder(home, number).read() for number in run_numbers(home)))


def find_run(home: Home, name: str) -> RunFolder:
    if name.isdecimal() and len(name) < 12 and RunFolder(home, int(name)).record_file.exists():
        return RunFolder(home, int(name))
    last = next(list_runs(home), None)
    if last is None:
        raise BadInput("There are no runs yet.", "Start one with: workbench run")
    if name.lower() != "last":
        raise BadInput(f"There is no run '{name}'.", f"Give a number up to {last.id}, or 'last'.")
    return RunFolder(home, last.id)
