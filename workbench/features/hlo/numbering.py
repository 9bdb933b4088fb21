"""Taking out of HLO text what differs between two compilations of the same program."""

import re
from collections import Counter

# Where an instruction came from in the Python program is no part of what it computes.
_LOCATION_TABLES = re.compile(r"^(?:FileNames|FunctionNames|FileLocations|StackFrames)\n(?:\d+ .*\n)*", re.MULTILINE)
_METADATA = re.compile(r', metadata=\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\}')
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

    text = _LOCATION_TABLES.sub("", text)
    text = _METADATA.sub("", text)
    text = _NAME.sub(rename, text)
    return [line for line in text.splitlines() if line.strip()]
