"""Whose fault a failed run can be: from its log when it ends, and from its wording if it was stored without a kind."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from workbench.adapters.bazel.failure import kind_of_build_failure
from workbench.adapters.logs.diagnosis import Finding, diagnose
from workbench.adapters.testing.results import Result
from workbench.base.errors import FailureKind
from workbench.base.vocabulary import StageName, Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Failure, Record, Stage


class _OldWording(NamedTuple):
    """How the message of a record without a kind began. No `stage` means any."""

    stage: StageName | None
    pattern: str
    kind: FailureKind


_OLD_WORDINGS = (
    _OldWording(None, r"Slurm ended job", FailureKind.TIME_LIMIT),
    _OldWording(StageName.BUILD, r"The build (of .* ended with exit code|ended well but made no)", FailureKind.BUILD),
    _OldWording(StageName.SMOKE, r"The smoke test failed at its step '(?P<step>\w+)'", FailureKind.SMOKE),
    _OldWording(StageName.TEST, r"[\d,]+ tests? did not pass|The command ended with|The loss is NaN", FailureKind.TEST),
    _OldWording(StageName.TEST, r"The command did not end within", FailureKind.TIME_LIMIT),
    _OldWording(StageName.TEST, r"No test was selected|\w+ ended without a training step", FailureKind.TEST),
    _OldWording(StageName.TEST, r"Can't start", FailureKind.CANNOT_START),
)
_OLD_ENDING = re.compile(r"(?:process|pytest) (?:ended with signal|was killed by) (SIG\w+)")


def kind_given_log(kind: FailureKind, findings: Sequence[Finding], record: Record) -> FailureKind:
    """Return `kind`, unless the log of a smoke test or a workload shows that the machine let it down."""
    if kind not in (FailureKind.SMOKE, FailureKind.TEST):
        return kind
    causes = [finding.id for finding in findings]
    if "disk-full" in causes:
        return FailureKind.INFRASTRUCTURE
    # Tests need no network, and a command may well download its data.
    if record.command and causes and causes[0] in ("network-failed", "download-failed"):
        return FailureKind.INFRASTRUCTURE
    return kind


def is_mishap(record: Record) -> bool:
    """Return whether the run failed for a reason that says nothing of the code that it tried."""
    kind = record.error.kind if record.error else None
    if kind == FailureKind.TIME_LIMIT:
        # A command's own time limit finds hangs, and Slurm's does not.
        return not (record.command and record.command.timed_out)
    return kind in (FailureKind.CANNOT_START, FailureKind.INFRASTRUCTURE)


def migrate_failure(folder: RunFolder, record: Record, results: Sequence[Result]) -> None:
    """Give a run from before failures had kinds the typed facts that it lacks, in `record` and in `results`.

    Only the values in memory change. Nothing else decides by the wording of a stored message.
    """
    error = record.error
    if error is None or error.kind is not None:
        return
    # A failure whose cause can't be told must convict no commit.
    error.kind = FailureKind.INFRASTRUCTURE
    stage = record.current_stage
    if stage is None or record.status != Status.FAILED:
        return
    kind = _read_old_wording(error, stage)
    if folder.log.exists():
        error.kind = _check_against_log(kind, error, folder, record, stage)
    for result in results:
        result.missing = result.message.startswith("No such test")
        if ending := _OLD_ENDING.search(result.message):
            result.signal = ending[1]


def _read_old_wording(error: Failure, stage: Stage) -> FailureKind:
    """Return the kind that the message stands for, and note in `error` the smoke test's step if it names one."""
    for wording in _OLD_WORDINGS:
        if wording.stage in (None, stage.name) and (found := re.match(wording.pattern, error.message)):
            error.step = found.groupdict().get("step", "")
            return wording.kind
    return FailureKind.INFRASTRUCTURE


def _check_against_log(
    kind: FailureKind, error: Failure, folder: RunFolder, record: Record, stage: Stage
) -> FailureKind:
    """Return `kind`, unless the stage's log shows that the machine or the network was at fault."""
    if kind != FailureKind.BUILD:
        return kind_given_log(kind, diagnose(folder.log, stage.log_offset), record)
    found = re.search(r"ended with exit code (\d+)", error.message)
    exit_code = int(found[1]) if found else 1
    return kind_of_build_failure(folder.log, stage.log_offset, exit_code)
