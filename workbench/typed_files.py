"""Reading the files that people type, however their editor saved them."""

import codecs
import os
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from workbench.errors import BadInput, suggest

SIZE_LIMIT = 4_000_000
VERSION = 1
_OUTSIDE_QUOTES = re.compile(r"""("(?:[^"\\\n]|\\.)*+"|'[^'\n]*')|\xa0""")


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
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig", "strict" if strict else "replace")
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


class TypedToml:
    """A TOML file whose mistakes are reported by file and line."""

    def __init__(self, path: Path, keys: Collection[str]) -> None:
        self.path = path
        # Text pasted from a web page has non-breaking spaces where TOML wants plain ones.
        self._text = _OUTSIDE_QUOTES.sub(lambda found: found[1] or " ", read_typed_text(path))
        try:
            # Floats stay text, so that Python 3.10 never becomes 3.1.
            table = tomllib.loads(self._text, parse_float=str)
        except tomllib.TOMLDecodeError as error:
            raise BadInput(f"{path} is not valid TOML: {error}.", "Mend that line. Text goes in quotes.") from None
        self.values: dict[str, Any] = {}
        for written, value in table.items():
            key = written.strip().lower().replace("-", "_")
            if key in self.values:
                raise self.error(key, f"'{key}' is given twice", "Keep one.")
            if key != "version" and key not in keys:
                raise self.error(key, f"unknown key '{written}'", suggest(key, keys, "See docs/reference.md."))
            self.values[key] = value
        if str(version := self.values.pop("version", VERSION)).strip() != str(VERSION):
            raise self.error("version", f"format version {version} is unknown", f"This workbench reads {VERSION}.")

    def error(self, key: str, message: str, fix: str) -> BadInput:
        spelling = re.escape(key).replace("_", "[-_]")
        # At the start of a line if it can be, and otherwise inside a table that is written on one line.
        patterns = (rf"{before}{spelling}[ \t\"']*[=\].]" for before in (r"^[ \t\[\"']*", r"[{,.][ \t\"']*"))
        found = next(
            filter(None, (re.search(pattern, self._text, re.MULTILINE | re.IGNORECASE) for pattern in patterns)), None
        )
        line = f", line {self._text.count(chr(10), 0, found.start()) + 1}" if found else ""
        return BadInput(f"{self.path}{line}: {message.rstrip('.')}.", fix)
