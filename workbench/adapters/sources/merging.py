"""Git's own cherry-pick, run in a scratch repository that holds only the files that can matter.

It can't run where the user's objects are borrowed, since git touches a pack that has an object it is asked to write.
"""

import os
import re
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from workbench.adapters.sources.repository import GitError, Repository
from workbench.adapters.sources.tree import REGULAR_FILE, File, Tree

Files = dict[str, File]
# The new version of each file by its path, or None for a file that is removed.
Changes = dict[str, File | None]
# This file stands for those that were left out of a folder. Without it, git could take the folder for moved.
_PLACEHOLDER = ".workbench-other-files"
_PLAIN_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_COMMITTER_NAME": "workbench",
    "GIT_COMMITTER_EMAIL": "workbench@localhost",
}
_MERGE_SETTINGS = ("-c", "merge.directoryRenames=true", "-c", "merge.renameLimit=20000")


class PickSides(NamedTuple):
    """The three sides of a cherry-pick: the step from `base` to `theirs` is to be made in `ours`."""

    base: Files
    theirs: Files
    ours: Files


class PickResult(NamedTuple):
    """What a cherry-pick changes in our side, or else the paths that conflict."""

    changes: Changes
    conflicts: list[str]


def changed_paths(old: Tree, new: Tree) -> set[str]:
    """Return the paths that were added, removed or changed."""
    return {path for path, _entry in old.entries.items() ^ new.entries.items()}


def files_for_pick(base: Tree, theirs: Tree, ours: Tree, paths: Collection[str]) -> PickSides:
    """Return the three sides of a pick of the changes in `paths`, cut down to what git needs to see."""
    needed = set(paths)
    if not needed <= ours.entries.keys():
        # A file that we lack may be any of those that we have gained, under a new name.
        needed |= base.entries.keys() ^ ours.entries.keys()
    placeholders = _placeholders(ours, needed)
    base_files = base.files(needed) | placeholders
    untouched = {path: file for path, file in base_files.items() if path not in paths}
    return PickSides(base=base_files, theirs=untouched | theirs.files(paths), ours=ours.files(needed) | placeholders)


def _placeholders(ours: Tree, needed: set[str]) -> Files:
    """Return a placeholder for each folder that holds both needed files and files that are left out."""
    left_out = ours.entries.keys() - needed
    shared_folders = _folders_above(needed) & _folders_above(left_out)
    return {f"{folder}/{_PLACEHOLDER}": File(REGULAR_FILE, b"") for folder in shared_folders}


def _folders_above(paths: Iterable[str]) -> set[str]:
    """Return every folder that one of `paths` is under, apart from the top."""
    folders = {os.path.dirname(path) for path in paths}
    for folder in list(folders):
        folders.update(str(parent) for parent in PurePosixPath(folder).parents)
    return folders - {"", "."}


def git_cherry_pick(sides: PickSides) -> PickResult:
    """Return what git makes of the pick."""
    if sides.base == sides.theirs:
        return PickResult(changes={}, conflicts=[])
    with tempfile.TemporaryDirectory() as folder:
        scratch = _create_scratch_repository(Path(folder), sides)
        result = scratch.attempt(*_MERGE_SETTINGS, "cherry-pick", "--no-commit", "pick")
        if conflicts := _unmerged_paths(scratch):
            return PickResult(changes={}, conflicts=conflicts)
        if result.returncode != 0:
            output = (result.stdout + result.stderr).decode(errors="replace").strip()
            fix = "Pick it in a checkout, and give that checkout's path."
            raise GitError(f"git cherry-pick failed: {output[:600]}", fix)
        return PickResult(changes=_staged_changes(scratch), conflicts=[])


def _create_scratch_repository(folder: Path, sides: PickSides) -> Repository:
    """Return a repository that is on our side, and has the commit to pick on the branch `pick`."""
    scratch = Repository(folder, "a scratch repository", _PLAIN_GIT)
    scratch.run("init", "--quiet", "--template=")
    # A project's own .gitattributes must not convert line endings on the way.
    (folder / ".git/info").mkdir()
    (folder / ".git/info/attributes").write_text("* -text -ident -working-tree-encoding\n")
    commits = [
        _fast_import_commit("pick", sides.base, parent={}),
        _fast_import_commit("pick", sides.theirs, parent=sides.base),
        _fast_import_commit("ours", sides.ours, parent={}),
    ]
    scratch.run("fast-import", "--quiet", feed=b"".join(commits))
    scratch.run("symbolic-ref", "HEAD", "refs/heads/ours")
    scratch.run("read-tree", "HEAD")
    return scratch


def _unmerged_paths(scratch: Repository) -> list[str]:
    listing = os.fsdecode(scratch.run("ls-files", "--unmerged", "-z"))
    # Git lists a path once for each side.
    return list(dict.fromkeys(re.findall(r"\t([^\0]*)\0", listing)))


def _staged_changes(scratch: Repository) -> Changes:
    """Return how the index differs from HEAD. Removals come first, since a folder may take a file's place."""
    before = Tree(scratch, "HEAD")
    after = Tree(scratch, scratch.text("write-tree"))
    paths = {path for path in changed_paths(before, after) if not path.endswith(_PLACEHOLDER)}
    written = after.files(paths)
    changes: Changes = dict.fromkeys(paths - written.keys())
    changes.update(written)
    return changes


def _fast_import_commit(branch: str, files: Files, parent: Files) -> bytes:
    """Return git fast-import's commands for the branch's next commit."""
    commands = [f"commit refs/heads/{branch}\ncommitter workbench <> 0 +0000\ndata 0\n".encode()]
    for path in parent:
        if path not in files:
            commands.append(b"D %s\n" % _quoted(path))
    for path, file in files.items():
        if parent.get(path) != file:
            commands.append(b"M %s inline %s\n" % (file.mode.encode(), _quoted(path)))
            commands.append(b"data %d\n%s\n" % (len(file.content), file.content))
    return b"".join(commands)


def _quoted(path: str) -> bytes:
    """Return the path as a C string, which is how fast-import takes any name."""
    escaped = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    return b'"%s"' % escaped
