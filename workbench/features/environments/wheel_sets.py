"""The sets of wheels that earlier runs installed, to go back to."""

import os
from datetime import date
from itertools import islice
from typing import NamedTuple

from workbench.adapters.envs.environment import list_environments
from workbench.adapters.sources.kept import subjects_of
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.engine.records.baselines import baseline_runs
from workbench.engine.records.record import Record

_RUNS_READ = 300


class WheelSet(NamedTuple):
    record: Record
    # That of the commit that tells the run apart best.
    subject: str
    is_installed: bool


def earlier_wheel_sets(home: Home, with_run: int | None = None) -> list[WheelSet]:
    """Return each day's sets that are still stored, newest first. A set comes with its last run, or `with_run`."""
    newest: dict[object, Record] = {}
    for record in islice(baseline_runs(home), _RUNS_READ):
        is_stored = all(os.path.exists(wheel.file) for wheel in record.wheels)
        if record.env and record.wheels and record.has_passed(StageName.INSTALL) and is_stored:
            identity = (date.fromtimestamp(record.created), record.env.name, _checksums(record.wheels))
            if identity not in newest or record.id == with_run:
                newest[identity] = record
    installed = {state.spec.name: _checksums(state.wheels) for state in list_environments(home)}
    subjects = subjects_of(home, (record.telling_commit for record in newest.values()))
    return [
        WheelSet(
            record,
            subjects[record.telling_commit],
            installed.get(record.env.name if record.env else "") == _checksums(record.wheels),
        )
        for record in newest.values()
    ]


def _checksums(wheels: list[Wheel]) -> frozenset[str]:
    return frozenset(wheel.sha256 for wheel in wheels)
