"""Reading the files that people type, however their editor saved them."""

import json
import os
import re
import tomllib
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput, suggest
from workbench.base.redaction import printable

SIZE_LIMIT = 4_000_000
VERSION = 1
DEEPEST_NESTING = 20
LONGEST_WORD = 1000
LONGEST_TEXT = 100_000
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


def read_typed_text(path: Path, *, strict: bool = True) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(SIZE_LIMIT + 1)
    except FileNotFoundError:
        siblings = [entry.name for entry in path.parent.glob(f"*{path.suffix}")]
        raise BadInput(f"There is no file {path}.", suggest(path.name, siblings, "Check the path.")) from None
    except OSError as error:
        raise BadInput(f"Can't read {path}: {error.strerror}.", "Name a file that you can read.") from None
    if len(content) > SIZE_LIMIT:
        raise BadInput(f"{path} is larger than the limit of {SIZE_LIMIT // 10**6} MB.", "Check the path.")
    try:
        text = content.decode(json.detect_encoding(content), "strict" if strict else "replace")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def expand_path(text: str, base: Path) -> str:
    """An absolute path. Links stay as they are, because a virtual environment's Python is one."""
    return os.path.abspath(base / os.path.expanduser(text))


def as_switch(value: object) -> bool | None:
    """None when it is neither on nor off."""
    word = str(value).strip().lower()
    return True if word in ("true", "yes", "on", "1") else False if word in ("false", "no", "off", "0", "") else None


def split_names(typed: Iterable[str]) -> list[str]:
    """Return each of the names that stand between commas, semicolons or spaces, once."""
    return list(dict.fromkeys(name for text in typed for name in re.split(r"[,;\s]+", text) if name))


def check_utf8(word: str) -> None:
    """Refuse an argument or a path that is not UTF-8."""
    if printable(word) != word:
        raise not_utf8(word)


def not_utf8(word: str) -> BadInput:
    return BadInput(f"'{printable(word)[:300]}' is not UTF-8 text.", "Write it in UTF-8, or rename the file or folder.")


def pattern_problem(pattern: str) -> str:
    """Return what is wrong with a regular expression that a user typed, or nothing."""
    try:
        # Python warns of [[:alpha:]], which XLA's patterns may hold.
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, ValueError) as error:
        return str(error)
    except RecursionError:
        return "it is nested too deeply"
    return ""


def _read_toml_text(path: Path) -> str:
    """Return the text of a TOML file that is within our limits, past which the parser would crash or take minutes."""
    pieces = _TEXT_OR_COMMENT.split(read_typed_text(path))
    # Text pasted from a web page has non-breaking spaces where TOML wants plain ones.
    pieces[::2] = [syntax.replace("\xa0", " ") for syntax in pieces[::2]]
    if excess := _excess_in_texts(pieces) or _excess_in_syntax(pieces):
        text_before, message = excess
        line = text_before.count("\n") + 1
        raise BadInput(f"{path}, line {line}: {message}.", "Mend that line. No file of the workbench needs so much.")
    return "".join(pieces)


def _excess_in_texts(pieces: list[str]) -> tuple[str, str] | None:
    """Return what precedes the first text that is past a limit, and that limit. Odd pieces are texts or comments."""
    for index in range(1, len(pieces), 2):
        if len(text := pieces[index]) <= LONGEST_WORD or text.startswith("#"):
            continue
        if len(text) > LONGEST_TEXT + len('""'):
            return "".join(pieces[:index]), f"a text is past the limit of {LONGEST_TEXT:,} characters"
        if LONG_NUMBER.search(text):
            return "".join(pieces[:index]), f"a number is past the limit of {LONGEST_WORD:,} characters"
    return None


def _excess_in_syntax(pieces: list[str]) -> tuple[str, str] | None:
    """Likewise for numbers, keys and brackets. A letter stands in for each text and comment."""
    outline = pieces.copy()
    outline[1::2] = ["t" + "\n" * text.count("\n") for text in pieces[1::2]]
    syntax = "".join(outline)
    depth = 0
    for bracket in re.finditer(r"[][{}]", syntax):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > DEEPEST_NESTING:
            return syntax[: bracket.start()], f"brackets are nested past the limit of {DEEPEST_NESTING}"
    if found := _DEEP_KEY.search(syntax):
        return syntax[: found.start()], f"a dotted key is past the limit of {DEEPEST_NESTING} parts"
    if found := _LONG_WORD.search(syntax):
        return syntax[: found.start()], f"a number or a key is past the limit of {LONGEST_WORD:,} characters"
    return None


def _holds_nul(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_nul, (*value, *value.values())))
    if isinstance(value, list):
        return any(map(_holds_nul, value))
    return isinstance(value, str) and "\0" in value


class TypedToml:
    """A TOML file whose mistakes are reported by file and line."""

    def __init__(self, path: Path, keys: Collection[str]) -> None:
        self.path = path
        self._text = _read_toml_text(path)
        try:
            # Floats stay text, so that Python 3.10 never becomes 3.1.
            table = tomllib.loads(self._text, parse_float=str)
        except tomllib.TOMLDecodeError as error:
            raise BadInput(f"{path} is not valid TOML: {error}.", "Mend that line. Text goes in quotes.") from None
        self.values: dict[str, Any] = {}
        for written, value in table.items():
            written = written[:LONGEST_WORD]
            key = written.strip().lower().replace("-", "_")
            if key in self.values:
                raise self.error(key, f"'{key}' is given twice", "Keep one.")
            if key != "version" and key not in keys:
                raise self.error(key, f"unknown key '{written}'", suggest(key, keys, "See docs/reference.md."))
            if _holds_nul(value):
                raise self.error(key, f"{key} holds a NUL character", "Remove it. No path or argument can hold one.")
            self.values[key] = value
        if str(version := self.values.pop("version", VERSION)).strip() != str(VERSION):
            raise self.error("version", f"format version {version} is unknown", f"This workbench reads {VERSION}.")

    def error(self, key: str, message: str, fix: str) -> BadInput:
        spelling = re.escape(key[:LONGEST_WORD]).replace("_", "[-_]")
        # At the start of a line if it can be, and otherwise inside a table that is written on one line.
        patterns = (rf"{before}{spelling}[ \t\"']*[=\].]" for before in (r"^[ \t\[\"']*", r"[{,.][ \t\"']*"))
        found = next(
            filter(None, (re.search(pattern, self._text, re.MULTILINE | re.IGNORECASE) for pattern in patterns)), None
        )
        line = f", line {self._text.count(chr(10), 0, found.start()) + 1}" if found else ""
        return BadInput(f"{self.path}{line}: {message.rstrip('.')}.", fix)


def is_path(text: str) -> bool:
    return text.startswith((".", "/", "~"))


def is_url(text: str) -> bool:
    return "://" in text or re.match(r"[\w.-]+@[\w.-]+:", text) is not None
