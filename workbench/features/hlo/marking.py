"""Finding the change inside a diff's line. One instruction can have thousands of characters."""

import re
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from workbench.base.redaction import without_secrets

_WORD = re.compile(r"[\w%.$-]+|\s+|.")
# A removed line's successor is looked for this far to either side, and must share this much of its words.
_CANDIDATES = 4
_LEAST_LIKENESS = 0.5
# Matching words takes quadratic time.
_MOST_WORDS_MATCHED = 600
# What a shortened line keeps of its start, and on each side of a change.
_HEAD = 32
_CONTEXT = 20


class Piece(NamedTuple):
    text: str
    is_changed: bool = False


def marked_lines(diff: list[str], width: int) -> list[list[Piece]]:
    """Return each line of a unified diff in pieces. One that is wider than `width` keeps only what is near a change."""
    # Marks and cuts could disguise a secret, so it is hidden first.
    diff = [without_secrets(line) for line in diff]
    lines = [[Piece(line)] for line in diff]
    for old, new in _successors(diff):
        lines[old], lines[new] = _split(diff[old], diff[new])
    return [
        _shortened(pieces, width) if len(line) > width else pieces for line, pieces in zip(diff, lines, strict=True)
    ]


def as_text(pieces: list[Piece]) -> str:
    """Return a line with its changes marked as in git's word diff."""
    opening, closing = ("[-", "-]") if pieces[0].text.startswith("-") else ("{+", "+}")
    return "".join(f"{opening}{piece.text}{closing}" if piece.is_changed else piece.text for piece in pieces)


def _sign(line: str) -> str:
    return "" if line.startswith(("--- ", "+++ ")) else line[:1]


def _successors(diff: list[str]) -> list[tuple[int, int]]:
    """Return the places of each removed line and of the added line that it became."""
    pairs = []
    removed: list[int] = []
    for sign, run in groupby(range(len(diff)), key=lambda place: _sign(diff[place])):
        places = list(run)
        if sign == "+":
            pairs += _pair_up(diff, removed, places)
        removed = places if sign == "-" else []
    return pairs


def _pair_up(diff: list[str], removed: list[int], added: list[int]) -> list[tuple[int, int]]:
    """Pair the most alike lines first, so that a line which is simply gone does not take another's successor."""
    likenesses = []
    for rank, old in enumerate(removed):
        expected = rank * len(added) // len(removed)
        for new in added[max(expected - _CANDIDATES, 0) : expected + _CANDIDATES]:
            likenesses.append((-_likeness(diff[old], diff[new]), old, new))
    pairs = []
    taken: set[int] = set()
    for unlikeness, old, new in sorted(likenesses):
        if -unlikeness >= _LEAST_LIKENESS and not taken & {old, new}:
            pairs.append((old, new))
            taken |= {old, new}
    return pairs


def _likeness(old: str, new: str) -> float:
    old_words, new_words = (set(re.findall(r"[\w%.$-]+", line[1:])) for line in (old, new))
    return len(old_words & new_words) / max(len(old_words), len(new_words), 1)


def _split(old_line: str, new_line: str) -> tuple[list[Piece], list[Piece]]:
    old, new = _WORD.findall(old_line[1:]), _WORD.findall(new_line[1:])
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    old_changed = set(range(start, len(old) - end))
    new_changed = set(range(start, len(new) - end))
    if max(len(old_changed), len(new_changed)) <= _MOST_WORDS_MATCHED:
        matcher = SequenceMatcher(None, old[start : len(old) - end], new[start : len(new) - end], autojunk=False)
        for in_old, in_new, length in matcher.get_matching_blocks():
            # A comma or a bracket that happens to match would only chop a change up.
            if length > 2:
                old_changed -= set(range(start + in_old, start + in_old + length))
                new_changed -= set(range(start + in_new, start + in_new + length))
    elif len(old) == len(new):
        old_changed = new_changed = {place for place in old_changed if old[place] != new[place]}
    return _pieces("-", old, old_changed, start), _pieces("+", new, new_changed, start)


def _shared_start(old: list[str], new: list[str]) -> int:
    length = min(len(old), len(new))
    return next((place for place in range(length) if old[place] != new[place]), length)


def _pieces(sign: str, words: list[str], changed: set[int], start: int) -> list[Piece]:
    if not changed:
        # The other line only adds to this one, and an empty mark shows where.
        return [Piece(sign + "".join(words[:start])), Piece("", True), Piece("".join(words[start:]))]
    runs = groupby(enumerate([sign, *words], -1), key=lambda entry: entry[0] in changed)
    return [Piece("".join(word for _, word in run), is_changed) for is_changed, run in runs]


def _shortened(pieces: list[Piece], width: int) -> list[Piece]:
    if len(pieces) == 1:
        # An unchanged line only shows where we are. A line that was added or removed as a whole stays whole.
        text = pieces[0].text
        return [Piece(f"{text[: width - 1]}…")] if text.startswith(" ") else pieces
    shortened = []
    for place, piece in enumerate(pieces):
        head = _CONTEXT if place else _HEAD
        tail = _CONTEXT if place < len(pieces) - 1 else 0
        if not piece.is_changed and len(piece.text) > head + tail + 1:
            piece = Piece(f"{piece.text[:head]}…{piece.text[len(piece.text) - tail :]}")
        shortened.append(piece)
    return shortened
