"""How users name a source: REPO@REF, a ref alone, or the path of a working tree."""

import os
import re
from typing import NamedTuple

from workbench.base.redaction import URL_LOGIN
from workbench.base.typed_files import is_path

PINNED = "pinned"


class SourceSpec(NamedTuple):
    """An empty `repo` means the default repository. No `ref` means the working tree at `repo`."""

    repo: str
    ref: str | None

    def __str__(self) -> str:
        return self.repo if self.ref is None else f"{self.repo}@{self.ref}" if self.repo else self.ref


def parse_source(text: str) -> SourceSpec:
    if is_path(text) and os.path.isdir(text):
        return SourceSpec(text, None)
    # The @ of a URL's login, as in git@host:path, does not start a ref.
    login = re.match(r"[a-z+]+://[^/]*|[\w.-]+@[\w.-]+:", text)
    start = login.end() if login else 1
    if login and (password := URL_LOGIN.search(text)):
        start = max(start, password.end())
    marks = [mark.start() for mark in re.finditer(r"@(?!\{)", text) if mark.start() >= start]
    if marks:
        return SourceSpec(text[: marks[-1]], text[marks[-1] + 1 :] or "HEAD")
    if is_path(text):
        return SourceSpec(text, None)
    return SourceSpec(text, "HEAD") if login else SourceSpec("", text)


def within(source: str, ref: str) -> str:
    """A bare ref stays in the repository that the recipe names."""
    repo = parse_source(source).repo
    return f"{repo}@{ref}" if ref and repo and not parse_source(ref).repo else ref
