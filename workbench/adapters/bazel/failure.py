"""Whether a failed build is the fault of the commit's code or of the machine."""

import re
from contextlib import suppress
from pathlib import Path

from workbench.adapters.bazel.build import Build
from workbench.adapters.bazel.output import exit_code_behind_script
from workbench.adapters.host import resources
from workbench.adapters.logs.diagnosis import Finding, blame_of, diagnose
from workbench.adapters.logs.rules import Blame
from workbench.base.errors import FailureKind, WorkbenchError
from workbench.base.process import decode_shell_exit_code, describe_exit

# Bazel's and the shell's exit codes that say nothing about the code that was being built.
_MACHINE_EXITS = {
    8: "Bazel was interrupted.",
    9: "Another command holds Bazel's server.",
    32: "Bazel could not reach an external dependency.",
    33: "Bazel ran out of memory.",
    34: "The remote cache or executor failed.",
    36: "Bazel can't work on this machine as it is.",
    37: "Bazel crashed.",
    38: "Bazel could not publish its build events.",
    39: "The remote cache lost a file that the build needs.",
    45: "Bazel could not publish its build events.",
    125: "The container did not start.",
    126: "A program could not be started.",
    127: "A program is missing.",
}
# A disk with less free space than this counts as full, since not every program that fills one says so.
_FULL_DISK_BYTES = 16 << 20
_REFUSED_OPTION = re.compile(r"option: '?(?P<flag>--[^\s'=]+)|Config value '(?P<config>[^']+)'")


def build_failure(build: Build, code: int, log: Path, start: int) -> WorkbenchError:
    """Return the error for a build command that has just ended with `code`. Its output is from byte `start` on."""
    message = f"The build of {', '.join(build.kinds) or build.name} ended with {describe_exit(code)}."
    workspace = Path(build.step.cwd)
    reason = _machine_fault(log, start, code, workspace)
    if not reason and resources.free_space(workspace) < _FULL_DISK_BYTES:
        reason = "The disk is full."
    if reason:
        fix = "The commit is not at fault. Mend that, and run it again."
        return WorkbenchError(f"{message} {reason}", fix, kind=FailureKind.INFRASTRUCTURE)
    return WorkbenchError(message, kind=FailureKind.BUILD)


def kind_of_build_failure(log: Path, start: int, code: int) -> FailureKind:
    """Return whose fault an earlier build's failure was, from its log alone."""
    if _machine_fault(log, start, code, workspace=None):
        return FailureKind.INFRASTRUCTURE
    return FailureKind.BUILD


def _machine_fault(log: Path, start: int, code: int, workspace: Path | None) -> str:
    """Return what went wrong outside the commit, or an empty string if the commit is at fault."""
    for finding in diagnose(log, start):
        blame = blame_of(finding)
        if blame == Blame.MACHINE:
            return finding.cause
        if blame == Blame.OPTION and not _is_the_commits_option(finding, workspace):
            return finding.cause
    code = exit_code_behind_script(log, start) or code
    if decode_shell_exit_code(code) < 0:
        return "It was killed."
    return _MACHINE_EXITS.get(code, "")


def _is_the_commits_option(finding: Finding, workspace: Path | None) -> bool:
    """Return whether the option that Bazel refused is in the commit's own rc files or build.py."""
    refused = _REFUSED_OPTION.search(finding.text)
    if workspace is None or refused is None:
        return False
    option = refused["flag"] or f"--config={refused['config']}"
    whole_option = re.compile(re.escape(option) + r"(?![\w-])")
    for path in (workspace / ".bazelrc", workspace / "build/build.py", *workspace.glob("build/**/*.bazelrc")):
        with suppress(OSError):
            without_comments = re.sub(r"#.*", "", path.read_text(errors="replace"))
            if whole_option.search(without_comments):
                return True
    return False
