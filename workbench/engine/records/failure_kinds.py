"""Whose fault a failed run can be: from its log when it ends, and from its wording if it was stored without a kind."""

import re
from collections.abc import Sequence

from workbench.adapters.bazel.failure import kind_of_build_failure
from workbench.adapters.logs.diagnosis import Finding, diagnose
from workbench.adapters.testing.results import Result
from workbench.base.errors import FailureKind
from workbench.base.vocabulary import Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record

# By stage, how the messages of records without a kind began.
_OLD_WORDING = (
    ("", r"Slurm ended job", FailureKind.TIME_LIMIT),
    ("build", r"The build (of .* ended with exit code|ended well but made no)", FailureKind.BUILD),
    ("smoke", r"The smoke test failed at its step '(?P<step>\w+)'", FailureKind.SMOKE),
    ("test", r"[\d,]+ tests? did not pass|The command ended with|The loss is NaN", FailureKind.TEST),
    ("test", r"The command did not end within", FailureKind.TIME_LIMIT),
    ("test", r"No test was selected|\w+ ended without a training step", FailureKind.TEST),
    ("test", r"Can't start", FailureKind.CANNOT_START),
)
_OLD_ENDING = re.compile(r"(?:process|pytest) (?:ended with signal|was killed by) (SIG\w+)")


def kind_given_log(kind: FailureKind, findings: Sequence[Finding], record: Record) -> FailureKind:
    """Return `kind`, unless the log of a smoke test or a workload shows that the machine let it down."""
    if kind not in (FailureKind.SMOKE, FailureKind.TEST):
        return kind
    causes = [finding.id for finding in findings]
    # Tests need no network, and a command may well download its data.
    is_outage = record.command is not None and causes[:1] in (["network-failed"], ["download-failed"])
    return FailureKind.INFRASTRUCTURE if is_outage or "disk-full" in causes else kind


def is_mishap(record: Record) -> bool:
    """Return whether the run failed for a reason that says nothing of the code that it tried."""
    kind, command = record.error.kind if record.error else None, record.command
    if kind is FailureKind.TIME_LIMIT:
        # A command's own time limit finds hangs, and Slurm's does not.
        return not (command and command.timed_out)
    return kind in (FailureKind.CANNOT_START, FailureKind.INFRASTRUCTURE)


def migrate_failure(folder: RunFolder, record: Record, results: Sequence[Result]) -> None:
    """Give a run from before failures had kinds the typed facts that it lacks, in `record` and in `results`.

    Only the values in memory change. Nothing else decides by the wording of a stored message.
    """
    error, stage = record.error, record.current_stage
    if error is None or error.kind is not None:
        return
    error.kind = FailureKind.INFRASTRUCTURE
    if stage is None or record.status != Status.FAILED:
        return
    for stage_name, wording, kind in _OLD_WORDING:
        if stage_name in ("", stage.name) and (found := re.match(wording, error.message)):
            error.kind, error.step = kind, found.groupdict().get("step", "")
            break
    if not folder.log.exists():
        error.kind = FailureKind.INFRASTRUCTURE
    elif error.kind is FailureKind.BUILD:
        code = re.search(r"ended with exit code (\d+)", error.message)
        error.kind = kind_of_build_failure(folder.log, stage.log_offset, int(code[1]) if code else 1)
    else:
        error.kind = kind_given_log(error.kind, diagnose(folder.log, stage.log_offset), record)
    for result in results:
        result.missing = result.message.startswith("No such test")
        if ending := _OLD_ENDING.search(result.message):
            result.signal = ending[1]
