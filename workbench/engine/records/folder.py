"""A run's folder. Its worker writes it, and everything else only reads."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workbench.adapters.testing.results import read_results
from workbench.base import detached
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.settings import Home
from workbench.base.storage import NewerFormat, damaged, load, load_problem, locked, save
from workbench.base.vocabulary import Status
from workbench.engine.records.launcher import Absence, all_launchers, launcher_for
from workbench.engine.records.record import Record

# In seconds, about 30,000 years.
_LARGEST_FIGURE = 1e12


class RunFolder:
    def __init__(self, home: Home, number: int) -> None:
        self.home = home
        self.id = number
        self.record_file = home.runs.joinpath(str(number), "run.json")

    @property
    def path(self) -> Path:
        return self.record_file.parent

    @property
    def plan_file(self) -> Path:
        return self.path / "plan.json"

    @property
    def log(self) -> Path:
        return self.path / "log"

    def rank_log(self, rank: int) -> Path:
        """Return the file with one rank's part of the log."""
        return self.path / "ranks" / f"{rank}.log"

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
        return self.path / detached.CANCEL_REQUEST

    @property
    def lock(self) -> Path:
        """Held for as long as the worker lives. The kernel lets go of it however the worker ends."""
        return self.path / detached.LOCK

    @property
    def keep_mark(self) -> Path:
        """While it exists, gc leaves the run alone."""
        return self.path / "keep"

    @property
    def is_kept(self) -> bool:
        return os.path.exists(self.keep_mark)

    def set_kept(self, is_kept: bool) -> None:
        # Once this has returned, no gc that is under way can still take the run.
        with locked(self.home.locks / "gc", shared=True):
            if is_kept:
                self.keep_mark.touch()
            else:
                self.keep_mark.unlink(missing_ok=True)

    def write(self, record: Record) -> None:
        save(self.record_file, record)

    def _load(self) -> Record | None:
        record = load(self.record_file, Record)
        return record if record and _makes_sense(record) else None

    def read(self) -> Record | None:
        """Return the record, or None when there is none or it can't be read. `problem` says which."""
        record = self._load()
        if record is None or not record.is_live:
            return record
        absence = launcher_for(record.recipe).find_absence(self.path, record.host)
        if absence is None:
            return record
        # The worker may have finished between the two looks.
        record = self._load()
        if record and record.is_live:
            self._note_absence(record, absence)
        return record

    def _note_absence(self, record: Record, absence: Absence) -> None:
        if absence.status == Status.QUEUED:
            if record.status == Status.QUEUED and not record.waiting_for:
                record.waiting_for = absence.waiting_for
            return
        record.status = absence.status
        record.error = absence.failure
        record.progress = None
        record.waiting_for = ""
        for stage in record.stages:
            if stage.status == Status.RUNNING:
                stage.status = absence.status
        if record.tests:
            # Where a newer workbench wrote the results, the record's own last counts must do.
            with suppress(NewerFormat):
                record.tests = read_results(self.results).counts(record.recipe.backend)
        if absence.must_be_saved:
            with suppress(OSError):
                self.write(record)

    def may_be_live(self) -> bool:
        """Return whether a worker or a scheduler may have the run, judged without its record."""
        return any(launcher.may_be_live(self.path) for launcher in all_launchers())

    def problem(self) -> WorkbenchError | None:
        """Return why the record can't be read, or None when it can be or when there is none."""
        record = load(self.record_file, Record)
        if record and not _makes_sense(record):
            return damaged(self.record_file)
        return None if record else load_problem(self.record_file, Record)

    def record(self) -> Record:
        if (record := self.read()) is None:
            raise self.problem() or BadInput(f"Run {self.id} has no record.", "'workbench runs' lists the runs.")
        return record


def _makes_sense(record: Record) -> bool:
    """Return whether a record that has the right types also has figures and variables that can be used."""
    figures = [record.created, record.finished]
    for stage in record.stages:
        figures += [stage.seconds, stage.started, stage.expected_seconds]
    if build := record.build:
        figures += [build.actions_run, build.cache_hits, *build.slowest_actions.values()]
    if progress := record.progress:
        figures += [progress.done, progress.total]
    has_variables = all("=" in entry for entry in record.recipe.set_env)
    largest = max(map(abs, filter(None, figures)), default=0)
    return has_variables and largest < _LARGEST_FIGURE


def run_numbers(home: Home) -> list[int]:
    """Newest first."""
    return detached.numbers_in(home.runs)


def list_runs(home: Home) -> Iterator[Record]:
    """Newest first, each read only when it is asked for."""
    return filter(None, (RunFolder(home, number).read() for number in run_numbers(home)))


def recorded_runs(home: Home) -> Iterator[RunFolder]:
    """Return the runs that have a record, readable or not, newest first. One that is just starting has none."""
    folders = (RunFolder(home, number) for number in run_numbers(home))
    return (folder for folder in folders if os.path.exists(folder.record_file) or folder.problem())


def find_run(home: Home, name: str) -> RunFolder:
    if name.isdecimal() and len(name) < 12 and RunFolder(home, int(name)).record_file.exists():
        return RunFolder(home, int(name))
    last = next(recorded_runs(home), None)
    if last is None:
        raise BadInput("There are no runs yet.", "Start one with: workbench run")
    if name.lower() != "last":
        raise BadInput(f"There is no run '{name}'.", f"Give a number up to {last.id}, or 'last'.")
    return last
