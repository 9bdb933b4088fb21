"""GitHub Actions: a step's outputs, and its summary."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import click

from workbench.base.errors import BadInput
from workbench.base.redaction import public, without_secrets
from workbench.base.text import one_line
from workbench.engine.records.bug_report import bug_report
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.studies.model import Study

github_option = click.option("--github", is_flag=True, help="Also write GitHub Actions' step outputs and summary.")
# The variables in which the runner names the two files.
_OUTPUTS_FILE = "GITHUB_OUTPUT"
_SUMMARY_FILE = "GITHUB_STEP_SUMMARY"
_LONGEST_SUMMARY = 200_000


@contextmanager
def github_step(is_wanted: bool) -> Iterator[None]:
    """Keep GitHub's runner from taking a line of the log that starts with :: for a command."""
    if not is_wanted:
        yield
        return
    for name in (_OUTPUTS_FILE, _SUMMARY_FILE):
        if not os.environ.get(name):
            raise BadInput(f"--github needs {name}, which GitHub Actions sets.", "Leave it out elsewhere.")
    token = os.urandom(16).hex()
    click.echo(f"::stop-commands::{token}", err=True)
    try:
        yield
    finally:
        click.echo(f"::{token}::", err=True)


def write_for_github(outputs: Mapping[str, object], summary: str) -> None:
    """Add to the step's outputs, and to its summary, which is Markdown."""
    values = public({name: one_line(str(value)) for name, value in outputs.items()})
    _append(_OUTPUTS_FILE, "".join(f"{name}={value}\n" for name, value in values.items()))
    _append(_SUMMARY_FILE, without_secrets(summary)[:_LONGEST_SUMMARY])


def _append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8", errors="replace") as file:
        file.write(text)


def write_run_for_github(folder: RunFolder) -> None:
    record = folder.record()
    outputs: dict[str, object] = {"run": record.id, "status": record.status, "folder": folder.path}
    outputs |= executed_output(record)
    if folder.junit.exists():
        outputs["junit"] = folder.junit
    for name, source in record.sources.items():
        if source:
            outputs[f"{name}_commit"] = source.commit
    for wheel in record.wheels:
        outputs[f"{wheel.kind}_version"] = wheel.name.version
        outputs[f"{wheel.kind}_wheel"] = wheel.file
    write_for_github(outputs, bug_report(record, folder))


def executed_output(work: Record | Study) -> dict[str, str]:
    """Return the output that is "false" for offline work, which only compiles."""
    return {"executed": "true" if work.executed else "false"}
