"""Why a log ended in failure: its first real error, and the known causes that it shows. The rules are in rules.toml."""

import re
import tomllib
from collections.abc import Iterator
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.adapters.logs.logfile import LogFile, sieve, without_colours
from workbench.base.text import one_line

UNKNOWN = "first-error"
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
    # 1: a root cause. 2: a plain error. 3: what other failures lead to. 4: may be harmless. 5: of no known kind.
    rank: int = 1
    blames: Blame = Blame.CODE


class Location(NamedTuple):
    path: str
    line: int
    column: int


@cache
def rules() -> list[Rule]:
    return msgspec.convert(tomllib.loads(Path(__file__).with_name("rules.toml").read_text())["rule"], list[Rule])


def blame_of(finding: Finding) -> Blame:
    return next(rule.blames for rule in rules() if rule.id == finding.id)


def diagnose(path: Path, start: int = 0) -> list[Finding]:
    """Findings from byte `start` on, likeliest first. A log that shows no failure has none."""
    found: dict[str, tuple[int, Finding]] = {}
    log = LogFile(path)
    try:
        first_line = 1 + sum(data.count(b"\n") for _, data in log.chunks(0, start))
        for _, data in log.chunks(start):
            open_rules = [rule for rule in rules() if rule.id not in found]
            for rule, number, match in _matches(open_rules, data):
                found.setdefault(rule.id, (rule.rank, _finding(rule, first_line + number, match)))
            first_line += data.count(b"\n")
    finally:
        log.close()
    ranked = sorted(found.values(), key=lambda entry: (entry[0], entry[1].line or 0))
    known = [finding for _, finding in ranked if finding.id != UNKNOWN]
    unknown = [finding for _, finding in ranked if finding.id == UNKNOWN]
    if ranked and ranked[0][0] < 4:
        return known
    # An unexplained error outranks a line that may be harmless.
    return [first for first in unknown if all(first.line != other.line for other in known)] + known


def _matches(open_rules: list[Rule], data: bytes) -> Iterator[tuple[Rule, int, re.Match[str]]]:
    sieved, visible, lowered = sieve(data), b"", b""
    for rule in open_rules:
        words = [word.encode().lower() for word in rule.words if sieve(word.encode()) in sieved]
        if words and not visible:
            visible = without_colours(data)
            lowered = visible.lower()
        hits = filter(None, (_first_match(rule, word, visible, lowered) for word in words))
        if first := min(hits, key=lambda hit: hit[0], default=None):
            yield rule, visible.count(b"\n", 0, first[0]), first[1]


def _first_match(rule: Rule, word: bytes, visible: bytes, lowered: bytes) -> tuple[int, re.Match[str]] | None:
    position = lowered.find(word)
    while position >= 0:
        start = visible.rfind(b"\n", 0, position) + 1
        end = visible.find(b"\n", position)
        end = len(visible) if end < 0 else end
        start = max(start, position - _LONGEST_MATCH)
        line = visible[start : min(end, position + _LONGEST_MATCH)].decode(errors="replace")
        line = line.rstrip("\r").rpartition("\r")[2].replace("\x1b[1A", "")
        if not _QUOTED_SOURCE.match(line) and (match := re.search(rule.pattern, line)):
            return start, match
        position = lowered.find(word, end)
    return None


def _finding(rule: Rule, line: int, match: re.Match[str]) -> Finding:
    details = {name: one_line(value or "")[:300] for name, value in match.groupdict().items()}
    fix = rule.fix.format(**details)
    if fix and not rule.confirmed:
        fix = f"Suggestion: {fix}"
    return Finding(rule.id, line, rule.cause.format(**details), fix, one_line(match.string)[:500], rule.confirmed)


def location_in(text: str) -> Location | None:
    """The file and line that a compiler's message points to."""
    found = _LOCATION.search(text)
    return Location(found[1], int(found[2]), int(found[3] or 1)) if found else None
