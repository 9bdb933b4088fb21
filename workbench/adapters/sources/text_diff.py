"""Diffing two texts with git. Python's difflib loses its way where lines repeat, as they do in HLO."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from workbench.adapters.sources.repository import GitError, Repository

_DIFF = ("diff", "--no-index", "--histogram", "--unified=3", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
# The user's own diff settings must not change the answer.
_WITHOUT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIFF_OPTS": ""}
_HUNK_HEADER = re.compile(r"^@@ .*? @@")


def unified_diff(old: Sequence[str], new: Sequence[str], labels: tuple[str, str]) -> list[str]:
    """Return the lines of a unified diff from the `old` lines to the `new`, or none when they are equal."""
    if old == new:
        return []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "old").write_text("".join(f"{line}\n" for line in old))
        Path(folder, "new").write_text("".join(f"{line}\n" for line in new))
        result = Repository(Path(folder), variables=_WITHOUT_SETTINGS).attempt(*_DIFF, "old", "new")
    output = result.stdout.decode()
    if "\n@@ " not in output:
        raise GitError(f"git diff failed: {result.stderr.decode(errors='replace').strip()}")
    lines = [f"--- {labels[0]}", f"+++ {labels[1]}"]
    for line in output[output.index("\n@@ ") + 1 :].splitlines():
        # After a hunk's header git guesses the enclosing function by C's rules, which misleads in other text.
        header = _HUNK_HEADER.match(line)
        lines.append(header[0] if header else line)
    return lines
