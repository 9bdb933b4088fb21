"""Listing the files that belong to a user's working tree."""

import os
from typing import NamedTuple

from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.tree import SUBMODULE

# The tags that `git ls-files -t` puts before an entry.
_UNTRACKED = b"?"
_SKIP_WORKTREE = b"S"
_SUBMODULE_ENTRY = f"{SUBMODULE} ".encode()


class WorkingFiles(NamedTuple):
    # The paths to read from disk: the tracked files, and the untracked ones that are not ignored.
    on_disk: set[bytes]
    # The index's entries for what is not checked out: files outside a sparse checkout, and empty submodules.
    index_entries: dict[bytes, bytes]


def list_working_files(checkout: Repository) -> WorkingFiles:
    """Return the checkout's files, with those of its submodules and nested clones."""
    files = WorkingFiles(set(), {})
    listing = checkout.run("ls-files", "-z", "-t", "--stage", "--cached", "--others", "--exclude-standard")
    for line in listing.split(b"\0")[:-1]:
        tag, _, entry = line.partition(b" ")
        if tag == _UNTRACKED:
            # An untracked entry is a bare path. That of a nested clone ends in a slash.
            if entry.endswith(b"/"):
                files.on_disk.update(_nested_files(checkout, entry))
            else:
                files.on_disk.add(entry)
            continue
        # A tracked entry is "MODE ID STAGE", a tab and the path.
        path = entry.partition(b"\t")[2]
        if entry.startswith(_SUBMODULE_ENTRY):
            if _is_repository(checkout, path):
                files.on_disk.update(_nested_files(checkout, path))
            else:
                files.index_entries[path] = entry
        elif tag == _SKIP_WORKTREE and not os.path.lexists(checkout.path / os.fsdecode(path)):
            files.index_entries[path] = entry
        else:
            files.on_disk.add(path)
    return files


def _is_repository(checkout: Repository, folder: bytes) -> bool:
    return (checkout.path / os.fsdecode(folder) / ".git").exists()


def _nested_files(checkout: Repository, folder: bytes) -> set[bytes]:
    """Return the files of a repository inside the checkout. Git would record only its commit, and none be built."""
    if not _is_repository(checkout, folder):
        return set()
    nested = Repository(checkout.path / os.fsdecode(folder), variables={"GIT_DIR": ".git", "GIT_WORK_TREE": "."})
    return {os.path.join(folder, path) for path in list_working_files(nested).on_disk}
