"""Failures that users are told about in words, each with its exit code."""

from collections.abc import Iterable
from enum import StrEnum


class FailureKind(StrEnum):
    """What failed. Only the first three can be the fault of the code under test."""

    BUILD = "build"
    SMOKE = "smoke"
    TEST = "test"
    CANNOT_START = "cannot_start"
    TIME_LIMIT = "time_limit"
    INFRASTRUCTURE = "infrastructure"


class WorkbenchError(Exception):
    """The work failed. `message` names the cause and `fix` the next step.

    `step` names the part of a stage that failed, such as the smoke test's `matmul`.
    """

    exit_code = 1
    # Whether the message is the whole story, so that no cause should be looked for in the log.
    says_all = False

    def __init__(
        self, message: str, fix: str = "", *, kind: FailureKind = FailureKind.INFRASTRUCTURE, step: str = ""
    ) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.kind = kind
        self.step = step

    def __str__(self) -> str:
        return f"{self.message}\n{self.fix}".rstrip()


class BadInput(WorkbenchError):
    """What the user typed, or a file that they named, is wrong."""

    exit_code = 2


class NotReady(WorkbenchError):
    """This machine lacks something that the work needs."""

    exit_code = 3


class WorkerLost(WorkbenchError):
    """The machine that the work was on is gone."""


class Cancelled(WorkbenchError):
    exit_code = 130

    def __init__(self) -> None:
        super().__init__("Cancelled.")


def from_os_error(error: OSError) -> WorkbenchError:
    """Return an error of the operating system, such as a full disk or a read-only folder, in words."""
    where = f": {error.filename}" if error.filename else ""
    return NotReady(
        f"{error.strerror or error}{where}",
        "Check that the path exists, can be written and has free space. WORKBENCH_HOME moves the workbench's files.",
    )


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Return a sentence that names the choice nearest to `word`, or that lists the choices when they are few."""
    # Every command imports this file, and few are mistyped.
    import difflib

    known = list(choices)
    if close := difflib.get_close_matches(word, known, n=1, cutoff=0.55):
        return f"Did you mean {close[0]}?"
    if 0 < len(known) <= 12:
        return f"Choose from: {', '.join(known)}."
    return otherwise
