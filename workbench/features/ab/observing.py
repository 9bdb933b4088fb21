"""What one run showed: whether it worked, its number, and what it cost to compile and to hold."""

from contextlib import suppress

import msgspec

from workbench.base.vocabulary import StageName, Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.studies.measuring import STEP_TIME, last_number, last_output
from workbench.features.ab.model import Measure, Trial
from workbench.features.ab.sides import COSTS_FILE


class _Costs(msgspec.Struct):
    """What one Python notes at its exit."""

    compile_seconds: float
    device_bytes: int
    host_bytes: int


def observe(trial: Trial, record: Record, folder: RunFolder) -> None:
    """Write into `trial` how its run ended, and its costs."""
    trial.is_done = True
    trial.outcome = record.outcome()
    has_test_results = record.tests is not None and record.tests.passed + record.tests.failures > 0
    if record.status != Status.PASSED and not has_test_results and record.current_stage:
        trial.failed_stage = record.label_of(record.current_stage)
        trial.outcome = _failure_with_cause(record)
        trial.fails_for_certain = record.current_stage.name == StageName.BUILD or _is_too_large(record)
    if not record.executed:
        return
    if record.module:
        trial.compile_seconds = record.module.compile_seconds
    if costs := _read_costs(folder):
        trial.compile_seconds = sum(each.compile_seconds for each in costs)
        trial.device_bytes = max(each.device_bytes for each in costs) or None
        trial.host_bytes = max(each.host_bytes for each in costs)


def _failure_with_cause(record: Record) -> str:
    if record.error is None:
        return record.outcome()
    message = record.error.message
    cause = record.findings[0].cause if record.findings else ""
    return message if cause in message else f"{message} {cause}"


def _is_too_large(record: Record) -> bool:
    return any(not program.fits for program in record.sized_programs)


def _read_costs(folder: RunFolder) -> list[_Costs]:
    costs = []
    with suppress(FileNotFoundError):
        for line in (folder.path / COSTS_FILE).read_bytes().splitlines():
            with suppress(msgspec.DecodeError):
                costs.append(msgspec.json.decode(line, type=_Costs))
    return costs


def has_run_through(record: Record) -> bool:
    """Return whether the workload did all its work, rightly or wrongly. Only then does its time mean anything."""
    if _is_too_large(record):
        return True
    if record.module:
        return record.module.run_seconds is not None
    if record.command:
        return record.command.exit_code == 0
    return record.tests is not None and record.tests.passed > 0 and not record.tests.not_run


def measure_for(records: list[Record], metric: str) -> Measure:
    if metric:
        return Measure.STEPS if metric == STEP_TIME else Measure.METRIC
    if all(record.module for record in records):
        return Measure.MODULE
    return Measure.STEPS if all(map(_step_seconds, records)) else Measure.WHOLE


def value_of(record: Record, folder: RunFolder, measure: Measure, metric: str) -> float | None:
    """Return the run's number. There is none unless it is above 0, since the answer is a ratio."""
    if not has_run_through(record):
        return None
    if measure == Measure.METRIC:
        value = last_number(last_output(folder, record), metric)
    elif measure == Measure.MODULE:
        value = record.module.run_seconds if record.module else None
    elif measure == Measure.STEPS:
        value = _step_seconds(record)
    else:
        value = next(stage.seconds for stage in record.stages if stage.name == StageName.TEST)
    return value if value and value > 0 else None


def _step_seconds(record: Record) -> float | None:
    return record.command.training.median_seconds if record.command and record.command.training else None
