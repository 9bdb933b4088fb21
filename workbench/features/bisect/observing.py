"""What a step's run showed."""

import math
import re

from workbench.adapters.logs.logfile import LogFile
from workbench.adapters.logs.signature import Signature, Symptom, crash_signature, output_signature
from workbench.adapters.testing.results import Result, read_results
from workbench.adapters.testing.signatures import signature_of
from workbench.base.errors import FailureKind
from workbench.base.process import decode_shell_exit_code, describe_exit
from workbench.base.text import plain
from workbench.base.vocabulary import Origin, Outcome, StageName
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.failure_kinds import is_mishap, migrate_failure
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import CommandResult, Record
from workbench.features.bisect.model import Fault, Step
from workbench.features.bisect.options import BisectOptions

STEP_TIME = "step-time"
STAGE_NAMES = ("build", "smoke", "command")
_CANNOT_TEST = 125
_OUTPUT_READ, _OUTPUT_OF_A_FAILURE = 8_000_000, 200_000


def observe(step: Step, record: Record, folder: RunFolder, recipe: Recipe) -> None:
    """Write what the finished run showed into `step`."""
    results = list(read_results(folder.results).tests.values())
    migrate_failure(folder, record, results)
    step.is_done, step.seconds = True, sum(stage.seconds for stage in record.stages)
    step.built = bool(record.build) or any(wheel.origin == Origin.BUILT for wheel in record.wheels)
    step.seen, step.faults, step.number, step.skipped = {}, {}, None, ""
    step.is_mishap = is_mishap(record)
    error = record.error
    if error and step.is_mishap:
        step.skipped = error.message
    elif error and error.kind is FailureKind.BUILD:
        if record.until == StageName.BUILD:
            step.note("build", Fault(Signature(Symptom.ERROR)))
        else:
            step.skipped = "does not build"
    elif error and error.kind is FailureKind.SMOKE:
        step.note("smoke", Fault(output_signature(_output(folder, record, _OUTPUT_OF_A_FAILURE)), error.step))
    else:
        _observe_workload(step, record, folder, results, recipe[BisectOptions].metric)
        tested_nothing = not step.faults and not (record.tests and record.tests.passed)
        if error and tested_nothing and not recipe[BisectOptions].manual:
            step.skipped = step.skipped or error.message


def _observe_workload(step: Step, record: Record, folder: RunFolder, results: list[Result], metric: str) -> None:
    for name in filter(record.has_passed, (StageName.BUILD, StageName.SMOKE)):
        step.note(name, None)
    if record.command:
        output = _output(folder, record, _OUTPUT_READ if metric else _OUTPUT_OF_A_FAILURE)
        observe_command(step, record.command, output, metric)
    elif record.tests:
        for result in results:
            if signature := signature_of(result):
                step.note(result.pytest_id, Fault(signature))
            elif result.outcome == Outcome.PASSED:
                step.note(result.pytest_id, None)
        step.number = _number(_output(folder, record, _OUTPUT_READ), metric) if metric else None


def observe_command(step: Step, result: CommandResult, output: str, metric: str) -> None:
    if result.exit_code == _CANNOT_TEST:
        step.skipped = f"the command said to skip it ({_CANNOT_TEST})"
    elif signature := _command_signature(result, output[-_OUTPUT_OF_A_FAILURE:]):
        step.note("command", Fault(signature))
    else:
        step.note("command", None)
        step_time = result.training.median_seconds if result.training else None
        step.number = step_time if metric == STEP_TIME else _number(output, metric)


def _command_signature(result: CommandResult, output: str) -> Signature | None:
    if result.training and result.training.nan_step is not None:
        return Signature(Symptom.NAN)
    if result.exit_code is None:
        return Signature(Symptom.HANG)
    if (code := decode_shell_exit_code(result.exit_code)) < 0:
        return crash_signature(describe_exit(code).removeprefix("signal "), output)
    return output_signature(output) if code else None


def _number(output: str, pattern: str) -> float | None:
    matches = list(re.finditer(pattern, output, re.MULTILINE)) if pattern else []
    try:
        number = float(matches[-1][1 if matches[-1].re.groups else 0])
    except (IndexError, ValueError, TypeError):
        return None
    return number if math.isfinite(number) else None


def _output(folder: RunFolder, record: Record, most_bytes: int) -> str:
    """Return the end of what the run's last stage printed."""
    stage, log = record.current_stage, LogFile(folder.log)
    try:
        start = max(stage.log_offset if stage else 0, log.size - most_bytes)
        text = plain(b"".join(data for _, data in log.chunks(start)).decode(errors="replace"))
    finally:
        log.close()
    if record.error:
        # The worker ends the log with its own account of the failure.
        text = text.rpartition("ERROR: " + plain(record.error.message))[0] or text
    # The log repeats the command, which may well hold the words that are looked for.
    return re.sub(r"(?m)^\$ .*", "", text, count=1)
