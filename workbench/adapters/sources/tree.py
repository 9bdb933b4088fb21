"""The files of a git tree, read without a checkout."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from workbench.adapters.sources.repository import Repository
from workbench.base.errors import BadInput
from workbench.base.storage import digest

# The modes that git gives the entries of a tree.
REGULAR_FILE = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"
SUBMODULE = "160000"


class TreeEntry(NamedTuple):
    mode: str
    id: str


class File(NamedTuple):
    mode: str
    content: bytes


def incomplete_clone(repo: str, what: str) -> BadInput:
    """Return the error for an object that a repository lists and does not have."""
    fix = "It is a partial or damaged clone. Use a full one, or name the repository by URL and we clone it."
    return BadInput(f"{repo} lacks the contents of {what}.", fix)


class Tree:
    """The tree or commit `tree_id`, as the repository `reader` has it."""

    def __init__(self, reader: Repository, tree_id: str) -> None:
        self.reader = reader
        self.id = tree_id
        self._texts: dict[str, str | None] = {}

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        """Every file, link and submodule, by its path."""
        listing = os.fsdecode(self.reader.run("ls-tree", "-r", "-z", self.id))
        rows = re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", listing)
        return {path: TreeEntry(mode, object_id) for mode, object_id, path in rows}

    def files(self, paths: Iterable[str]) -> dict[str, File]:
        """Return the files at `paths`, read in one call of git. Submodules and absent paths are left out."""
        present = [path for path in paths if path in self.entries and not self.is_submodule(path)]
        if not present:
            return {}
        contents = self.reader.read_objects(self.entries[path].id for path in present)
        files = {}
        for path, content in zip(present, contents, strict=True):
            if content is None:
                raise incomplete_clone(self.reader.name, path)
            files[path] = File(self.entries[path].mode, content)
        return files

    def file(self, path: str) -> File | None:
        return self.files([path]).get(path)

    def read(self, path: str) -> str | None:
        """Return the text of a file, or None if there is no such file."""
        if path not in self._texts:
            file = self.file(path)
            self._texts[path] = None if file is None else file.content.decode(errors="replace")
        return self._texts[path]

    def read_ahead(self, paths: Iterable[str]) -> None:
        """Get these files in one call of git, so that `read` needs none for them."""
        unread = [path for path in paths if path not in self._texts]
        # A file that the clone lacks is an error only for whoever goes on to read it.
        with suppress(BadInput):
            for path, file in self.files(unread).items():
                self._texts[path] = file.content.decode(errors="replace")

    def is_submodule(self, path: str) -> bool:
        return path in self.entries and self.entries[path].mode == SUBMODULE

    def digest_without(self, left_out: re.Pattern[str]) -> str:
        """Return a digest of the entries whose paths do not match `left_out`."""
        kept = [(ascii(path), entry.mode, entry.id) for path, entry in self.entries.items() if not left_out.match(path)]
        return digest(kept)
