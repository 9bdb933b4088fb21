"""What each step means beside the bad end's failure."""

from collections import defaultdict
from collections.abc import Collection

from workbench.base.vocabulary import StageName
from workbench.features.bisect.evidence import FAIL, PASS, USUAL_REPEATS, Numbers, Outcomes
from workbench.features.bisect.model import Bisection, Fault, Step
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.search import NEW, OLD, SKIP, Evidence, Point


def failure_of(bisection: Bisection) -> dict[str, str]:
    """Return what is being looked for, in words: whatever fails at the bad end, and passes at the good one."""
    good, _ = bisection.good_and_bad
    first = _first_failure(bisection)
    failures = {name: cause for name, cause in first.seen.items() if cause} if first else {}
    at_good_end = [step.seen for step in bisection.steps if step.point == good and step.seen]
    new = {name: cause for name, cause in failures.items() if all(seen.get(name) == "" for seen in at_good_end)}
    return new or failures


def _first_failure(bisection: Bisection) -> Step | None:
    _, bad = bisection.good_and_bad
    return next((step for step in bisection.steps if step.point == bad and any(step.seen.values())), None)


def _faults_looked_for(bisection: Bisection) -> dict[str, Fault]:
    first, names = _first_failure(bisection), failure_of(bisection)
    faults = first.faults if first and first.faults else {}
    return {name: fault for name, fault in faults.items() if name in names}


def _result(step: Step, wanted: dict[str, Fault], *, any_failure: bool) -> str:
    faults = step.faults or {}
    if step.skipped or not wanted:
        return SKIP if step.skipped or faults else PASS
    if any(name in faults and (any_failure or faults[name] == fault) for name, fault in wanted.items()):
        return FAIL
    if all(step.seen.get(name) == "" for name in wanted):
        return PASS
    return FAIL if any_failure and "smoke" in faults else SKIP


def weigh(bisection: Bisection, put_off: Collection[Point] = ()) -> Evidence:
    """Return the evidence of the finished steps, and write each one's verdict.

    A mishap is no evidence. The points in `put_off` count as skipped, so that the search steps around them.
    """
    sides = {"good": NEW, "bad": OLD} if bisection.finds_fix else {"good": OLD, "bad": NEW}
    words = {side: word for word, side in sides.items()} | {PASS: "good", FAIL: "bad", SKIP: "skip"}
    done = [step for step in bisection.steps if step.is_done]
    said = dict.fromkeys(put_off, SKIP) | {step.point: sides.get(step.said, SKIP) for step in done if step.said}
    for step in done:
        step.verdict = words[said.get(step.point, SKIP)]
    telling = [step for step in done if not step.is_mishap]
    return (_weigh_numbers if bisection.recipe[BisectOptions].metric else _weigh_outcomes)(
        bisection, telling, said, words
    )


def _weigh_numbers(bisection: Bisection, steps: list[Step], said: dict[Point, str], words: dict[str, str]) -> Evidence:
    values: dict[Point, list[float | None]] = defaultdict(list)
    for step in steps:
        values[step.point].append(step.number)
    numbers = Numbers(dict(values), bisection.old, bisection.new, said)
    for step in steps:
        if step.number is not None:
            step.verdict = words.get(numbers.side(step.point) or "", "")
    return numbers


def _weigh_outcomes(bisection: Bisection, steps: list[Step], said: dict[Point, str], words: dict[str, str]) -> Evidence:
    recipe, wanted = bisection.recipe, _faults_looked_for(bisection)
    runs: dict[Point, list[str]] = defaultdict(list)
    for step in steps:
        result = (
            ""
            if recipe[BisectOptions].manual and not step.skipped
            else _result(step, wanted, any_failure=recipe[BisectOptions].any_failure)
        )
        step.verdict = words.get(said.get(step.point) or result, "")
        if result:
            runs[step.point].append(result)
    # A build that has passed is stored, so repeats can't show that building is flaky.
    repeats = recipe[BisectOptions].repeats or (USUAL_REPEATS if bisection.until == StageName.BUILD else None)
    good, bad = bisection.good_and_bad
    outcomes = Outcomes(runs, bad, good, finds_fix=bisection.finds_fix, repeats=repeats, said=said)
    bisection.flakiness = outcomes.flakiness
    return outcomes
