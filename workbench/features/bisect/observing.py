"""What a trial's run showed."""

from workbench.adapters.logs.signature import Signature, Symptom
from workbench.adapters.logs.signature_reading import crash_signature, output_signature
from workbench.adapters.offline.compiled import Compiled
from workbench.adapters.testing.results import Result, read_results
from workbench.adapters.testing.signatures import signature_of
from workbench.base.errors import FailureKind
from workbench.base.process import decode_shell_exit_code, describe_exit
from workbench.base.vocabulary import Origin, Outcome, StageName
from workbench.engine.records.failure_kinds import is_mishap, migrate_failure
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.module_result import ModuleResult, ModuleVerdict
from workbench.engine.records.record import CommandResult, Record
from workbench.engine.studies.measuring import OUTPUT_FOR_A_METRIC, STEP_TIME, last_number, last_output
from workbench.features.bisect.model import Fault, Trial
from workbench.features.bisect.options import BisectOptions

# The names that a trial's results have beside those of tests.
COMMAND = "command"
MODULE = "module"
STAGE_NAMES = (StageName.BUILD, StageName.SMOKE, COMMAND, MODULE)
# The exit code that `git bisect run` takes for a skip.
_CANNOT_TEST = 125
# How many bytes at the end of a log are searched for the cause of a failure.
_OUTPUT_FOR_A_FAILURE = 200_000


def observe(trial: Trial, record: Record, folder: RunFolder, options: BisectOptions) -> None:
    """Write what the finished run showed into `trial`."""
    tests = list(read_results(folder.results).tests.values())
    migrate_failure(folder, record, tests)
    _begin_afresh(trial, record)
    error = record.error
    if record.module and record.module.verdict == ModuleVerdict.UNSUPPORTED:
        # As when the dump is too new for this release. Another try would end the same.
        trial.is_mishap = False
        trial.skip_reason = record.module.detail
    elif error and trial.is_mishap:
        trial.skip_reason = error.message
    elif error and error.kind == FailureKind.BUILD:
        _observe_failed_build(trial, record)
    elif error and error.kind == FailureKind.SMOKE:
        signature = output_signature(last_output(folder, record, _OUTPUT_FOR_A_FAILURE))
        trial.note_failure(StageName.SMOKE, Fault(signature, error.step))
    else:
        _observe_workload(trial, record, folder, tests, options.metric)
        if error and _tested_nothing(trial, record) and not options.manual:
            trial.skip_reason = trial.skip_reason or error.message


def _begin_afresh(trial: Trial, record: Record) -> None:
    """Note what any run has, and forget what an earlier reading of this one found."""
    trial.is_done = True
    trial.seconds = sum(stage.seconds for stage in record.stages)
    trial.needed_build = bool(record.build) or any(wheel.origin == Origin.BUILT for wheel in record.wheels)
    trial.is_mishap = is_mishap(record)
    trial.results = {}
    trial.faults = {}
    trial.metric_value = None
    trial.skip_reason = ""


def _observe_failed_build(trial: Trial, record: Record) -> None:
    """Note a failure if building is all that is asked, and otherwise a skip."""
    if record.until == StageName.BUILD:
        trial.note_failure(StageName.BUILD, Fault(Signature(Symptom.ERROR)))
    else:
        trial.skip_reason = "does not build"


def _tested_nothing(trial: Trial, record: Record) -> bool:
    return not trial.faults and not (record.tests and record.tests.passed)


def _observe_workload(trial: Trial, record: Record, folder: RunFolder, tests: list[Result], metric: str) -> None:
    for stage in (StageName.BUILD, StageName.SMOKE):
        if record.has_passed(stage):
            trial.note_pass(stage)
    if record.command:
        output = last_output(folder, record, OUTPUT_FOR_A_METRIC if metric else _OUTPUT_FOR_A_FAILURE)
        observe_command(trial, record.command, output, metric)
    elif record.module:
        _observe_module(trial, record.module)
        if metric:
            trial.metric_value = last_number(last_output(folder, record), metric)
    elif record.sized_programs:
        _observe_sizes(trial, record.sized_programs)
    elif record.tests:
        _observe_tests(trial, tests)
        if metric:
            trial.metric_value = last_number(last_output(folder, record), metric)


def _observe_module(trial: Trial, result: ModuleResult) -> None:
    if result.signature:
        trial.note_failure(MODULE, Fault(result.signature))
    elif result.why_not_compared:
        trial.was_unchecked = True
        trial.note_pass(MODULE)
    else:
        trial.note_pass(MODULE)


def _observe_sizes(trial: Trial, programs: list[Compiled]) -> None:
    if all(program.fits for program in programs):
        trial.note_pass(COMMAND)
    else:
        trial.note_failure(COMMAND, Fault(Signature(Symptom.ERROR, message="it does not fit")))


def _observe_tests(trial: Trial, tests: list[Result]) -> None:
    for test in tests:
        if signature := signature_of(test):
            trial.note_failure(test.pytest_id, Fault(signature))
        elif test.outcome == Outcome.PASSED:
            trial.note_pass(test.pytest_id)


def observe_command(trial: Trial, result: CommandResult, output: str, metric: str) -> None:
    """Write into `trial` how a command ended, and its metric if it passed."""
    if result.exit_code == _CANNOT_TEST:
        trial.skip_reason = f"the command said to skip it ({_CANNOT_TEST})"
        return
    if signature := _command_signature(result, output[-_OUTPUT_FOR_A_FAILURE:]):
        trial.note_failure(COMMAND, Fault(signature))
        return
    trial.note_pass(COMMAND)
    if metric == STEP_TIME:
        trial.metric_value = result.training.median_seconds if result.training else None
    elif metric:
        trial.metric_value = last_number(output, metric)


def _command_signature(result: CommandResult, output: str) -> Signature | None:
    """Return how the command failed, or None if it passed."""
    if result.training and result.training.nan_step is not None:
        return Signature(Symptom.NAN)
    if result.exit_code is None:
        return Signature(Symptom.HANG)
    if (code := decode_shell_exit_code(result.exit_code)) < 0:
        return crash_signature(describe_exit(code).removeprefix("signal "), output)
    return output_signature(output) if code else None
