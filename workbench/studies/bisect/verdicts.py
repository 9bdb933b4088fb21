"""What a step's run showed, and what that means beside the bad end's failure."""

import math
import re
from collections import defaultdict

from workbench.logs.logfile import LogFile
from workbench.process import describe_exit, from_shell
from workbench.runs.folder import RunFolder
from workbench.runs.record import CommandResult, Record
from workbench.studies.bisect.evidence import FAIL, PASS, USUAL_REPEATS, Numbers, Outcomes
from workbench.studies.bisect.search import NEW, OLD, SKIP, Evidence, Point
from workbench.studies.bisect.state import Bisection, Step
from workbench.testing.results import FAILURES, Result, read_results
from workbench.text import plain

STEP_TIME = "step-time"
STAGE_NAMES = ("build", "smoke", "command")
_CANNOT_TEST = 125
_EXCEPTION = re.compile(r"^(?:E\s+)?(?:\w+\.)*(\w*(?:Error|Exception))\b", re.MULTILINE)
_OUTPUT_READ = 8_000_000


def observe(step: Step, record: Record, folder: RunFolder, metric: str) -> None:
    step.is_done, step.seconds = True, sum(stage.seconds for stage in record.stages)
    step.built = bool(record.build) or any(wheel.origin == "built" for wheel in record.wheels)
    stage = record.current_stage
    if stage is None or record.error is None or stage.name == "test":
        step.seen = {name: "" for name in STAGE_NAMES if record.has_passed(name)}
    elif stage.name == "smoke" or stage.name == record.until == "build":
        at = re.search(r"at its step '(\w+)'", record.error.message)
        step.seen = {stage.name: f"fails at {at[1]}" if at else "fails"}
    else:
        step.skipped = "does not build" if stage.name == "build" else record.error.message
    if record.command and stage:
        _observe_command(step, record.command, _output(folder, stage.log_offset), metric)
    elif record.tests:
        results = read_results(folder.results).tests.values()
        step.seen |= {result.pytest_id: cause for result in results if (cause := _cause(result)) is not None}
        step.number = _number(_output(folder, stage.log_offset), metric) if metric and stage else None


def _cause(result: Result) -> str | None:
    if result.outcome == "passed":
        return ""
    if result.outcome not in (*FAILURES, "known_failed", "flaky") or result.message.startswith("No such test"):
        return None
    if result.outcome in ("crashed", "timed_out"):
        return result.outcome.replace("_", " ")
    # pytest leaves the name out of a failed assert's message.
    return next(iter(_EXCEPTION.findall(result.message)), "AssertionError")


def _observe_command(step: Step, result: CommandResult, output: str, metric: str) -> None:
    code, training = result.exit_code, result.training
    if code == _CANNOT_TEST:
        step.skipped = f"the command said to skip it ({_CANNOT_TEST})"
    elif training and training.nan_step is not None:
        step.seen["command"] = "NaN loss"
    elif code is None:
        step.seen["command"] = "timed out"
    elif from_shell(code) < 0:
        step.seen["command"] = describe_exit(from_shell(code))
    elif code:
        step.seen["command"] = [*["fails"], *_EXCEPTION.findall(output[-20_000:])][-1]
    else:
        step.seen["command"] = ""
        step.number = (
            (training.median_seconds if training else None) if metric == STEP_TIME else _number(output, metric)
        )


def _number(output: str, pattern: str) -> float | None:
    matches = list(re.finditer(pattern, output, re.MULTILINE)) if pattern else []
    try:
        number = float(matches[-1][1 if matches[-1].re.groups else 0])
    except (IndexError, ValueError, TypeError):
        return None
    return number if math.isfinite(number) else None


def _output(folder: RunFolder, start: int) -> str:
    log = LogFile(folder.log)
    try:
        text = plain(
            b"".join(data for _, data in log.chunks(max(start, log.size - _OUTPUT_READ))).decode(errors="replace")
        )
    finally:
        log.close()
    # The log repeats the command, which may well hold the words that are looked for.
    return re.sub(r"(?m)^\$ .*", "", text, count=1)


def failure_of(bisection: Bisection) -> dict[str, str]:
    """What is being looked for: whatever fails at the bad end, and passes at the good one."""
    good, bad = (
        [step.seen for step in bisection.steps if step.point == end and step.seen] for end in bisection.good_and_bad
    )
    failures = next(filter(None, ({name: cause for name, cause in seen.items() if cause} for seen in bad)), {})
    return {name: cause for name, cause in failures.items() if all(seen.get(name) == "" for seen in good)} or failures


def _result(step: Step, failure: dict[str, str], *, any_failure: bool) -> str:
    if step.skipped or not failure:
        return SKIP if step.skipped or any(step.seen.values()) else PASS
    if any(step.seen.get(name) == cause or (any_failure and step.seen.get(name)) for name, cause in failure.items()):
        return FAIL
    if all(step.seen.get(name) == "" for name in failure):
        return PASS
    return FAIL if any_failure and step.seen.get("smoke") else SKIP


def weigh(bisection: Bisection) -> Evidence:
    """Also writes each step's verdict."""
    recipe, failure = bisection.recipe, failure_of(bisection)
    sides = {"good": NEW, "bad": OLD} if bisection.finds_fix else {"good": OLD, "bad": NEW}
    words = {side: word for word, side in sides.items()} | {PASS: "good", FAIL: "bad", SKIP: "skip"}
    done = [step for step in bisection.steps if step.is_done]
    said = {step.point: sides.get(step.said, SKIP) for step in done if step.said}
    if recipe.metric:
        values: dict[Point, list[float | None]] = defaultdict(list)
        for step in done:
            values[step.point].append(step.number)
        numbers = Numbers(dict(values), bisection.old, bisection.new, said)
        for step in done:
            step.verdict = (
                words.get(numbers.side(step.point) or "", "") if step.number is not None or step.said else "skip"
            )
        return numbers
    runs: dict[Point, list[str]] = defaultdict(list)
    for step in done:
        result = "" if recipe.manual and not step.skipped else _result(step, failure, any_failure=recipe.any_failure)
        step.verdict = words.get(said.get(step.point) or result, "")
        runs[step.point] += filter(None, [result])
    good, bad = bisection.good_and_bad
    return Outcomes(runs, bad, good, finds_fix=bisection.finds_fix, repeats=recipe.repeats or USUAL_REPEATS, said=said)
