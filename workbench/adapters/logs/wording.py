"""A finding in words: who failed, what that means, what the line itself says, and what to do."""

import re
from collections.abc import Sequence
from itertools import chain, islice

from workbench.adapters.logs.finding import UNKNOWN, Finding
from workbench.adapters.logs.rows import Excerpts
from workbench.adapters.logs.rules import Clue
from workbench.adapters.logs.sightings import Sighting
from workbench.adapters.logs.situation import Situation
from workbench.base.text import one_line

_LONGEST_QUOTE = 300
_LONGEST_TEXT = 500
# How much of a long message is kept before the words that matched.
_LEAD = 100
_MOST_CONTINUED_LINES = 3
_CLUE_LINES = 12
_LONGEST_CLUE_LINE = 2000
# A message that ends like this was wrapped, or goes on with a list.
_UNFINISHED = re.compile(r"(?:[:,]|\b(?:a|an|and|for|in|of|the|to|with|jax)|Non-OK-status: \S+)$")
_STARTS_ANEW = re.compile(r'\s*(?:Traceback \(|File "|Fatal Python|\*\*\* |Aborted|completed step)')


def finding_of(group: list[Sighting], excerpts: Excerpts, situation: Situation) -> Finding:
    """`group` has the same failure from each rank that showed it."""
    first = group[0]
    rule, number = first.rule, first.row.number
    ranks = [sighting.rank for sighting in group if sighting.rank]
    details = _details_of(first, excerpts)
    text = one_line(first.match.string if first.match else first.line.text)[:_LONGEST_TEXT]
    if rule is None:
        return Finding(UNKNOWN, number, _naming_ranks(details["quote"], ranks), "", text, confirmed=False, ranks=ranks)
    cause = rule.cause.format(**details)
    if rule.clue and (clue := _clue_sentence(rule.clue, first, excerpts)):
        cause = f"{cause.removesuffix('.')}. {clue}"
    advice = situation.advice(rule)
    fix = advice.fix.format(**details)
    if fix and not rule.confirmed:
        fix = f"Suggestion: {fix}"
    return Finding(rule.id, number, _naming_ranks(cause, ranks), fix, text, rule.confirmed, ranks, advice.settings)


def _details_of(sighting: Sighting, excerpts: Excerpts) -> dict[str, str]:
    """Return what a rule's sentences may name."""
    groups = sighting.match.groupdict(default="") if sighting.match else {}
    source = sighting.line.source.rpartition("/")[2] or "native code"
    return {"quote": _quote(sighting, excerpts), "source": source} | _shortened(groups)


def _shortened(groups: dict[str, str]) -> dict[str, str]:
    return {name: one_line(value)[:_LONGEST_QUOTE] for name, value in groups.items()}


def _quote(sighting: Sighting, excerpts: Excerpts) -> str:
    message = sighting.line.message
    if _UNFINISHED.search(message):
        message = " ".join([message, *_continuation(sighting, excerpts)])
    if sighting.match and sighting.match.end() > _LONGEST_QUOTE + len(sighting.line.text) - len(sighting.line.message):
        start = max(sighting.match.start() - _LEAD, 0)
        message = f"…{sighting.match.string[start:]}" if start else message
    message = one_line(message)
    return message if len(message) <= _LONGEST_QUOTE else f"{message[:_LONGEST_QUOTE]}…"


def _continuation(sighting: Sighting, excerpts: Excerpts) -> list[str]:
    parts: list[str] = []
    for _, line in islice(excerpts.after(sighting.row, sighting.line.rank), _MOST_CONTINUED_LINES):
        has_header = line.message != line.text.strip()
        is_wanted = not parts or _UNFINISHED.search(parts[-1]) or line.text[0].isspace()
        if has_header or not is_wanted or _STARTS_ANEW.match(line.text):
            break
        parts.append(line.message)
    return parts


def _clue_sentence(clue: Clue, sighting: Sighting, excerpts: Excerpts) -> str:
    """Return what the line itself or the nearest one that fits the clue adds, or an empty string."""
    row, rank = sighting.row, sighting.line.rank
    earlier = islice(excerpts.before(row, rank), _CLUE_LINES)
    later = (line for _, line in islice(excerpts.after(row, rank), _CLUE_LINES))
    for line in chain([sighting.line], earlier, later):
        if not line.is_notice and (found := re.search(clue.pattern, line.message[:_LONGEST_CLUE_LINE])):
            return clue.says.format(**_shortened(found.groupdict(default="")))
    return ""


def _naming_ranks(cause: str, ranks: Sequence[str]) -> str:
    if not ranks:
        return cause
    first = f"Rank {ranks[0]}" if ranks[0].isdecimal() else f"Process {ranks[0]}"
    return f"{first} and {len(ranks) - 1} more: {cause}" if ranks[1:] else f"{first}: {cause}"
