"""Checking TOML before it is parsed. Past these limits, the parser would crash or take minutes."""

import re
from typing import NamedTuple

DEEPEST_NESTING = 20
LONGEST_WORD = 1000
LONGEST_TEXT = 100_000
# Splitting at this pattern leaves TOML's syntax at the even places, and its texts and comments at the odd ones.
# A quote that is never closed runs to the end, so that no part of the file is looked at twice.
_TEXT_OR_COMMENT = re.compile(
    r"""(
        \#[^\n]*+
      | "{3}(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{0,5}
      | '{3}(?:[^']++|'(?!''))*+'{0,5}
      | "(?:[^"\\\n]++|\\.)*+"?
      | '[^'\n]*+'?
    )""",
    re.VERBOSE,
)
_LONG_WORD = re.compile(rf"(?<![\w-])[\w-]{{{LONGEST_WORD + 1}}}")
# Versions and sizes are typed as text, and Python refuses to convert more than 4,300 digits.
LONG_NUMBER = re.compile(rf"(?<!\d)\d{{{LONGEST_WORD + 1}}}")
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{DEEPEST_NESTING}}}")


class Excess(NamedTuple):
    """The line at which a file goes past a limit, and which limit that is."""

    line: int
    message: str


def with_plain_spaces(toml: str) -> str:
    """Return TOML without the non-breaking spaces that a web page puts in its syntax. Its texts keep theirs."""
    pieces = _TEXT_OR_COMMENT.split(toml)
    pieces[::2] = [syntax.replace("\xa0", " ") for syntax in pieces[::2]]
    return "".join(pieces)


def find_excess(toml: str) -> Excess | None:
    """Return where the TOML goes past a limit, or None when it keeps them all."""
    return _excess_in_texts(toml) or _excess_in_syntax(_TEXT_OR_COMMENT.sub(_placeholder, toml))


def line_number(text: str, offset: int) -> int:
    """Return the number, from 1, of the line that holds the character at `offset`."""
    return text.count("\n", 0, offset) + 1


def _placeholder(text_or_comment: re.Match[str]) -> str:
    """Return one letter in place of a text or a comment, and its newlines, so that the lines keep their numbers."""
    return "t" + "\n" * text_or_comment[0].count("\n")


def _excess_in_texts(toml: str) -> Excess | None:
    for found in _TEXT_OR_COMMENT.finditer(toml):
        text = found[0]
        if len(text) <= LONGEST_WORD or text.startswith("#"):
            continue
        if len(text) > LONGEST_TEXT + len('""'):
            return _excess_at(found, f"a text is past the limit of {LONGEST_TEXT:,} characters")
        if LONG_NUMBER.search(text):
            return _excess_at(found, f"a number is past the limit of {LONGEST_WORD:,} characters")
    return None


def _excess_in_syntax(syntax: str) -> Excess | None:
    """Check the brackets, keys and numbers of TOML whose texts and comments have been taken out."""
    depth = 0
    for bracket in re.finditer(r"[][{}]", syntax):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > DEEPEST_NESTING:
            return _excess_at(bracket, f"brackets are nested past the limit of {DEEPEST_NESTING}")
    if found := _DEEP_KEY.search(syntax):
        return _excess_at(found, f"a dotted key is past the limit of {DEEPEST_NESTING} parts")
    if found := _LONG_WORD.search(syntax):
        return _excess_at(found, f"a number or a key is past the limit of {LONGEST_WORD:,} characters")
    return None


def _excess_at(found: re.Match[str], message: str) -> Excess:
    return Excess(line_number(found.string, found.start()), message)
