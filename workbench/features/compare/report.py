"""A comparison as a report, and in one sentence for the end of a run's report."""

import msgspec

from workbench.adapters.sources.kept import ChangedFile
from workbench.base.measure.training import CURVES, Training, read_steps
from workbench.base.reports.blocks import Charts, Gap, Heading, Line, Report, Table, Title, Tone, marked
from workbench.base.settings import Home
from workbench.base.text import counted, duration
from workbench.base.vocabulary import Level, Outcome
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import CommandResult, Record
from workbench.engine.records.run_report import run_title
from workbench.engine.records.summary import training_curves
from workbench.features.compare.changes import changed_files_between, changes_between
from workbench.features.compare.model import Change, Comparison, Difference, Programs
from workbench.features.compare.service import against_last_comparable, compare_runs, have_like_results
from workbench.features.hlo.report import comparison_blocks
from workbench.features.trace.report import ONE_RUN_EACH, change_blocks

_CHART_HEIGHT = 7
_FILES_SHOWN = 50
_MAY_BE_NOISE = "Two runs of one build differ too, so one run each can't tell a change from noise. 'workbench ab' can."
_STATE_OF_CHANGE: dict[Change, Outcome | Level] = {
    Change.NEWLY_FAILING: Outcome.FAILED,
    Change.NO_LONGER_RUN: Outcome.NOT_RUN,
    Change.FIXED: Outcome.PASSED,
    Change.NEWLY_SKIPPED: Outcome.SKIPPED,
    Change.TOOK_LONGER: Level.WARNING,
    Change.OTHER_OUTCOME: Level.WARNING,
}


def comparison_note(home: Home, record: Record) -> Report:
    """Return how a run differs from the last comparable one, if there is one."""
    comparison = against_last_comparable(home, record)
    return [Line(describe_comparison(comparison))] if comparison else []


def comparison_report(home: Home, comparison: Comparison) -> Report:
    """Return the whole comparison. This reads both runs' training steps, for the charts."""
    return [
        Title(f"Run {comparison.after}. {describe_comparison(comparison)}"),
        *_command_lines(comparison),
        *_training_blocks(home, comparison),
        *_test_blocks(comparison),
        *_program_blocks(comparison),
        *_difference_blocks(comparison),
    ]


def compare_in_full(home: Home, before: Record, after: Record) -> Comparison:
    """Return the comparison with what the runs' profiles and dumps say."""
    # Only a comparison that was asked for needs the readers of those, and every run's report has a note.
    from workbench.features.compare.programs import compare_programs

    comparison = compare_runs(home, before, after)
    comparison.programs = compare_programs(home, before, after)
    return comparison


def report_on_any_two(home: Home, before: Record, after: Record) -> Report:
    """Return a comparison with the changed files. Of runs whose results are not alike, only the inputs are compared."""
    if have_like_results(before, after):
        report = comparison_report(home, compare_in_full(home, before, after))
        return report + file_blocks(changed_files_between(home, before, after))
    changes = changes_between(home, before, after)
    return [
        run_title(before),
        run_title(after),
        Heading("What differed"),
        *_difference_lines(changes.differences),
        *file_blocks(changes.files),
    ]


def file_blocks(files: list[ChangedFile]) -> Report:
    rows = [[file.path, f"+{file.added} -{file.removed}"] for file in files[:_FILES_SHOWN]]
    return [Heading(counted(len(files), "changed file")), Table(("File", "Lines"), rows)] if files else []


def program_blocks(programs: Programs, labels: tuple[str, str]) -> Report:
    report: Report = []
    if programs.profile:
        report += [Heading("Kernels"), *change_blocks(programs.profile, labels), Line(ONE_RUN_EACH, Tone.MUTED)]
    if programs.hlo:
        report += [Heading("HLO"), *comparison_blocks(programs.hlo, labels)]
    return [*report, *(Line(note, Tone.MUTED) for note in programs.notes)]


def _program_blocks(comparison: Comparison) -> Report:
    labels = (f"run {comparison.before}", f"run {comparison.after}")
    return program_blocks(comparison.programs, labels) if comparison.programs else []


def _difference_lines(differences: list[Difference]) -> list[Line]:
    return [Line(str(difference), indent=1) for difference in differences]


def describe_comparison(comparison: Comparison) -> str:
    sentence = f"Against run {comparison.before}: {_describe_changes(comparison)}."
    if not comparison.offline:
        return sentence
    runs = _name_runs(comparison.offline)
    return f"{sentence} {runs} only compiled, offline: nothing ran on a GPU, so no speed is compared."


