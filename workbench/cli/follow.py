"""Showing a run as it goes, and its summary once it has ended."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from workbench.adapters.testing.results import FAILURES, by_cause, read_results
from workbench.base.measure.training import CURVES, read_steps
from workbench.base.settings import Home
from workbench.base.text import counted, duration, plain
from workbench.base.vocabulary import Backend, Outcome, Status
from workbench.cli.github import write_for_github
from workbench.cli.output import ProgressLine, print_json, say, terminal_width, wants_colour
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.records.summary import build_line, offline_note, progress_line, shown_variables, training_charts
from workbench.features.compare.service import against_last_comparable

_POLL_SECONDS = 0.03
_GROUPS_SHOWN, _TESTS_SHOWN = 10, 5


def follow_log(folder: RunFolder, stream: TextIO | None, keep_going: Callable[[], bool] = lambda: True) -> Record:
    """Copy the log to `stream` until the run ends."""
    with folder.log.open("rb") as log, ProgressLine() as status:
        shown = ""
        while True:
            record = folder.record()
            while stream and (lines := log.readlines(1 << 20)):
                status.clear()
                shown = ""
                text = b"".join(lines).decode(errors="replace")
                stream.write(text if wants_colour(stream) else plain(text))
                stream.flush()
            if not record.is_live or not keep_going():
                return record
            if (line := progress_line(record)) != shown or not sys.stderr.isatty():
                status.draw(shown := line)
            time.sleep(_POLL_SECONDS)


def follow_until_done(home: Home, folder: RunFolder, *, as_json: bool, detach: bool, github: bool = False) -> int:
    """Stay with a run that this command started. Ctrl+C cancels it; a closed terminal does not."""
    from workbench.engine.runs.launch import cancel_run

    if detach:
        if github:
            tell_github(folder, folder.record())
        hint = f"Run {folder.id} started. Follow it with: workbench logs {folder.id} -f"
        if as_json:
            print_json(folder.record())
        else:
            say(hint)
        return 0
    say(f"Run {folder.id}. Ctrl+C cancels it. It goes on if this terminal closes.", err=True)
    try:
        record = follow_log(folder, sys.stderr)
    except KeyboardInterrupt:
        say("\nCancelling…", err=True)
        record = cancel_run(folder)
    print_record(home, record, as_json=as_json)
    if github:
        tell_github(folder, record)
    return record.exit_code


def tell_github(folder: RunFolder, record: Record) -> None:
    from workbench.features.history.report import bug_report

    outputs: dict[str, object] = {"run": record.id, "status": record.status, "folder": folder.path}
    outputs["executed"] = str(record.executed).lower()
    outputs |= {"junit": folder.junit} if folder.junit.exists() else {}
    outputs |= {f"{name}_commit": source.commit for name, source in record.sources.items() if source}
    for wheel in record.wheels:
        outputs |= {f"{wheel.kind}_version": wheel.name.version, f"{wheel.kind}_wheel": wheel.file}
    write_for_github(outputs, bug_report(record, folder))


def print_record(home: Home, record: Record, *, as_json: bool) -> None:
    if as_json:
        print_json(record)
        return
    folder = RunFolder(home, record.id)
    heading = f"Run {record.id} {record.status}: {record.outcome()} ({duration(record.elapsed())})"
    if record.executed or record.status != Status.PASSED:
        say(heading, status=record.status)
    else:
        say(f"{record.mark} {heading}")
    if record.error:
        say(f"  {record.error.message}")
        # Failed tests are listed below, with the command that shows them.
        if record.error.fix and not (record.tests and set(record.tests.by_outcome()) & {*FAILURES, "errors"}):
            say(f"  {record.error.fix}")
    if note := offline_note(record):
        say(f"  {note}")
    for finding in record.findings[:3]:
        if not (record.tests and finding.id == "first-error") and not (
            record.error and finding.cause == record.error.message
        ):
            say(f"  {f'log line {finding.line}: ' if finding.line else ''}{finding.cause}")
            if finding.fix:
                say(f"    {finding.fix}")
    facts = [(name, f"{source.repo} at {source.label()}") for name, source in record.sources.items() if source]
    facts.append(
        ("stages", ", ".join(f"{s.name} {duration(s.elapsed())}" for s in record.stages if s.status != Status.PENDING))
    )
    facts += [("bazel", build_line(record.build))] if record.build and record.build.bazel_calls else []
    facts += [("wheel", f"{Path(wheel.file).name} ({wheel.origin})") for wheel in record.wheels]
    facts += [("python", record.env.python)] if record.env else []
    facts += [("backend", "cpu, so this says nothing about a GPU")] if record.recipe.backend == Backend.CPU else []
    facts += [("compiled", program.summary()) for program in record.compiled or ()]
    facts += [("variable", f"{name}={value}") for name, value in shown_variables(record).items()]
    facts += [("warning", message) for message in record.warnings]
    facts += [(name, str(path)) for name, path in (("hlo", folder.dumps), ("trace", folder.trace)) if path.exists()]
    facts += [("now", progress_line(record))] if record.is_live else []
    for name, value in [*facts, ("files", record.folder)]:
        say(f"  {name:8} {value}")
    if record.tests:
        _print_failures(folder)
    if steps := read_steps(folder.steps):
        say("\n".join(["", *training_charts({"": steps}, list(CURVES), terminal_width(), 8)]))
    if comparison := against_last_comparable(home, record):
        say(comparison.summary())


def _print_failures(folder: RunFolder) -> None:
    groups = by_cause(read_results(folder.results).with_outcome(*FAILURES, Outcome.FLAKY))
    for cause, results in groups[:_GROUPS_SHOWN]:
        say(
            f"{counted(len(results), 'test')} {results[0].outcome.replace('_', ' ')}: {cause}",
            status=results[0].outcome,
        )
        say("\n".join(f"    {result.id}" for result in results[:_TESTS_SHOWN]))
    if groups:
        say(f"All of them, with their output and the commands that repeat them: workbench results {folder.id} --failed")
