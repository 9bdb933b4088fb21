"""The list of runs, a log's findings and a run's tests, as reports."""

import time
from collections.abc import Sequence

from workbench.adapters.logs.finding import Finding
from workbench.adapters.testing.results import Result, by_cause, headline
from workbench.base.reports.blocks import Code, Gap, Heading, Line, Report, Table, marked
from workbench.base.text import ago, duration
from workbench.base.vocabulary import Level
from workbench.features.history.model import ListedRun

_ENOUGH_OF_A_QUOTE = 100


def runs_report(runs: Sequence[ListedRun]) -> Report:
    if not runs:
        return [Line("There are no runs yet. Try: workbench practice practice && workbench run practice")]
    return [Table(("RUN", "STATUS", "STARTED", "TOOK", "SOURCES", "RESULT"), [_run_row(run) for run in runs])]


def _run_row(run: ListedRun) -> list[object]:
    folder, record = run
    kept = " (kept)" if folder.is_kept else ""
    if record is None:
        return [folder.id, f"! unreadable{kept}", "", "", "", folder.problem() or ""]
    status = f"{record.mark} {record.status}{kept}"
    started = ago(time.time() - record.created)
    return [folder.id, status, started, duration(record.elapsed()), record.sources_label(), record.outcome()]


def findings_report(findings: Sequence[Finding]) -> Report:
    if not findings:
        return [Line("No failure was found.")]
    report: Report = []
    for finding in findings:
        place = f"line {finding.line}: " if finding.line else ""
        report.append(marked(f"{place}{finding.cause} [{finding.id}]", Level.ERROR))
        if not _is_quoted(finding):
            report.append(Line(finding.text, indent=2))
        if finding.fix:
            report.append(Line(finding.fix, indent=2))
    return report


def _is_quoted(finding: Finding) -> bool:
    """Return whether the cause has the line's message already. It leaves out the logger's header."""
    message = finding.text.rpartition("] ")[2]
    return message[:_ENOUGH_OF_A_QUOTE].removesuffix(".") in finding.cause


def results_report(results: Sequence[Result]) -> Report:
    rows = [[result.outcome, duration(result.seconds), result.id, headline(result)] for result in results]
    return [Table(("OUTCOME", "TIME", "TEST", ""), rows)]


def failures_report(failures: list[Result]) -> Report:
    """Return the failed tests by their cause, each with its output and the command that repeats it."""
    report: Report = []
    for cause, results in by_cause(failures):
        report.append(marked(cause, results[0].outcome))
        for result in results:
            report += [Heading(f"── {result.outcome}: {result.id}"), Code(result.output), Gap()]
            report += [Line("Repeat it with:"), Code(f"  {result.command}", "sh"), Gap()]
    return report
