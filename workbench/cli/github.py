"""GitHub Actions: a step's outputs, and its summary."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import click

from workbench.base.errors import BadInput
from workbench.base.redaction import public, without_secrets
from workbench.base.text import one_line
from workbench.engine.studies.folder import Study

github_option = click.option("--github", is_flag=True, help="Also write GitHub Actions' step outputs and summary.")
_FILES = ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
_LONGEST_SUMMARY = 200_000


@contextmanager
def github_step(is_wanted: bool) -> Iterator[None]:
    """The runner takes any line of a log that starts with :: for a command, unless it is told to stop."""
    if not is_wanted:
        yield
        return
    if missing := [name for name in _FILES if not os.environ.get(name)]:
        raise BadInput(f"--github needs {missing[0]}, which GitHub Actions sets.", "Leave it out elsewhere.")
    token = os.urandom(16).hex()
    click.echo(f"::stop-commands::{token}", err=True)
    try:
        yield
    finally:
        click.echo(f"::{token}::", err=True)


def write_for_github(outputs: Mapping[str, object], summary: str) -> None:
    values = public({name: one_line(str(value)) for name, value in outputs.items()})
    lines = "".join(f"{name}={value}\n" for name, value in values.items())
    for name, text in zip(_FILES, (lines, without_secrets(summary)[:_LONGEST_SUMMARY]), strict=True):
        with open(os.environ[name], "a", encoding="utf-8", errors="replace") as file:
            file.write(text)


def executed_output(study: "Study") -> dict[str, str]:
    return {"executed": "true" if study.executed else "false"}