def _describe_changes(comparison: Comparison) -> str:
    if comparison.commands:
        return _describe_commands(comparison, *comparison.commands)
    if comparison.modules:
        old, new = comparison.modules
        is_alike = (old.verdict, old.signature) == (new.verdict, new.signature)
        return "it ended alike" if is_alike else f"there, {old.summary()}. {old.detail}".rstrip(". ")
    if comparison.offline:
        return _describe_status_change(comparison) or f"both {comparison.statuses[0]}"
    counts = [f"{len(tests):,} {change}" for change, tests in comparison.tests_by_change().items()]
    return ", ".join(counts) or "no test changed"


def _describe_status_change(comparison: Comparison) -> str:
    old, new = comparison.statuses
    return "" if old == new else f"that run's status is {old}, and this one's {new}"


def _describe_commands(comparison: Comparison, old: CommandResult, new: CommandResult) -> str:
    changes = []
    if not _ended_alike(old, new):
        changes.append(f"there, {old.summary()}")
    elif status_change := _describe_status_change(comparison):
        changes.append(status_change)
    if comparison.trainings:
        changes.append(_describe_step_times(*comparison.trainings))
    return "; ".join(changes) or "it ended alike"


def _ended_alike(old: CommandResult, new: CommandResult) -> bool:
    return (
        old.exit_code == new.exit_code
        and old.timed_out == new.timed_out
        and old.could_not_start == new.could_not_start
        and _has_nan_loss(old) == _has_nan_loss(new)
    )


def _has_nan_loss(command: CommandResult) -> bool:
    return command.training is not None and command.training.nan_step is not None


def _describe_step_times(before: Training, after: Training) -> str:
    """Return figures and no verdict: steps vary less within one run than between two runs of the same build."""
    old = before.median_seconds
    new = after.median_seconds
    if not old or not new:
        return "too few steps to compare"
    return f"step time {new / old - 1:+.1%} (median {old:.4g}s → {new:.4g}s, one run each)"


def _command_lines(comparison: Comparison) -> list[Line]:
    if comparison.commands is None:
        return []
    lines = []
    for number, command in zip((comparison.before, comparison.after), comparison.commands, strict=True):
        if number in comparison.offline:
            without_times = msgspec.structs.replace(command, training=None)
            lines.append(Line(f"Run {number}, compiled only: {without_times.summary()}", indent=1))
        else:
            lines.append(Line(f"Run {number}: {command.summary()}", indent=1))
    return lines


def _training_blocks(home: Home, comparison: Comparison) -> Report:
    if comparison.trainings is None:
        return []
    old, new = comparison.trainings
    warm_up = str(old.warm_up) if old.warm_up == new.warm_up else f"{old.warm_up} and {new.warm_up}"
    report: Report = [
        Line(f"Times leave out the first {warm_up} steps.", Tone.MUTED, indent=1),
        Line(_MAY_BE_NOISE, Tone.MUTED, indent=1),
    ]
    numbers = (comparison.before, comparison.after)
    steps = {f"run {number}: ": read_steps(RunFolder(home, number).steps) for number in numbers}
    for name in CURVES:
        report += [Gap(), Charts(training_curves(steps, [name]), _CHART_HEIGHT)]
    return report


def _test_blocks(comparison: Comparison) -> Report:
    report: Report = []
    for change, tests in comparison.tests_by_change().items():
        report.append(Heading(change.capitalize()))
        report += [marked(_describe_test(comparison, test), _STATE_OF_CHANGE[change], indent=1) for test in tests]
        if change == Change.TOOK_LONGER:
            report.append(Line(_MAY_BE_NOISE, Tone.MUTED, indent=1))
    return report


def _describe_test(comparison: Comparison, test: str) -> str:
    if test in comparison.seconds:
        before, after = comparison.seconds[test]
        return f"{test}  {duration(before)} → {duration(after)}"
    if test in comparison.other_outcomes:
        outcomes = " → ".join(comparison.other_outcomes[test])
        return f"{test}  {outcomes.replace('_', ' ')}"
    return test


def _difference_blocks(comparison: Comparison) -> Report:
    if comparison.differences:
        heading = "What differed"
    elif comparison.variables_unknown:
        heading = "No difference was recorded."
    else:
        heading = "Nothing else differed."
    report: Report = [Heading(heading)]
    report += _difference_lines(comparison.differences)
    if comparison.variables_unknown:
        runs = _name_runs(comparison.variables_unknown)
        caution = f"{runs} did not record variables such as XLA_FLAGS, so those may differ."
        report.append(Line(caution, Level.WARNING, indent=1))
    return report


def _name_runs(numbers: list[int]) -> str:
    return f"Run {numbers[0]}" if len(numbers) == 1 else f"Runs {numbers[0]} and {numbers[1]}"
