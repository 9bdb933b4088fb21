"""How users name a source: REPO@REF, a ref alone, or the path of a working tree."""

import os
import re
from typing import NamedTuple

from workbench.base.redaction import URL_LOGIN
from workbench.base.typed_files import is_path

PINNED = "pinned"
# A URL up to its path, as in https://host or git@host:
_URL_START = re.compile(r"[a-z+]+://[^/]*|[\w.-]+@[\w.-]+:")


class SourceSpec(NamedTuple):
    """An empty `repo` means the default repository. No `ref` means the working tree at `repo`."""

    repo: str
    ref: str | None

    def __str__(self) -> str:
        if self.ref is None:
            return self.repo
        if not self.repo:
            return self.ref
        return f"{self.repo}@{self.ref}"


def parse_source(text: str) -> SourceSpec:
    """Split `text` into a repository and a ref. An existing folder is a working tree, even with an @ in its name."""
    if is_path(text) and os.path.isdir(text):
        return SourceSpec(text, None)
    return split_source(text)


def split_source(text: str) -> SourceSpec:
    """Split `text` by its shape alone, without looking at the disk."""
    separator = _find_ref_separator(text)
    if separator is not None:
        return SourceSpec(text[:separator], text[separator + 1 :] or "HEAD")
    if is_path(text):
        return SourceSpec(text, None)
    if _URL_START.match(text):
        return SourceSpec(text, "HEAD")
    return SourceSpec("", text)


def _find_ref_separator(text: str) -> int | None:
    """Return the position of the @ before the ref. The @ of a login, as in git@host:path, or of HEAD@{1} is not it."""
    # An @ at the very start is git's own name for HEAD.
    start = 1
    if url_start := _URL_START.match(text):
        start = url_start.end()
        if login := URL_LOGIN.search(text):
            start = max(start, login.end())
    positions = [found.start() for found in re.finditer(r"@(?!\{)", text) if found.start() >= start]
    return max(positions, default=None)


def within(source: str, ref: str) -> str:
    """Return a bare `ref` as REPO@REF, with the repository that `source` names. Any other `ref` stays as it is."""
    repo = parse_source(source).repo
    if ref and repo and not parse_source(ref).repo:
        return f"{repo}@{ref}"
    return ref
