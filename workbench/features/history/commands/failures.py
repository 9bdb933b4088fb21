"""Commands that lead from a failed run to its cause."""

import click

from workbench.adapters.testing.junit import junit_xml
from workbench.adapters.testing.results import FAILURES, read_results
from workbench.base.settings import Home
from workbench.base.vocabulary import Outcome
from workbench.cli.completion import run_argument
from workbench.cli.output import json_option, print_json, say
from workbench.cli.reports import print_report
from workbench.engine.records.bug_report import bug_report
from workbench.engine.records.folder import find_run
from workbench.engine.records.run_report import fix_command
from workbench.features.history.causes import find_causes
from workbench.features.history.report import failures_report, findings_report, results_report


@click.command()
@click.argument("name", metavar="FILE_OR_RUN")
@json_option
def explain(name: str, as_json: bool) -> None:
    """The file may be packed with gzip, bzip2 or xz, and - is standard input."""
    findings, record, is_log_empty = find_causes(Home(), name)
    if is_log_empty:
        say("The log is empty.", err=True)
    if as_json:
        print_json({"findings": findings})
    elif not is_log_empty:
        print_report([*findings_report(findings), *(fix_command(record) if record else [])])


@click.command()
@run_argument
@click.option("--failed", is_flag=True, help="Only failures, with their output and the commands that repeat them.")
@click.option("--junit", is_flag=True, help="Print JUnit XML.")
@json_option
def results(name: str, failed: bool, junit: bool, as_json: bool) -> None:
    folder = find_run(Home(), name)
    recorded = read_results(folder.results)
    tests = recorded.with_outcome(*FAILURES, Outcome.FLAKY) if failed else list(recorded.tests.values())
    if junit:
        click.echo(junit_xml(recorded, executed=folder.record().executed))
    elif as_json:
        print_json({"tests": tests, "evidence": recorded.evidence})
    elif failed:
        print_report(failures_report(tests))
    else:
        print_report(results_report(tests))


@click.command()
@run_argument
@json_option
def report(name: str, as_json: bool) -> None:
    folder = find_run(Home(), name)
    markdown = bug_report(folder.record(), folder)
    if as_json:
        print_json({"markdown": markdown})
    else:
        say(markdown)
