"""Reading a failure's signature from what Python, XLA and ROCm print."""

import re
from collections.abc import Callable, Iterable

from workbench.adapters.logs.signature import Signature, Symptom
from workbench.base.text import one_line, plain

_XLA_ERROR = "JaxRuntimeError"
_OLD_XLA_ERROR = "XlaRuntimeError"
_LONGEST_LINE = 1000
_LONGEST_MESSAGE = 200
_CODES = (
    "CANCELLED|UNKNOWN|INVALID_ARGUMENT|DEADLINE_EXCEEDED|NOT_FOUND|ALREADY_EXISTS|PERMISSION_DENIED|UNAUTHENTICATED"
    "|RESOURCE_EXHAUSTED|FAILED_PRECONDITION|ABORTED|OUT_OF_RANGE|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"
)
_STATUS = re.compile(rf"\b({_CODES}): ?(.*)")
_LOGGED = re.compile(r"[IWE]\d{4} |\d{4}-\d\d-\d\d ")
# pytest, srun, mpirun, torchrun and Ray each put something before a line.
_PREFIX = re.compile(r"E\s+|\s*\d+: |\[[\w,]+\](?:<\w+>)?: ?|\(\w+ pid=[^)]*\) ")
_EXCEPTION = re.compile(r"(?:\w+\.)*((?:[A-Z]\w*)?(?:Error|Exception))(?::\s*(.*)|$)")
# The last words of a process: absl, LLVM, the HSA runtime, rocBLAS, the C++ runtime and glibc.
_FATAL = re.compile(
    r"^F(?:\d{4} [^\]]*| \S+:\d+)\] (?P<absl>.+)|: F \S+:\d+\] (?P<tsl>.+)"
    r"|(?P<plain>(?:Check failed: |LLVM ERROR: |HSA_STATUS_ERROR|Memory access fault|rocBLAS error: |what\(\): ).*"
    r"|Assertion [`'].* failed|^(?:free|malloc|munmap_chunk)\(\): .*|^double free or corruption)"
)
_SIGNALS = {"Segmentation fault": "SIGSEGV", "Aborted": "SIGABRT", "Bus error": "SIGBUS", "Illegal instr": "SIGILL"}
_PYTHON_DIED = re.compile(f"Fatal Python error: ({'|'.join(_SIGNALS)})")
# The parts of a message that change from run to run, each with what takes its place.
_VARYING = (
    (re.compile(r"(?<![\w.+@~-])(?:[\w.+@~-]*/[\w.+@~/-]+|[\w-]+\.(?:cc|cpp|h|py|so)\b)(?::\d+)*"), "PATH"),
    (re.compile(r"\b0x[0-9a-fA-F]+|\(nil\)|\b(?=[a-f]*\d)[0-9a-f]{8,}\b"), "N"),
    # XLA numbers the second instruction of a name, and not the first.
    (re.compile(r"(?<=[a-z])(?:[._]\d+)+\b"), ""),
    (re.compile(r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?(?: ?(?:[KMGT]i?B|B|bytes)\b)?"), "N"),
    (re.compile(r"\bN(?:, ?N\b)+"), "N"),
)


def crash_signature(signal: str, output: str) -> Signature:
    """Return the signature of a process that died, by its signal and the first fatal line that it printed."""
    return Signature(Symptom.CRASH, signal=signal, message=_steady_part(_first_fatal(_lines(output))))


def exception_signature(message: str) -> Signature:
    """Return the signature of one exception, given as Python prints it."""
    lines = _lines(message)
    if found := _first_match(_EXCEPTION.match, lines):
        return _from_exception(found)
    # pytest leaves the name out of a failed assert's message.
    is_assertion = bool(lines) and lines[0].startswith("assert ")
    return Signature(Symptom.ERROR, exception="AssertionError" if is_assertion else "")


def output_signature(output: str) -> Signature:
    """Return the signature of a program that exited with an error, by the last exception that it printed."""
    lines = _lines(output)
    if found := _first_match(_EXCEPTION.match, reversed(lines)):
        return _from_exception(found)
    # A script that ran the program may exit with a code of its own.
    if died := _first_match(_PYTHON_DIED.search, lines):
        return crash_signature(_SIGNALS[died[1]], output)
    if fatal := _first_fatal(lines):
        return Signature(Symptom.ERROR, message=_steady_part(fatal))
    # XLA logs many a status that does no harm.
    printed = [line for line in lines if not _LOGGED.match(line)]
    if status := _first_match(_STATUS.search, reversed(printed)):
        return Signature(Symptom.ERROR, code=status[1], message=_steady_part(status[2]))
    return Signature(Symptom.ERROR)


def _from_exception(found: re.Match[str]) -> Signature:
    name = _XLA_ERROR if found[1] == _OLD_XLA_ERROR else found[1]
    text = found[2] or ""
    # Some of XLA's errors reach Python as a ValueError or a RuntimeError.
    if (status := _STATUS.match(text)) and name != "AssertionError":
        return Signature(Symptom.ERROR, exception=name, code=status[1], message=_steady_part(status[2]))
    return Signature(Symptom.ERROR, exception=name, message=_steady_part(text) if name == _XLA_ERROR else "")


def _lines(text: str) -> list[str]:
    """Return the lines of `text`, without colours and without what a launcher put before each."""
    lines = []
    for whole_line in plain(text).splitlines():
        line = whole_line[:_LONGEST_LINE]
        prefix = _PREFIX.match(line)
        lines.append(line[prefix.end() :] if prefix else line)
    return lines


def _first_match(matcher: Callable[[str], re.Match[str] | None], lines: Iterable[str]) -> re.Match[str] | None:
    for line in lines:
        if found := matcher(line):
            return found
    return None


def _first_fatal(lines: list[str]) -> str:
    """Return the message of the first line with which a process aborts, or an empty string."""
    found = _first_match(_FATAL.search, lines)
    if found is None:
        return ""
    return found["absl"] or found["tsl"] or found["plain"]


def _steady_part(message: str) -> str:
    """Return `message` without the numbers, addresses and paths that change from run to run."""
    for pattern, replacement in _VARYING:
        message = pattern.sub(replacement, message)
    return one_line(message)[:_LONGEST_MESSAGE]
