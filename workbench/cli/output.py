"""Printing: JSON for programs, and plain or coloured text for people."""

import os
import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

import click

from workbench.base.errors import WorkbenchError
from workbench.base.redaction import printable, public_json, without_secrets
from workbench.base.text import MARKS, one_line, plain

if TYPE_CHECKING:
    from workbench.base.checks import Check

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
# Without a terminal, a silent hour would look like a hang.
_HEARTBEAT_SECONDS = 30
_COLOURS = {"✓": "green", "✗": "red", "!": "yellow", "●": "cyan"}


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")


def say(text: str = "", *, err: bool = False, status: str = "", mark: str = "", margin: str = "") -> None:
    """Print a line. `text` may be anyone's, so it is never taken for terminal control, and its secrets are hidden.

    `mark`, or else the mark of `status`, stands in front of it in colour.
    """
    line = without_secrets(plain(printable(text)))
    if status:
        mark = MARKS.get(status, "·")
    if mark:
        line = f"{click.style(mark, fg=_COLOURS.get(mark))} {line}"
    click.echo(margin + line, err=err, color=wants_colour(sys.stderr if err else sys.stdout))


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(public_json(value)).decode())


def print_checks(checks: Iterable["Check"], *, err: bool = False) -> None:
    for check in checks:
        say(f"{check.id}: {check.message}", status=check.level, err=err)
        if check.fix:
            say(f"    fix: {check.fix}", err=err)


def print_failure(error: WorkbenchError, *, as_json: bool) -> None:
    say(str(error) if error.exit_code == 130 else f"error: {error}", err=True)
    if as_json:
        checks = {"checks": error.checks} if hasattr(error, "checks") else {}
        print_json({"error": {"message": error.message, "fix": error.fix, "exit_code": error.exit_code}, **checks})


def warn_of_unreadable(problems: Iterable[WorkbenchError | None]) -> None:
    """Name the records that a listing has to leave out."""
    for problem in filter(None, problems):
        say(f"warning: {one_line(str(problem))}", err=True)


def terminal_width() -> int:
    import shutil

    return min(shutil.get_terminal_size().columns, 160)


class ProgressLine:
    """Progress on standard error: redrawn in place on a terminal, and one line per phase elsewhere."""

    def __init__(self) -> None:
        self._phase = ""
        self._is_drawn = False
        self._last_word = time.monotonic()

    def __call__(self, message: str) -> None:
        phase = message.partition("%")[0].rstrip("0123456789 ")
        if "%" in message and sys.stderr.isatty():
            self.draw(message)
        elif phase != self._phase:
            self.clear()
            say(phase if "%" in message else message, err=True)
        self._phase = phase

    def draw(self, message: str) -> None:
        if sys.stderr.isatty():
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            click.echo(f"\r\x1b[K{one_line(message)[: width - 1]}", err=True, nl=False)
            self._is_drawn = True
        elif time.monotonic() - self._last_word > _HEARTBEAT_SECONDS:
            self._last_word = time.monotonic()
            say(f"… {message}", err=True)

    def clear(self) -> None:
        if self._is_drawn:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._is_drawn = False

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
