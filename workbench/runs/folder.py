"""A run's folder. Its worker writes it, and everything else only reads."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from workbench.errors import BadInput
from workbench.runs.record import Failure, Record
from workbench.settings import Home
from workbench.storage import is_locked, load, write_atomically
from workbench.testing.results import read_results
from workbench.text import without_credentials


def public_json(value: object) -> bytes:
    return without_credentials(msgspec.json.encode(value).decode()).encode()


class RunFolder:
    def __init__(self, home: Home, number: int) -> None:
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
    def cancel_request(self) -> Path:
        return self.path / "cancel"

    @property
    def lock(self) -> Path:
        """Held for as long as the worker lives. The kernel lets go of it however the worker ends."""
        return self.path / "worker.lock"

    def write(self, record: Record) -> None:
        write_atomically(self.record_file, public_json(record))

    def read(self) -> Record | None:
        record = load(self.record_file, Record)
        if record is None or not record.is_live or is_locked(self.lock):
            return record
        # The worker may have finished between the two looks.
        record = load(self.record_file, Record)
        if record and record.is_live:
            self._mark_lost(record)
        return record

    def _mark_lost(self, record: Record) -> None:
        record.status, record.progress, record.waiting_for = "lost", None, ""
        fix = f"Its log is kept, and so is all that was compiled. Repeat it with: workbench rerun {self.id}"
        record.error = Failure("The run's worker is gone: it was killed, or the machine went down.", fix)
        for stage in record.stages:
            stage.status = "lost" if stage.status == "running" else stage.status
        if record.tests:
            record.tests = read_results(self.results).counts(record.recipe.backend)

    def record(self) -> Record:
        if (record := self.read()) is None:
            raise BadInput(f"The record of run {self.id} is damaged.", f"Its other files are in {self.path}.")
        return record


def run_numbers(home: Home) -> list[int]:
    """Newest first."""
    with suppress(FileNotFoundError):
        return sorted((int(name) for name in os.listdir(home.runs) if name.isdecimal()), reverse=True)
    return []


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
