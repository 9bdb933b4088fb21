"""Reading about the sources of runs, from what the vault has kept of them. Nothing is written."""

from collections.abc import Iterable
from typing import NamedTuple

from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.base.settings import Home
from workbench.base.text import one_line


class ChangedFile(NamedTuple):
    path: str
    # Both are 0 for a binary file.
    added: int
    removed: int


def _vault(home: Home) -> Repository:
    return Repository(home.repos / "vault.git")


def subjects_of(home: Home, commits: Iterable[str]) -> dict[str, str]:
    """Return the subject of each of these commits. It is empty for one that no run has kept."""
    subjects = dict.fromkeys(commits, "")
    hashes = [commit for commit in subjects if commit.isalnum()]
    if hashes and _vault(home).path.is_dir():
        subjects.update(zip(hashes, map(subject_in, _vault(home).read_objects(hashes)), strict=True))
    return subjects


def subject_in(commit_object: bytes | None) -> str:
    _headers, _, message = (commit_object or b"").decode(errors="replace").partition("\n\n")
    return one_line(message.partition("\n")[0])


def kept_text(home: Home, source: Source, path: str) -> str | None:
    """Return a file as a run had it, or None if its source has no such file."""
    if not source.tree or not path.isprintable() or not _vault(home).path.is_dir():
        return None
    (content,) = _vault(home).read_objects([f"{source.tree}:{path}"])
    return None if content is None else content.decode(errors="replace")


def changed_files(home: Home, old: str, new: str) -> list[ChangedFile]:
    """Return the files that differ between two commits or trees, or none if the vault lacks one of them."""
    return files_between(_vault(home), old, new)


def files_between(repository: Repository, old: str, new: str) -> list[ChangedFile]:
    return _changed_files(repository, old, new)


def files_of_commit(repository: Repository, commit: str) -> list[ChangedFile]:
    """Return the files that a commit changes, which for a merge is against its first parent."""
    against_parent = files_between(repository, f"{commit}^", commit)
    return against_parent or _changed_files(repository, "--root", "--no-commit-id", commit)


def uncommitted_files(checkout: Repository) -> list[ChangedFile]:
    """Return the edited files of a working tree, and then its new ones, whose lines are not counted."""
    # Unlike `git diff`, diff-index never refreshes the user's index.
    edited = _parse_numstat(checkout.ask("diff-index", "--numstat", "--no-renames", "-z", "HEAD", "--") or "")
    new = checkout.text("ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory", "-z")
    return edited + [ChangedFile(path, 0, 0) for path in new.split("\0") if path]


def _changed_files(repository: Repository, *arguments: str) -> list[ChangedFile]:
    return _parse_numstat(repository.ask("diff-tree", "-r", "--numstat", "--no-renames", "-z", *arguments) or "")


def _parse_numstat(listing: str) -> list[ChangedFile]:
    rows = [entry.split("\t", 2) for entry in listing.split("\0") if entry]
    return [ChangedFile(path, _count(added), _count(removed)) for added, removed, path in rows]


def edited_files(home: Home, sources: Iterable[Source | None]) -> list[str]:
    """Return the paths of the files that these sources had edits in."""
    edited = [source for source in sources if source and source.edited and source.tree]
    return [file.path for source in edited for file in changed_files(home, source.commit, source.tree or "")]


def _count(text: str) -> int:
    return int(text) if text.isdigit() else 0
