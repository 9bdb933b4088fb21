"""Completing the path at the end of a typed line, as a shell does."""

import glob
import os
import re
from typing import NamedTuple

# A path follows a space, a comma, an equals sign, or a prefix such as "xla:".
_LAST_WORD = re.compile(r"[^\s,=:]*$")


class Completion(NamedTuple):
    text: str
    # The names that still fit, if there are several.
    names: list[str]


def complete_path(text: str) -> Completion:
    typed = _LAST_WORD.findall(text)[0]
    if typed == "~":
        return Completion(f"{text}/", [])
    paths = sorted(glob.glob(glob.escape(os.path.expanduser(typed)) + "*"))
    names = [os.path.basename(path) + ("/" if os.path.isdir(path) else "") for path in paths]
    shared = os.path.commonprefix(names)  # noqa: RUF071, since these are names and not whole paths
    added = shared[len(os.path.basename(typed)) :]
    return Completion(text + added, names if len(names) > 1 else [])
