"""One start of a test, by case: from googletest's XML, or from its output if it died before writing that."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from workbench.adapters.testing.results import AT_EXIT, FAILURES, Result
from workbench.base.process import decode_shell_exit_code, describe_exit
from workbench.base.vocabulary import Outcome

_MORE_ARE_LEFT = "workbench: more cases are left"
_BEGINS = re.compile(r"\[ RUN      \] (\S+)\n")
_ENDINGS = {"       OK ": Outcome.PASSED, "  FAILED  ": Outcome.FAILED, "  SKIPPED ": Outcome.SKIPPED}
_PLACE_LINE = re.compile(r"\A\S+:\d+(: Failure|: Skipped)?\n")
_TELLING_LINE = re.compile(
    r"(?m)^.*(\berror: |Check failed|LLVM ERROR|\bF\d{4} |Assertion .* failed|terminate called).*"
)
_LONGEST_OUTPUT = 200_000
_LONGEST_MESSAGE = 2000


class Ending(NamedTuple):
    """How a test's process ended. `exit_code` is negative for a signal, and None when it ran out of time."""

    exit_code: int | None
    output: str
    xml: Path | None
    seconds: float


class Report(NamedTuple):
    results: list[Result]
    # Whether some of its cases may not have had their turn.
    is_cut_short: bool = False


def exit_code_in(xml: Path | None) -> int:
    """Return the exit code of a test that failed. Bazel notes it where the test wrote no XML of its own."""
    root = _parse(xml)
    errors = [] if root is None else [error.get("message", "") for error in root.iter("error")]
    found = re.search(r"exited with error code (\d+)", " ".join(errors))
    return decode_shell_exit_code(int(found[1])) if found else 1


def read_report(label: str, ending: Ending, *, is_gtest: bool) -> Report:
    root = _parse(ending.xml)
    outputs = _outputs_by_case(ending.output)
    if root is not None and root.get("name") == "AllTests":
        results = [_from_xml(label, case, outputs) for case in root.iter("testcase")]
        if ending.exit_code != 0 and not any(result.outcome in FAILURES for result in results):
            results.append(_of_process(label + AT_EXIT, ending, ending.output))
        return Report(results, is_cut_short=_MORE_ARE_LEFT in ending.output)
    if not is_gtest:
        return Report([_of_whole_test(label, ending)])
    if not outputs:
        return Report([_of_process(label, ending, ending.output)] if ending.exit_code != 0 else [])
    results = [_from_output(label, case, output, ending) for case, output in outputs.items()]
    if _ending_of(*list(outputs.items())[-1]):
        # It died after a case, and in none.
        results.append(_of_process(label + AT_EXIT, ending, list(outputs.values())[-1]))
    return Report(results, is_cut_short=True)


def _parse(xml: Path | None) -> ElementTree.Element | None:
    try:
        return ElementTree.parse(xml).getroot() if xml else None
    except (OSError, ElementTree.ParseError):
        return None


def _outputs_by_case(output: str) -> dict[str, str]:
    """Return what was printed from the start of each case to that of the next."""
    _before, *parts = _BEGINS.split(output)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _ending_of(case: str, output: str) -> re.Match[str] | None:
    return re.search(rf"\[({'|'.join(_ENDINGS)})\] {re.escape(case)}(?:, where .*?)? \((\d+) ms\)", output)


def _own_output(case: str, output: str) -> str:
    ending = _ending_of(case, output)
    return output[: ending.start() if ending else None].strip()[-_LONGEST_OUTPUT:]


def _message(text: str) -> str:
    """Return a failure's words on one line, without the place that googletest puts first."""
    lines = [line.strip() for line in _PLACE_LINE.sub("", text.strip()).splitlines() if line.strip()]
    return "; ".join(lines).replace(":; ", ": ")[:_LONGEST_MESSAGE]


def _from_xml(label: str, element: ElementTree.Element, outputs: dict[str, str]) -> Result:
    # A failure in a suite's own set-up is listed as a case without a name.
    case = f"{element.get('classname') or '*'}.{element.get('name') or '*'}"
    result = Result(f"{label}::{case}", Outcome.PASSED, float(element.get("time") or 0))
    if failures := [failure.get("message", "") for failure in element.iter("failure")]:
        result.outcome = Outcome.FAILED
        result.message = _message(failures[0])
        result.output = _own_output(case, outputs.get(case, "")) or "\n".join(failures)[-_LONGEST_OUTPUT:]
    elif element.get("status") == "notrun":
        result.outcome, result.message = Outcome.SKIPPED, "disabled"
    elif element.get("result") == "skipped":
        result.outcome = Outcome.SKIPPED
        result.message = _message(" ".join(skip.get("message", "") for skip in element.iter("skipped")))
    return result


def _from_output(label: str, case: str, output: str, process: Ending) -> Result:
    ending = _ending_of(case, output)
    if ending is None:
        return _of_process(f"{label}::{case}", process._replace(seconds=0), output, in_case=True)
    result = Result(f"{label}::{case}", _ENDINGS[ending[1]], int(ending[2]) / 1000)
    if result.outcome != Outcome.PASSED:
        own = _own_output(case, output)
        failure = re.search(r"(?ms)^\S+:\d+: (Failure|Skipped)\n.*", own)
        result.message = _message(failure[0] if failure else own)
        result.output = own if result.outcome == Outcome.FAILED else ""
    return result


def _of_process(test_id: str, ending: Ending, output: str, *, in_case: bool = False) -> Result:
    """Return the result of a process that ended where it should not have."""
    output = output.strip()[-_LONGEST_OUTPUT:]
    if ending.exit_code is None:
        return Result(test_id, Outcome.TIMED_OUT, ending.seconds, "It ran out of time.", output)
    how = describe_exit(ending.exit_code)
    last_words = f": {found[0].strip()}" if (found := _TELLING_LINE.search(output)) else ""
    outcome = Outcome.CRASHED if in_case or ending.exit_code < 0 else Outcome.ERROR
    message = f"The process ended with {how}{last_words}"[:_LONGEST_MESSAGE]
    signal = how.removeprefix("signal ") if ending.exit_code < 0 else ""
    return Result(test_id, outcome, ending.seconds, message, output, signal=signal)


def _of_whole_test(label: str, ending: Ending) -> Result:
    if ending.exit_code == 0:
        # lit exits with 0 for a test that it did not run.
        is_skipped = re.search(r"(?m)^UNSUPPORTED: ", ending.output)
        return Result(label, Outcome.SKIPPED if is_skipped else Outcome.PASSED, ending.seconds)
    result = _of_process(label, ending, ending.output)
    if result.outcome == Outcome.ERROR:
        found = _TELLING_LINE.search(result.output)
        result.outcome = Outcome.FAILED
        result.message = found[0].strip()[:_LONGEST_MESSAGE] if found else result.message
    return result
