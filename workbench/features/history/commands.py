"""Commands that read runs."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.text import ago, duration
from workbench.base.vocabulary import Outcome, Status
from workbench.cli.output import json_option, print_json, say, warn_of_unreadable
from workbench.cli.recipe_options import run_argument
from workbench.cli.reports import print_table
from workbench.cli.terminal import need_terminal

if TYPE_CHECKING:
    from workbench.engine.records.folder import RunFolder
    from workbench.engine.records.record import Record


@click.command()
@click.option(
    "-n", "limit", type=click.IntRange(0), metavar="N", help="How many; 0 for all. Default 30, or all as JSON."
)
@json_option
def runs(limit: int | None, as_json: bool) -> None:
    from itertools import islice

    from workbench.engine.records.folder import recorded_runs

    if limit is None and not as_json:
        limit = 30
    folders = islice(recorded_runs(Home()), min(limit or sys.maxsize, sys.maxsize))
    found = [(folder, folder.read()) for folder in folders]
    if as_json:
        warn_of_unreadable(folder.problem() for folder, record in found if record is None)
        print_json([record for _, record in found if record])
    elif not found:
        say("There are no runs yet. Try: workbench practice practice && workbench run practice")
    else:
        print_table(("RUN", "STATUS", "STARTED", "TOOK", "SOURCES", "RESULT"), [_row(*run) for run in found])


def _row(folder: "RunFolder", record: "Record | None") -> tuple[object, ...]:
    kept = " (kept)" if folder.is_kept else ""
    if record is None:
        return (folder.id, f"! unreadable{kept}", "", "", "", folder.problem() or "")
    status = f"{record.mark} {record.status}{kept}"
    started = ago(time.time() - record.created)
    return (folder.id, status, started, duration(record.elapsed()), record.sources_label(), record.outcome())


@click.command()
@run_argument
@json_option
def show(name: str, as_json: bool) -> None:
    from workbench.cli.follow import print_record
    from workbench.engine.records.folder import find_run

    home = Home()
    print_record(home, find_run(home, name).record(), as_json=as_json)


@click.command()
@run_argument
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run ends.")
@json_option
def logs(name: str, follow: bool, as_json: bool) -> None:
    from workbench.base.text import plain
    from workbench.cli.follow import follow_log
    from workbench.engine.records.folder import find_run

    folder = find_run(Home(), name)
    if problem := folder.problem():
        warn_of_unreadable([problem])
        if not as_json:
            with folder.log.open(errors="replace") as log:
                sys.stdout.writelines(map(plain, log))
    else:
        follow_log(folder, None if as_json else sys.stdout, lambda: follow)
    if as_json:
        print_json({"file": str(folder.log), "lines": plain(folder.log.read_text(errors="replace")).splitlines()})


def _log_named(name: str) -> Path | None:
    """The file that `name` means, or None when it means a run."""
    if name.isdecimal() or name == "last":
        return None
    if not Path(name).is_file():
        raise BadInput(f"There is no log file {name}.", "Give a file's path, a run's number, or 'last'.")
    return Path(name)


@click.command()
@click.argument("name", metavar="FILE_OR_RUN")
def view(name: str) -> int:
    home, path = Home(), _log_named(name)
    if path is None:
        from workbench.engine.records.folder import find_run

        path = find_run(home, name).log
    path.open("rb").close()
    need_terminal("workbench logs RUN")
    from workbench.tui.start import run_viewer

    return run_viewer(home, path)


@click.command()
@click.argument("name", metavar="FILE_OR_RUN")
@json_option
def explain(name: str, as_json: bool) -> None:
    from workbench.adapters.logs.diagnosis import diagnose
    from workbench.engine.records.folder import find_run

    if path := _log_named(name):
        findings = diagnose(path)
    else:
        folder = find_run(Home(), name)
        record = folder.read()
        findings = (
            record.findings if record and record.status in (Status.PASSED, Status.FAILED) else diagnose(folder.log)
        )
    if as_json:
        print_json({"findings": findings})
        return
    for finding in findings:
        say(f"{f'line {finding.line}: ' if finding.line else ''}{finding.cause} [{finding.id}]", status="error")
        for detail in (finding.text, finding.fix):
            if detail and detail not in finding.cause:
                say(f"    {detail}")
    if not findings:
        say("No failure was found.")


@click.command()
@run_argument
@click.option("--failed", is_flag=True, help="Only failures, with their output and the commands that repeat them.")
@click.option("--junit", is_flag=True, help="Print JUnit XML.")
@json_option
def results(name: str, failed: bool, junit: bool, as_json: bool) -> None:
    from workbench.adapters.testing.results import FAILURES, by_cause, headline, read_results
    from workbench.engine.records.folder import find_run

    folder = find_run(Home(), name)
    found = read_results(folder.results)
    tests = found.with_outcome(*FAILURES, Outcome.FLAKY) if failed else list(found.tests.values())
    if junit:
        from workbench.adapters.testing.junit import junit_xml

        click.echo(junit_xml(found, executed=folder.record().executed))
    elif as_json:
        print_json({"tests": tests, "evidence": found.evidence})
    elif failed:
        for cause, group in by_cause(tests):
            say(cause, status=group[0].outcome)
            for result in group:
                say(f"\n── {result.outcome}: {result.id}\n{result.output}\n\nRepeat it with:\n  {result.command}\n")
    else:
        print_table(
            ("OUTCOME", "TIME", "TEST", ""), [(r.outcome, duration(r.seconds), r.id, headline(r)) for r in tests]
        )


@click.command()
@run_argument
@json_option
def report(name: str, as_json: bool) -> None:
    from workbench.engine.records.folder import find_run
    from workbench.features.history.report import bug_report

    folder = find_run(Home(), name)
    text = bug_report(folder.record(), folder)
    if as_json:
        print_json({"markdown": text})
    else:
        say(text)


@click.command()
@run_argument
@click.option("--undo", is_flag=True, help="Take the mark away again.")
@json_option
def keep(name: str, undo: bool, as_json: bool) -> None:
    from workbench.engine.records.folder import find_run

    folder = find_run(Home(), name)
    folder.set_kept(not undo)
    if as_json:
        print_json({"id": folder.id, "kept": folder.is_kept})
    elif undo:
        say(f"Run {folder.id} is no longer kept.")
    else:
        say(f"Run {folder.id} is kept. To undo that: workbench keep {folder.id} --undo")
