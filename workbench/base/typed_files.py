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
from workbench.base.toml_limits import LONGEST_WORD, find_excess, line_number, with_plain_spaces

SIZE_LIMIT = 4_000_000
# The format of the TOML files that people type.
VERSION = 1

_ON = ("true", "yes", "on", "1")
_OFF = ("false", "no", "off", "0", "")


def read_typed_text(path: Path, *, strict: bool = True) -> str:
    """Return a file's text with plain newlines. Unless it is `strict`, bytes that are no text are replaced."""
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
    text = decode_text(path, content, errors="strict" if strict else "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_text(path: Path, content: bytes, errors: str) -> str:
    """Return the content of `path` as text. It may be UTF-8, with or without a BOM, or PowerShell's UTF-16."""
    try:
        return content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None


def expand_path(text: str, base: Path) -> str:
    """Return a typed path as an absolute one. Links are kept, because a virtual environment's Python is one."""
    return os.path.abspath(base / os.path.expanduser(text))


def as_switch(value: object) -> bool | None:
    """Return whether a typed value means on, or None when it means neither on nor off."""
    word = str(value).strip().lower()
    if word in _ON:
        return True
    if word in _OFF:
        return False
    return None


def split_names(typed: Iterable[str]) -> list[str]:
    """Return each of the names that stand between commas, semicolons or spaces, once."""
    names = re.findall(r"[^,;\s]+", " ".join(typed))
    return list(dict.fromkeys(names))


def check_utf8(word: str) -> None:
    """Refuse an argument or a path that is not UTF-8."""
    if printable(word) != word:
        raise not_utf8(word)


def not_utf8(word: str) -> BadInput:
    return BadInput(f"'{printable(word)[:300]}' is not UTF-8 text.", "Write it in UTF-8, or rename the file or folder.")


def pattern_problem(pattern: str) -> str:
    """Return what is wrong with a regular expression that a user typed, or an empty string."""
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
    """Return the text of a TOML file, once it is known to be safe to parse."""
    text = with_plain_spaces(read_typed_text(path))
    if excess := find_excess(text):
        fix = "Mend that line. No file of the workbench needs so much."
        raise BadInput(f"{path}, line {excess.line}: {excess.message}.", fix)
    return text


def _holds_nul(value: object) -> bool:
    if isinstance(value, dict):
        return any(_holds_nul(key) or _holds_nul(inner) for key, inner in value.items())
    if isinstance(value, list):
        return any(_holds_nul(item) for item in value)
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
        version = self.values.pop("version", VERSION)
        if str(version).strip() != str(VERSION):
            raise self.error("version", f"format version {version} is unknown", f"This workbench reads {VERSION}.")

    def error(self, key: str, message: str, fix: str) -> BadInput:
        """Return an error that names the file, and the line of `key` if it can be found."""
        line = self._line_of(key)
        place = f"{self.path}, line {line}" if line else str(self.path)
        return BadInput(f"{place}: {message.rstrip('.')}.", fix)

    def _line_of(self, key: str) -> int | None:
        spelling = re.escape(key[:LONGEST_WORD]).replace("_", "[-_]")
        at_line_start = r"^[ \t\[\"']*"
        in_inline_table = r"[{,.][ \t\"']*"
        for before in (at_line_start, in_inline_table):
            pattern = rf"{before}{spelling}[ \t\"']*[=\].]"
            if found := re.search(pattern, self._text, re.MULTILINE | re.IGNORECASE):
                return line_number(self._text, found.start())
        return None


def is_path(text: str) -> bool:
    """Return whether a typed name is plainly a path, and not a name such as jax-ml/jax."""
    return text.startswith((".", "/", "~"))


def is_url(text: str) -> bool:
    """Return whether `text` is a URL, or an SSH address such as git@host:repo."""
    return "://" in text or re.match(r"[\w.-]+@[\w.-]+:", text) is not None
