"""Printing: JSON for programs, and plain or coloured text for people."""

import os
import sys
import time
from collections.abc import Iterable
from typing import Self, TextIO

import click

from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.redaction import printable, public_json, without_secrets
from workbench.base.text import MARKS, one_line, plain

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
# Without a terminal, a silent hour would look like a hang.
_HEARTBEAT_SECONDS = 30
_ERASE_LINE = "\r\x1b[K"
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
    click.echo(public_json(value, indented=True))


def print_failure(error: WorkbenchError, *, as_json: bool) -> None:
    is_cancelled = error.exit_code == Cancelled.exit_code
    say(str(error) if is_cancelled else f"error: {error}", err=True)
    if not as_json:
        return
    document: dict[str, object] = {"error": {"message": error.message, "fix": error.fix, "exit_code": error.exit_code}}
    # A plan that was refused carries its checks.
    if hasattr(error, "checks"):
        document["checks"] = error.checks
    print_json(document)


def warn_of_unreadable(problems: Iterable[WorkbenchError | None]) -> None:
    """Name the records that a listing has to leave out."""
    for problem in problems:
        if problem:
            say(f"warning: {one_line(str(problem))}", err=True)


class ProgressLine:
    """Progress on standard error: redrawn in place on a terminal, and one line per phase elsewhere."""

    def __init__(self) -> None:
        self._phase = ""
        # What the terminal's last line shows now.
        self._drawn = ""
        self._last_heartbeat = time.monotonic()

    def __call__(self, message: str) -> None:
        """Show a message such as git's "Receiving objects: 40%", whose phase is all before the percentage."""
        has_percentage = "%" in message
        phase = message.partition("%")[0].rstrip("0123456789 ")
        if has_percentage and sys.stderr.isatty():
            self.draw(message)
        elif phase != self._phase:
            self.clear()
            say(phase if has_percentage else message, err=True)
        self._phase = phase

    def draw(self, message: str) -> None:
        """Put `message` in place of the last one. Without a terminal, print it only now and then."""
        if not sys.stderr.isatty():
            self._beat(message)
        elif message != self._drawn:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            click.echo(_ERASE_LINE + without_secrets(one_line(message))[: width - 1], err=True, nl=False)
            self._drawn = message

    def _beat(self, message: str) -> None:
        if time.monotonic() - self._last_heartbeat > _HEARTBEAT_SECONDS:
            self._last_heartbeat = time.monotonic()
            say(f"… {message}", err=True)

    def clear(self) -> None:
        if self._drawn:
            click.echo(_ERASE_LINE, err=True, nl=False)
            self._drawn = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
