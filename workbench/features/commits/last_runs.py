"""How each JAX commit fared when it was last run."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.offline.compiled import COMPILED_MARK, NOTHING_RAN
from workbench.base.settings import Home
from workbench.base.text import MARKS
from workbench.base.vocabulary import Origin, Status
from workbench.engine.records.folder import list_runs
from workbench.engine.records.record import Record

_RUNS_READ = 500


class LastRun(NamedTuple):
    number: int
    status: Status
    executed: bool
    has_stored_wheels: bool

    @property
    def mark(self) -> str:
        return MARKS[self.status] if self.executed else COMPILED_MARK

    def describe(self) -> str:
        words = f"Run {self.number} {self.status}"
        if not self.executed:
            words += f" offline, where {NOTHING_RAN}"
        if self.has_stored_wheels:
            words += "; ■ its wheels are stored"
        return f"{words}."


def find_last_runs(home: Home) -> dict[str, LastRun]:
    """Return, by JAX commit, its newest run as committed. An offline run never hides one that executed."""
    last_runs: dict[str, LastRun] = {}
    for record in islice(list_runs(home), _RUNS_READ):
        jax = record.sources.get("jax")
        if jax is None or not _is_jax_as_committed(record):
            continue
        newer = last_runs.get(jax.commit)
        if newer is None or (record.executed and not newer.executed):
            last_runs[jax.commit] = LastRun(record.id, record.status, record.executed, _has_stored_wheels(record))
    return last_runs


def _is_jax_as_committed(record: Record) -> bool:
    """Return whether nothing but the JAX commit can be to blame for the run's result."""
    return record.own_xla is None and not any(source and source.edited for source in record.sources.values())


def _has_stored_wheels(record: Record) -> bool:
    built = [Path(wheel.file) for wheel in record.wheels if wheel.origin != Origin.PREBUILT]
    return bool(built) and all(file.exists() for file in built)
