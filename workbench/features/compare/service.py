"""What changed between two runs: in their tests, and in what they were made from."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from workbench.adapters.offline.compiled import Compiled
from workbench.adapters.sources.source import Source
from workbench.adapters.testing.results import AT_EXIT, FAILURES, Result, file_of, read_results
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import Outcome, Status
from workbench.engine.recipe.model import SOURCE_KEYS
from workbench.engine.records.baselines import baseline_runs
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.features.compare.model import Change, Comparison, Difference

# A test is listed for its time when it takes this many times as long, and at least this many seconds more.
SLOWER_FACTOR = 1.5
SLOWER_SECONDS = 1.0
_RUNS_SEARCHED = 200
_FAILING = (*FAILURES, Outcome.KNOWN_FAILED)
_PASSING = (Outcome.PASSED, Outcome.FLAKY)

# By test id.
ResultsById = dict[str, Result]


def compare_runs(home: Home, before: Record, after: Record) -> Comparison:
    commands = (before.command, after.command) if before.command and after.command else None
    modules = (before.module, after.module) if before.module and after.module else None
    records = {record.id: record for record in (before, after)}
    offline = [number for number, record in records.items() if not record.executed]
    # An offline run has no tests, so there are none to hold against the other run's.
    has_tests = not offline and not commands and not modules
    old = _results_of(home, before) if has_tests else {}
    new = _results_of(home, after) if has_tests else {}
    slower = _slower_tests(old, new)
    changed = tests_by_change(old, new)
    return Comparison(
        before.id,
        after.id,
        newly_failing=changed[Change.NEWLY_FAILING],
        fixed=changed[Change.FIXED],
        newly_skipped=changed[Change.NEWLY_SKIPPED],
        slower=list(slower),
        differences=differences_in_inputs(home, before, after),
        seconds=slower,
        commands=commands,
        no_longer_run=changed[Change.NO_LONGER_RUN],
        other_outcomes={test: (old[test].outcome, new[test].outcome) for test in changed[Change.OTHER_OUTCOME]},
        statuses=(before.status, after.status),
        offline=offline,
        variables_unknown=[number for number, record in records.items() if record.variables is None],
        modules=modules,
    )


def against_last_comparable(home: Home, record: Record) -> Comparison | None:
    other = last_comparable_run(home, record)
    return compare_runs(home, other, record) if other else None


def last_comparable_run(home: Home, record: Record) -> Record | None:
    """Return the newest earlier run that finished the same tests or command on the same backend."""
    if record.is_live or not _has_results(record):
        return None
    for other in _earlier_runs(home, record):
        has_finished = other.status in (Status.PASSED, Status.FAILED)
        if has_finished and other.selection == record.selection and _has_results(other):
            return other
    return None


def last_good_run(home: Home, record: Record) -> Record | None:
    """Return the newest earlier run that passed on the same backend, if possible with the same tests or command."""
    backend = record.recipe.backend
    passed = [other for other in _earlier_runs(home, record) if other.status == Status.PASSED]
    passed = [other for other in passed if other.recipe.backend == backend]
    alike = [other for other in passed if other.selection == record.selection and other.until == record.until]
    return next(iter(alike or passed), None)


def run_before(home: Home, record: Record) -> Record | None:
    return next(_earlier_runs(home, record), None)


def _earlier_runs(home: Home, record: Record) -> Iterator[Record]:
    return islice(baseline_runs(home, record.study, before=record.id), _RUNS_SEARCHED)


def have_like_results(before: Record, after: Record) -> bool:
    """Return whether `compare_runs` takes these two."""
    are_tests = before.tests is not None and after.tests is not None
    are_commands = before.command is not None and after.command is not None
    are_modules = before.module is not None and after.module is not None
    return are_tests or are_commands or are_modules or not (before.executed and after.executed)


def differences_in_inputs(home: Home, before: Record, after: Record) -> list[Difference]:
    return _differences(_inputs_of(home, before), _inputs_of(home, after)) + _variable_differences(before, after)


def _has_results(record: Record) -> bool:
    return bool(record.tests or record.command or record.module or record.sized_programs)


def _results_of(home: Home, record: Record) -> ResultsById:
    if record.tests is None:
        raise BadInput(f"Run {record.id} ran no tests.", "Compare two runs of tests, or two runs of a command.")
    return read_results(RunFolder(home, record.id).results).tests


def tests_by_change(old: ResultsById, new: ResultsById) -> dict[Change, list[str]]:
    """Return the tests under each change of outcome."""
    changed: dict[Change, list[str]] = {change: [] for change in Change}
    files_with_a_pass = {result.file for result in new.values() if result.outcome in _PASSING}
    for test in new | old:
        was = old[test].outcome if test in old else None
        now = new[test].outcome if test in new else None
        # An error of a whole file, at collection or at exit, leaves no result once it is fixed.
        is_about_a_file = test == file_of(test) or test.endswith(AT_EXIT)
        if is_about_a_file and was in _FAILING and now is None and file_of(test) in files_with_a_pass:
            changed[Change.FIXED].append(test)
        elif change := _change_between(was, now):
            changed[change].append(test)
    return changed


def _change_between(was: Outcome | None, now: Outcome | None) -> Change | None:
    """Return the change between two outcomes, if it matters. An outcome is None when the run has no such test."""
    if was == now:
        return None
    had_run = was in _PASSING or was in _FAILING
    if now in FAILURES and was not in _FAILING:
        return Change.NEWLY_FAILING
    if now in (None, Outcome.NOT_RUN) and had_run:
        return Change.NO_LONGER_RUN
    if now == Outcome.PASSED and was in _FAILING:
        return Change.FIXED
    if now == Outcome.SKIPPED and had_run:
        return Change.NEWLY_SKIPPED
    return Change.OTHER_OUTCOME if was and now else None


def _slower_tests(old: ResultsById, new: ResultsById) -> dict[str, tuple[float, float]]:
    """Return both times of each test that passed twice and became slower, largest loss first."""
    seconds_lost = {}
    for test in new:
        if test in old and old[test].outcome == new[test].outcome == Outcome.PASSED:
            before = old[test].seconds
            after = new[test].seconds
            if after > max(before * SLOWER_FACTOR, before + SLOWER_SECONDS):
                seconds_lost[test] = after - before
    worst_first = sorted(seconds_lost, key=lambda test: seconds_lost[test], reverse=True)
    return {test: (old[test].seconds, new[test].seconds) for test in worst_first}


def _inputs_of(home: Home, record: Record) -> dict[str, str]:
    """Return what a run was made from, each under the name that a difference in it is shown by."""
    inputs = {name: _describe_source(source) for name, source in record.sources.items() if source}
    inputs |= {"ROCm": record.rocm, "targets": ",".join(record.targets), "host": record.host}
    for key, value in record.recipe.chosen_values().items():
        if key not in SOURCE_KEYS:
            inputs[f"recipe {key}"] = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    for wheel in record.wheels:
        inputs[f"{wheel.kind} wheel"] = f"{wheel.name.version} {wheel.sha256[:10]}"
    for program in record.compiled or ():
        inputs[compiled_label(program)] = program.summary().removeprefix(f"{program.target}: ")
    with suppress(OSError):
        for requirement in RunFolder(home, record.id).packages.read_text().split():
            name, _, version = requirement.partition("==")
            inputs[f"package {name}"] = version
    return inputs


def compiled_label(program: Compiled) -> str:
    return f"compiled {program.name} for {program.target}"


def _describe_source(source: Source) -> str:
    if not source.edited:
        return source.commit[:10]
    tree = source.tree or ""
    return f"{source.commit[:10]} with edits {tree[:7]}"


def _differences(before: dict[str, str], after: dict[str, str]) -> list[Difference]:
    differences = []
    for what in before | after:
        old = before.get(what) or "none"
        new = after.get(what) or "none"
        if old != new:
            differences.append(Difference(what, old, new))
    return differences


def _variable_differences(before: Record, after: Record) -> list[Difference]:
    old = before.variables
    new = after.variables
    if old is None or new is None:
        return []
    names = sorted(name for name in old | new if old.get(name) != new.get(name))
    return [Difference(f"variable {name}", _show_value(old.get(name)), _show_value(new.get(name))) for name in names]


def _show_value(value: str | None) -> str:
    """Return a variable's value, with an empty one told from one that is not set: an empty mask hides every GPU."""
    if value is None:
        return "unset"
    return value or '""'
