"""A run as a report: whole for the terminal, and as a digest where there is little room."""

from pathlib import Path
from typing import NamedTuple

from workbench.adapters.logs.finding import UNKNOWN, Finding, settings_to_try
from workbench.adapters.logs.situation import in_words
from workbench.adapters.offline.compiled import NOTHING_RAN
from workbench.adapters.sources.source import Source
from workbench.adapters.testing.results import FAILURES, Result, by_cause, read_results
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.measure.training import CURVES, TrainingStep, read_steps
from workbench.base.reports.blocks import Charts, Fact, Facts, Gap, Line, Report, Title, Tone, marked
from workbench.base.text import counted, duration
from workbench.base.vocabulary import Backend, Level, Outcome, Status
from workbench.engine.features import installed_features, load_target
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record, Stage
from workbench.engine.records.summary import build_line, offline_note, progress_line, shown_variables, training_curves

_FINDINGS_SHOWN = 3
_CAUSES_SHOWN = 10
_TESTS_SHOWN_PER_CAUSE = 5
_LONGEST_CAUSE_IN_DIGEST = 100
_CHART_HEIGHT = 8
# The id of the finding that tests mostly did not run.
_MOSTLY_SKIPPED = "mostly-skipped"


class RunSummary(NamedTuple):
    """All that the reports say about a run, so that they can be drawn again without reading a file."""

    record: Record
    # The tests that failed, or that passed only on a retry.
    troubled_tests: list[Result]
    steps: list[TrainingStep]
    dumps: Path | None
    trace: Path | None
    # What the features say about the run.
    notes: Report

    @property
    def failed_tests(self) -> list[Result]:
        return [result for result in self.troubled_tests if result.outcome in FAILURES]


class _Room(NamedTuple):
    """How many of each a digest shows."""

    causes: int
    findings: int
    warnings: int


_TALL = _Room(causes=5, findings=3, warnings=4)
_SHORT = _Room(causes=2, findings=1, warnings=1)


def read_run_summary(folder: RunFolder, record: Record) -> RunSummary:
    notes: Report = []
    for feature in installed_features():
        for target in feature.run_notes:
            notes += load_target(target)(folder.home, record)
    return RunSummary(
        record,
        troubled_tests=read_results(folder.results).with_outcome(*FAILURES, Outcome.FLAKY),
        steps=read_steps(folder.steps),
        dumps=folder.dumps if folder.dumps.exists() else None,
        trace=folder.trace if folder.trace.exists() else None,
        notes=notes,
    )


def run_report(summary: RunSummary) -> Report:
    """Return all that is worth knowing about a run."""
    record = summary.record
    report: Report = [run_title(record), *what_went_wrong(summary, _FINDINGS_SHOWN)]
    report += fix_command(record, indent=1)
    report.append(Facts([*run_facts(record), *_local_facts(summary)], indent=1))
    report += failed_test_lines(summary)
    if summary.steps:
        report += [Gap(), Charts(training_curves({"": summary.steps}, list(CURVES)), _CHART_HEIGHT)]
    return report + summary.notes


def run_digest(summary: RunSummary, *, is_tall: bool) -> Report:
    """Return the few lines that matter most about a run that has ended. They go under a title and the stages."""
    record = summary.record
    room = _TALL if is_tall else _SHORT
    report: Report = [*_result_lines(summary), *_digest_of_failure(summary, room), *_offline_caution(record)]
    report += [marked(message, Level.WARNING) for message in record.warnings[: room.warnings]]
    report += summary.notes
    if record.build and record.build.bazel_calls and (is_tall or not record.error):
        report.append(Line(f"Bazel: {build_line(record.build)}", Tone.MUTED))
    if record.peaks and is_tall:
        report.append(Line(f"Peaks: {record.peaks.summary()}", Tone.MUTED))
    return report


def run_title(record: Record) -> Title:
    text = f"Run {record.id} {record.status}: {record.outcome()} ({duration(record.elapsed())})"
    return Title(text, record.status, record.mark)


def what_went_wrong(summary: RunSummary, findings_shown: int) -> list[Line]:
    """Return the run's error and the causes that its log shows, each with its fix, to go under the title."""
    record = summary.record
    lines = []
    if record.error:
        # The fix for failed tests is the command that `failed_test_lines` ends with.
        lines += _cause_and_fix(record.error.message, "" if summary.failed_tests else record.error.fix, indent=1)
    lines += _offline_caution(record, indent=1)
    for finding in _telling_findings(summary)[:findings_shown]:
        if not record.error or record.error.message not in (finding.cause, finding.text):
            lines += _finding_lines(finding, indent=1)
    return lines


def fix_command(record: Record, indent: int = 0) -> list[Line]:
    """Return the command that repeats the run with the settings that may cure it, if there are any."""
    settings = settings_to_try(record.findings)
    if not settings:
        return []
    return [Line(f"To repeat it with {in_words(settings)}: workbench rerun {record.id} --fix", indent=indent)]


def _telling_findings(summary: RunSummary) -> list[Finding]:
    """Return the findings, less the log's first error when the failed tests say more."""
    return [finding for finding in summary.record.findings if finding.id != UNKNOWN or not summary.failed_tests]


def _finding_lines(finding: Finding, indent: int = 0) -> list[Line]:
    cause = f"log line {finding.line}: {finding.cause}" if finding.line else finding.cause
    level = Level.WARNING if finding.id == _MOSTLY_SKIPPED else Level.ERROR
    return _cause_and_fix(cause, finding.fix, level, indent)


