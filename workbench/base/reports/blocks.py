"""The blocks that a report is made of. A summary is written once as blocks, and each front end draws them.

Their text may be anyone's. Each renderer hides its secrets, and never takes it for markup or terminal control.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from workbench.base.checks import Check
from workbench.base.reports.charts import Curve
from workbench.base.text import MARKS
from workbench.base.vocabulary import Level, Outcome, Status


class Tone(StrEnum):
    """The roles of text that is about no state."""

    PLAIN = ""
    MUTED = "muted"
    ACCENT = "accent"


# What a piece of text is about. It picks the colour.
Role = Tone | Status | Outcome | Level


class Title(Struct, frozen=True):
    """The first line of a report. `mark` is a sign such as ✓, so that the role can be read without colour."""

    text: str
    role: Role = Tone.PLAIN
    mark: str = ""


class Heading(Struct, frozen=True):
    """The start of a section."""

    text: str


class Line(Struct, frozen=True):
    """A sentence or two. An indented line belongs to the line above it, and is a list item in Markdown."""

    text: str
    role: Role = Tone.PLAIN
    mark: str = ""
    indent: int = 0


class Gap(Struct, frozen=True):
    """An empty line, where a front end does not set blocks apart by itself."""


class Fact(NamedTuple):
    name: str
    value: str


class Facts(Struct, frozen=True):
    """Names and their values, in two columns."""

    facts: Sequence[Fact]
    indent: int = 0


class Table(Struct, frozen=True):
    """Each cell is shown as its `str`, on one line."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Code(Struct, frozen=True):
    """Text whose lines and spaces matter, such as a command or a part of a log."""

    text: str
    language: str = ""


class Charts(Struct, frozen=True):
    """One row of charts, which share the front end's width. `height` is in lines."""

    curves: Sequence[Curve]
    height: int


class Checks(Struct, frozen=True):
    """Checks, each with its mark and its fix."""

    checks: Sequence[Check]


Block = Title | Heading | Line | Gap | Facts | Table | Code | Charts | Checks
Report = list[Block]


def marked(text: str, state: Status | Outcome | Level, indent: int = 0) -> Line:
    """Return a line about `state`, with that state's mark in front."""
    return Line(text, state, MARKS[state], indent)
