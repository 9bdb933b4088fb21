"""The kernel's reports of changes to the files of some checkouts, without those that git ignores."""

import os
from collections import defaultdict
from collections.abc import Collection, Generator, Sequence
from pathlib import Path

import watchfiles
from watchfiles._rust_notify import WatchfilesRustInternalError

from workbench.adapters.sources.repository import Repository

# A commit, a checkout, a branch switch and `git add` each write one of these files of the git folder.
_GIT_STATE_FILES = ("HEAD", "index")
# Creating or changing one of these changes which files belong to a checkout.
_DECIDING_NAMES = (".gitignore", ".git")
# No inotify watch is left, a folder is gone or unreadable, or a name is not UTF-8.
_WATCH_ERRORS = (OSError, UnicodeError, WatchfilesRustInternalError)

# The folders to watch, each with the repository whose ignore rules hold in it.
Folders = dict[Path, Repository]


class FileEvents:
    """Watches each folder by itself, since a recursive watch would follow the bazel-* links into Bazel's outputs."""

    def __init__(self, checkouts: Sequence[Repository]) -> None:
        self._checkouts = checkouts
        self._git_folders = {Path(checkout.text("rev-parse", "--absolute-git-dir")) for checkout in checkouts}
        self._folders: Folders = {}
        self._known_ignored: set[Path] = set()
        self._batches: Generator[set[tuple[watchfiles.Change, str]]] | None = None

    @property
    def is_watching(self) -> bool:
        """Whether changes are being reported. It is False until `restart`, and when the kernel has refused."""
        return self._batches is not None

    def restart(self) -> None:
        """Watch the folders that the checkouts have now. Changes from before this call are not reported."""
        # A folder that is made or removed while the watches are being set up takes another attempt.
        folders = self._list_folders()
        for _attempt in range(3):
            self._watch(folders)
            folders = self._list_folders()
            if folders.keys() == self._folders.keys():
                return

    def consume_changes(self) -> bool:
        """Return whether a file that git does not ignore was reported since the last call. It does not wait."""
        if self._batches is None:
            return False
        try:
            paths = {Path(path) for _change, path in next(self._batches)}
        except _WATCH_ERRORS:
            self.restart()
            return True
        in_git_folder = {path for path in paths if path.parent in self._git_folders or path in self._git_folders}
        if any(path.name in _GIT_STATE_FILES for path in in_git_folder):
            self.restart()
            return True
        changed = self._without_ignored(paths - in_git_folder)
        if any(self._changes_the_folders(path) for path in changed):
            self.restart()
        return bool(changed)

    def _list_folders(self) -> Folders:
        folders: Folders = {}
        for checkout in self._checkouts:
            folders |= _unignored_folders(checkout)
        return folders

    def _watch(self, folders: Folders) -> None:
        if self._batches is not None:
            self._batches.close()
        self._folders = folders
        self._known_ignored.clear()
        self._batches = watchfiles.watch(
            *folders,
            *self._git_folders,
            recursive=False,
            watch_filter=None,
            force_polling=False,
            # With these times, in milliseconds, a batch is returned at once, and is empty if nothing has happened.
            yield_on_timeout=True,
            rust_timeout=1,
            step=1,
            debounce=50,
        )
        try:
            # Asking for the first batch sets up the watches.
            next(self._batches)
        except _WATCH_ERRORS:
            self._batches = None

    def _without_ignored(self, paths: set[Path]) -> set[Path]:
        """Return the paths that git does not ignore. Git is asked once about a log that is written all the time."""
        by_repository: dict[Repository, list[Path]] = defaultdict(list)
        for path in paths - self._known_ignored:
            # A .gitignore can ignore itself, and still counts.
            if path.parent in self._folders and path.name not in _DECIDING_NAMES:
                by_repository[self._folders[path.parent]].append(path)
        for repository, its_paths in by_repository.items():
            self._known_ignored |= _ignored(repository, its_paths)
        return paths - self._known_ignored

    def _changes_the_folders(self, path: Path) -> bool:
        return path in self._folders or path.name in _DECIDING_NAMES or _is_real_folder(path)


def _unignored_folders(checkout: Repository) -> Folders:
    """Return the checkout's folders that git does not ignore, with those of its submodules and nested clones."""
    folders = {checkout.path: checkout}
    level = [checkout.path]
    # Going down one level at a time takes few calls of git, and never enters an ignored folder.
    while level:
        subfolders = {subfolder for folder in level for subfolder in _subfolders(folder)}
        level = []
        for folder in subfolders - _ignored(checkout, subfolders):
            if os.path.exists(folder / ".git"):
                folders |= _unignored_folders(Repository(folder))
            else:
                folders[folder] = checkout
                level.append(folder)
    return folders


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    return [folder / name for name in names if name != ".git"]


def _is_real_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _ignored(repository: Repository, paths: Collection[Path]) -> set[Path]:
    """Return those of `paths` that git ignores. A tracked file, or a folder that holds one, is never ignored."""
    if not paths:
        return set()
    request = b"".join(os.fsencode(path) + b"\0" for path in paths)
    answer = repository.attempt("check-ignore", "-z", "--stdin", feed=request).stdout
    return {Path(os.fsdecode(path)) for path in answer.split(b"\0") if path}