def _cause_and_fix(cause: str, fix: str, level: Level = Level.ERROR, indent: int = 0) -> list[Line]:
    lines = [Line(cause, level, indent=indent)]
    if fix:
        lines.append(Line(fix, indent=indent + 1))
    return lines


def _offline_caution(record: Record, indent: int = 0) -> list[Line]:
    note = offline_note(record)
    return [Line(note, Tone.MUTED, indent=indent)] if note else []


def failed_test_lines(summary: RunSummary) -> list[Line]:
    """Return the commonest causes for which tests failed, each with some of its tests."""
    lines = []
    for cause, results in by_cause(summary.troubled_tests)[:_CAUSES_SHOWN]:
        outcome = results[0].outcome
        lines.append(marked(f"{counted(len(results), 'test')} {outcome.replace('_', ' ')}: {cause}", outcome))
        lines += [Line(result.id, indent=2) for result in results[:_TESTS_SHOWN_PER_CAUSE]]
    if lines:
        command = f"workbench results {summary.record.id} --failed"
        lines.append(Line(f"All of them, with their output and the commands that repeat them: {command}"))
    return lines


def _result_lines(summary: RunSummary) -> list[Line]:
    record = summary.record
    lines = []
    if tests := record.tests:
        caution = "  CPU results say nothing about a GPU." if tests.backend == Backend.CPU else ""
        lines.append(Line(f"{tests.summary()} on {tests.backend}.{caution}", record.status))
    if record.command and (record.command.training or not record.error):
        lines.append(Line(f"{record.command.summary()}.", record.status))
    lines += [Line(f"Compiled for {program.summary()}.") for program in record.compiled or ()]
    if summary.trace:
        lines.append(Line(f"The trace is in {summary.trace}", Tone.MUTED))
    return lines


def _digest_of_failure(summary: RunSummary, room: _Room) -> list[Line]:
    """Return the most exact account there is: failed tests, then known causes, and only then the run's own error."""
    lines = []
    for cause, results in by_cause(summary.failed_tests)[: room.causes]:
        tests = results[0].id.rpartition("::")[2]
        if len(results) > 1:
            tests += f" and {len(results) - 1} more"
        lines.append(marked(f"{tests}  {cause[:_LONGEST_CAUSE_IN_DIGEST]}", Level.ERROR))
    findings = _telling_findings(summary)
    has_known_cause = bool(findings) and findings[0].id != UNKNOWN
    error = summary.record.error
    if error and not summary.failed_tests and not has_known_cause:
        lines += _cause_and_fix(error.message, error.fix)
    for finding in findings[: room.findings]:
        lines += _finding_lines(finding)
    return lines


def run_facts(record: Record, *, in_full: bool = False) -> list[Fact]:
    """Return what the run was made from, and how it went. `in_full` adds what a stranger needs to repeat it."""
    facts = [Fact(name, _describe_source(source, in_full)) for name, source in record.sources.items() if source]
    stages = [stage for stage in record.stages if in_full or stage.status != Status.PENDING]
    facts.append(Fact("stages", ", ".join(_describe_stage(record, stage, in_full) for stage in stages)))
    if record.build and record.build.bazel_calls:
        facts.append(Fact("bazel", build_line(record.build)))
    facts += [Fact("wheel", _describe_wheel(wheel, in_full)) for wheel in record.wheels]
    facts.append(Fact("backend", _describe_backend(record)))
    facts += [Fact("compiled", program.summary()) for program in record.compiled or ()]
    if record.peaks:
        facts.append(Fact("peaks", record.peaks.summary()))
    return facts + _circumstances(record)


def _circumstances(record: Record) -> list[Fact]:
    facts = [Fact("variable", f"{name}={value}") for name, value in shown_variables(record).items()]
    facts += [Fact("warning", message) for message in record.warnings]
    if record.is_live:
        facts.append(Fact("now", progress_line(record)))
    return facts


def _describe_source(source: Source, in_full: bool) -> str:
    if not in_full:
        return f"{source.repo} at {source.label()}"
    edits = " with edits" if source.edited else ""
    return f"{source.repo} at {source.commit}{edits}"


def _describe_stage(record: Record, stage: Stage, in_full: bool) -> str:
    name = record.label_of(stage)
    took = duration(stage.elapsed())
    return f"{name} {stage.status} ({took})" if in_full else f"{name} {took}"


def _describe_wheel(wheel: Wheel, in_full: bool) -> str:
    checksum = f", sha256 {wheel.sha256[:12]}" if in_full else ""
    return f"{Path(wheel.file).name} ({wheel.origin}{checksum})"


def _describe_backend(record: Record) -> str:
    if not record.executed:
        return f"offline: compiled only, and {NOTHING_RAN}"
    if record.recipe.backend == Backend.CPU:
        return "cpu, so this says nothing about a GPU"
    return record.recipe.backend


def _local_facts(summary: RunSummary) -> list[Fact]:
    """Return where the run's files are on this machine."""
    record = summary.record
    facts = []
    if record.env:
        facts.append(Fact("python", record.env.python))
    if summary.dumps:
        facts.append(Fact("hlo", str(summary.dumps)))
    if summary.trace:
        facts.append(Fact("trace", str(summary.trace)))
    facts.append(Fact("files", record.folder))
    return facts
