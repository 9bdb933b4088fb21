"""A run as Markdown for someone who can't see its folder: in a bug report, or in a summary of CI."""

import platform
from contextlib import closing

from workbench.adapters.logs.logfile import LogFile
from workbench.base.reports.blocks import Code, Fact, Facts, Heading, Report
from workbench.base.reports.markdown import render_markdown
from workbench.base.reports.sharing import redact_for_sharing
from workbench.base.text import plain
from workbench.engine.recipe.writing import as_toml
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.records.run_report import (
    failed_test_lines,
    read_run_summary,
    run_facts,
    run_title,
    what_went_wrong,
)

_FINDINGS_SHOWN = 5
_EXCERPT_LINES = 40
_LINES_BEFORE_ERROR = 10
_LONGEST_LOG_LINE = 600


def bug_report(record: Record, folder: RunFolder) -> str:
    return render_markdown(bug_report_blocks(record, folder), redact_for_sharing)


def bug_report_blocks(record: Record, folder: RunFolder) -> Report:
    summary = read_run_summary(folder, record)
    report: Report = [run_title(record), *what_went_wrong(summary, _FINDINGS_SHOWN)]
    if failed_tests := failed_test_lines(summary):
        report += [Heading("Failed tests"), *failed_tests]
    report += [Heading("Versions"), Facts([*run_facts(record, in_full=True), *_system_facts(record)])]
    report += [Heading("Recipe"), Code(as_toml(record.recipe), "toml")]
    report += [Heading("Log excerpt"), Code(_log_excerpt(record, folder))]
    if folder.packages.exists():
        report += [Heading("Packages"), Code(folder.packages.read_text())]
    return report


def _system_facts(record: Record) -> list[Fact]:
    # Imported here, since every `workbench run` loads this module, and that import takes 15 ms.
    from importlib import metadata

    facts = [
        Fact("targets", ", ".join(record.targets) or "none"),
        Fact("ROCm", record.rocm or "none"),
        Fact("system", platform.platform()),
        Fact("workbench", metadata.version("jax-rocm-workbench")),
    ]
    if record.findings:
        facts.append(Fact("findings", ", ".join(finding.id for finding in record.findings)))
    return facts


def _log_excerpt(record: Record, folder: RunFolder) -> str:
    """Return the lines around the log's first error, or else its last lines."""
    error_line = next((finding.line for finding in record.findings if finding.line), None)
    with closing(LogFile(folder.log)) as log:
        log.count_lines()
        if error_line:
            start = log.move(log.offset_of(error_line), -_LINES_BEFORE_ERROR)
        else:
            start = log.move(log.size, -_EXCERPT_LINES)
        return "\n".join(plain(line.text)[:_LONGEST_LOG_LINE] for line in log.lines_from(start, _EXCERPT_LINES))
