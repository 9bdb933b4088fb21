"""Taking out of HLO text what differs between two compilations of the same program."""

import re
from collections import Counter

from workbench.features.hlo.folding import SOURCE_TABLES, without_defaults

# Where an instruction came from in the Python program is no part of what it computes.
_METADATA = re.compile(r', metadata=\{(?:[^{}"]+|"(?:[^"\\]|\\.)*")*+\}')
# A count of the elements so far, and a hash of the module that changes with anything else.
_DERIVED = re.compile(r'/\*index=\d+\*/|,?fingerprint_before_lhs="\w*"')
_CHANNEL = re.compile(r"(?<=channel_id=)\d+")
# The name of an instruction or a computation: %add.3, or add.3 where XLA prints no percent signs.
_NAME = re.compile(r"%[\w.-]+|(?<![\w.%-])[A-Za-z_][\w-]*(?:\.[A-Za-z_][\w-]*)*\.\d[\w.-]*")
_NUMBER_IN_NAME = re.compile(r"[._]\d+")


def without_numbering(text: str, *, keep_wiring: bool = False) -> list[str]:
    """Return the lines of HLO text without source locations, and without the numbers in names.

    With `keep_wiring`, names are numbered afresh by first use, so that swapped operands still show.
    """
    new_names: dict[str, str] = {}
    uses: Counter[str] = Counter()

    def rename(match: re.Match[str]) -> str:
        name = match[0]
        if name not in new_names:
            stem = _NUMBER_IN_NAME.sub("", name)
            uses[stem] += 1
            new_names[name] = f"{stem}.{uses[stem]}" if keep_wiring else stem
        return new_names[name]

    return [_NAME.sub(rename, line) for line in essential_lines(text)]


def essential_lines(text: str) -> list[str]:
    """Return the lines of HLO text with their names as they are, and with nothing that is not the program."""
    text = SOURCE_TABLES.sub("", text)
    text = _METADATA.sub("", text)
    text = _DERIVED.sub("", text)
    text = _CHANNEL.sub("N", text)
    return [without_defaults(line) for line in text.splitlines() if line.strip()]
