"""Git's own cherry-pick, run in a scratch repository that holds only the files that can matter.

It can't run where the user's objects are borrowed, since git touches a pack that has an object it is asked to write.
"""

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from workbench.adapters.sources.repository import GitError, Repository
from workbench.adapters.sources.vault import SUBMODULE, File, Tree, incomplete_clone

Files = dict[str, File]
Changes = dict[str, File | None]
# Stands for the files that were left out of a folder. Without it, git could take the folder for moved.
_PLACEHOLDER = ".workbench-other-files"
_PLAIN_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_COMMITTER_NAME": "workbench",
    "GIT_COMMITTER_EMAIL": "workbench@localhost",
}
_SETTINGS = ("-c", "merge.directoryRenames=true", "-c", "merge.renameLimit=20000")


def changed_paths(old: Tree, new: Tree) -> set[str]:
    return {path for path, _ in old.entries.items() ^ new.entries.items()}


def files_for_pick(base: Tree, theirs: Tree, ours: Tree, paths: Collection[str]) -> tuple[Files, Files, Files]:
    """Return the three sides of a pick of the changes in `paths`, cut down to what git needs to see."""
    needed = set(paths)
    if not needed <= ours.entries.keys():
        # A file that we lack may be any of those that we have gained, under a new name.
        needed |= base.entries.keys() ^ ours.entries.keys()
    folders = {str(folder) for path in needed for folder in PurePosixPath(path).parents}
    left_out = {os.path.dirname(path) for path in ours.entries.keys() - needed}
    in_use = {str(folder) for path in left_out for folder in (PurePosixPath(path), *PurePosixPath(path).parents)}
    placeholders = {f"{folder}/{_PLACEHOLDER}": File("100644", b"") for folder in (folders & in_use) - {"."}}
    before = _read_files(base, needed) | placeholders
    after = {path: file for path, file in before.items() if path not in paths} | _read_files(theirs, paths)
    return before, after, _read_files(ours, needed) | placeholders


def _read_files(tree: Tree, paths: Collection[str]) -> Files:
    entries = {path: tree.entries[path] for path in paths if path in tree.entries}
    entries = {path: entry for path, entry in entries.items() if entry.mode != SUBMODULE}
    files = {}
    for path, content in zip(entries, tree.reader.read_objects(entry.id for entry in entries.values()), strict=True):
        if content is None:
            raise incomplete_clone(tree.reader.name, path)
        files[path] = File(entries[path].mode, content)
    return files


def git_cherry_pick(base: Files, theirs: Files, ours: Files) -> tuple[Changes, list[str]]:
    """Return what the step from `base` to `theirs` changes in `ours`, and the paths that conflict."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Repository(Path(folder), "a scratch repository", _PLAIN_GIT)
        scratch.run("init", "--quiet", "--template=")
        # A project's own .gitattributes must not convert line endings on the way.
        Path(folder, ".git/info").mkdir()
        Path(folder, ".git/info/attributes").write_text("* -text -ident -working-tree-encoding\n")
        commits = [_commit("pick", base, {}), _commit("pick", theirs, base), _commit("ours", ours, {})]
        scratch.run("fast-import", "--quiet", feed=b"".join(commits))
        scratch.run("symbolic-ref", "HEAD", "refs/heads/ours")
        scratch.run("read-tree", "HEAD")
        done = scratch.attempt(*_SETTINGS, "cherry-pick", "--no-commit", "pick")
        if unmerged := re.findall(r"\t([^\0]*)\0", os.fsdecode(scratch.run("ls-files", "--unmerged", "-z"))):
            return {}, list(dict.fromkeys(unmerged))
        if done.returncode:
            said = (done.stdout + done.stderr).decode(errors="replace").strip()[:600]
            raise GitError(f"git cherry-pick failed: {said}", "Pick it in a checkout, and give that checkout's path.")
        before, after = Tree(scratch, "HEAD"), Tree(scratch, scratch.text("write-tree"))
        paths = {path for path in changed_paths(before, after) if not path.endswith(_PLACEHOLDER)}
        files = _read_files(after, paths)
        return {path: files.get(path) for path in sorted(paths, key=files.__contains__)}, []


def _commit(branch: str, files: Files, parent: Mapping[str, File]) -> bytes:
    """Return git fast-import's commands for the branch's next commit."""
    commands = [f"commit refs/heads/{branch}\ncommitter workbench <> 0 +0000\ndata 0\n".encode()]
    commands += [b"D %s\n" % _quoted(path) for path in parent if path not in files]
    for path, file in files.items():
        if parent.get(path) != file:
            heading = b"M %s inline %s\ndata %d\n" % (file.mode.encode(), _quoted(path), len(file.content))
            commands += [heading, file.content, b"\n"]
    return b"".join(commands)


def _quoted(path: str) -> bytes:
    return b'"%s"' % re.sub(rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
