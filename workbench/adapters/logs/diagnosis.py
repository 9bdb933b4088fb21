"""Why a log ended in failure: its first real error, and the known causes that it shows. The rules are in rules.toml."""

import re
import tomllib
from contextlib import closing
from enum import IntEnum, StrEnum
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.adapters.logs.fold import last_overwrite
from workbench.adapters.logs.logfile import LogFile, sieve, without_colours
from workbench.base.text import one_line

# The id of the rule that finds any error line, for a failure that no other rule knows.
UNKNOWN = "first-error"
_CURSOR_UP = "\x1b[1A"
_LONGEST_MATCH = 2000
_LOCATION = re.compile(r"(?<![\w/.-])([\w./+@~-]+\.\w+|[\w./+@~-]*BUILD):(\d+)(?::(\d+))?: ")
# A compiler quotes the source under its message, and the source may hold any words.
_QUOTED_SOURCE = re.compile(r" *\d+ \| ")


class Blame(StrEnum):
    """Whose fault it is when a build fails in a rule's way."""

    CODE = "code"
    MACHINE = "machine"
    # Whoever gave the option that the line names: the commit or the user.
    OPTION = "option"


class Rank(IntEnum):
    """How well a rule's line explains a failure, best first."""

    ROOT_CAUSE = 1
    PLAIN_ERROR = 2
    # What other failures lead to.
    CONSEQUENCE = 3
    MAYBE_HARMLESS = 4
    UNKNOWN_KIND = 5


class Finding(msgspec.Struct, frozen=True):
    """`line` counts from 1 in the log. `fix` is only a suggestion unless it is `confirmed`."""

    id: str
    line: int | None
    cause: str
    fix: str
    text: str = ""
    confirmed: bool = True


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    # A line can match only if it holds one of these, which is far quicker to test than the pattern.
    words: list[str]
    pattern: str
    cause: str
    fix: str
    confirmed: bool = False
    rank: Rank = Rank.ROOT_CAUSE
    blames: Blame = Blame.CODE


class Location(NamedTuple):
    path: str
    line: int
    column: int


@cache
def rules() -> list[Rule]:
    table = tomllib.loads(Path(__file__).with_name("rules.toml").read_text())
    return msgspec.convert(table["rule"], list[Rule])


def blame_of(finding: Finding) -> Blame:
    return next(rule.blames for rule in rules() if rule.id == finding.id)


def diagnose(path: Path, start: int = 0) -> list[Finding]:
    """Return the findings in a log from byte `start` on, likeliest first. A log that shows no failure has none."""
    with closing(LogFile(path)) as log:
        findings = _first_finding_of_each_rule(log, start)
    ranks = {rule.id: rule.rank for rule in rules()}
    findings.sort(key=lambda finding: (ranks[finding.id], finding.line or 0))
    known = [finding for finding in findings if finding.id != UNKNOWN]
    if any(ranks[finding.id] < Rank.MAYBE_HARMLESS for finding in findings):
        return known
    # An error that no rule explains outranks a line that may be harmless.
    explained_lines = {finding.line for finding in known}
    unexplained = [finding for finding in findings if finding.line not in explained_lines]
    return unexplained + known


def _first_finding_of_each_rule(log: LogFile, start: int) -> list[Finding]:
    findings: dict[str, Finding] = {}
    first_line = 1 + sum(data.count(b"\n") for _, data in log.chunks(0, start))
    for _, data in log.chunks(start):
        chunk = _Chunk(data)
        for rule in rules():
            if rule.id not in findings and (hit := chunk.first_hit(rule)):
                findings[rule.id] = _finding(rule, first_line + chunk.lines_before(hit), hit.match)
        first_line += data.count(b"\n")
    return list(findings.values())


class _Hit(NamedTuple):
    """A line that matches a rule. `offset` is where the line starts in its chunk, once that has no colours."""

    offset: int
    match: re.Match[str]


class _Chunk:
    """Some whole lines of a log. Their colours are removed only if the sieve shows a rule's word, which is rare."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._sieved = sieve(data)

    @cached_property
    def _visible(self) -> bytes:
        return without_colours(self._data)

    @cached_property
    def _lowered(self) -> bytes:
        return self._visible.lower()

    def first_hit(self, rule: Rule) -> _Hit | None:
        hits = []
        for word in rule.words:
            if sieve(word.encode()) in self._sieved and (hit := self._first_hit_with(word.encode().lower(), rule)):
                hits.append(hit)
        return min(hits, key=lambda hit: hit.offset, default=None)

    def lines_before(self, hit: _Hit) -> int:
        return self._visible.count(b"\n", 0, hit.offset)

    def _first_hit_with(self, word: bytes, rule: Rule) -> _Hit | None:
        """Return the first line that holds `word` and matches the rule's pattern."""
        visible = self._visible
        position = self._lowered.find(word)
        while position >= 0:
            line_start = visible.rfind(b"\n", 0, position) + 1
            line_end = visible.find(b"\n", position)
            if line_end < 0:
                line_end = len(visible)
            # Of a very long line, only the part around the word is tried.
            start = max(line_start, position - _LONGEST_MATCH)
            end = min(line_end, position + _LONGEST_MATCH)
            line = last_overwrite(visible[start:end].decode(errors="replace")).replace(_CURSOR_UP, "")
            if not _QUOTED_SOURCE.match(line) and (match := re.search(rule.pattern, line)):
                return _Hit(start, match)
            position = self._lowered.find(word, line_end)
        return None


def _finding(rule: Rule, line: int, match: re.Match[str]) -> Finding:
    details = {name: one_line(value or "")[:300] for name, value in match.groupdict().items()}
    fix = rule.fix.format(**details)
    if fix and not rule.confirmed:
        fix = f"Suggestion: {fix}"
    cause = rule.cause.format(**details)
    return Finding(rule.id, line, cause, fix, text=one_line(match.string)[:500], confirmed=rule.confirmed)


def location_in(text: str) -> Location | None:
    """Return the file, line and column that a compiler's message points to, or None."""
    found = _LOCATION.search(text)
    if found is None:
        return None
    path, line, column = found.groups(default="1")
    return Location(path, int(line), int(column))
