"""Patches and cherry-picks, applied to a tree and never to a checkout. Each applies whole or not at all."""

import os
import re
import tempfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

import msgspec

from workbench.process import capture
from workbench.sources.repository import Repository, git_environment
from workbench.sources.source import Source
from workbench.sources.vault import SUBMODULE, File, Tree, Vault

State = Literal["applied", "already present", "in conflict"]
Changes = dict[str, File | None]
_GNU_PATCH = ["patch", "-p1", "--no-backup-if-mismatch", "--reject-file=-"]
# Upstream applies its patches with GNU patch, which takes some that git rejects. One that applies in reverse is there.
_ATTEMPTS = (
    ["git", "apply"],
    ["git", "apply", "--reverse"],
    [*_GNU_PATCH, "--batch", "--forward"],
    [*_GNU_PATCH, "--force", "--reverse"],
)


class Patched(NamedTuple):
    source: Source
    state: State
    conflicts: list[str]


def with_changes(vault: Vault, source: Source, changes: Changes) -> Source:
    return msgspec.structs.replace(source, tree=vault.changed(source, changes), edited=True)


def apply_patch(vault: Vault, source: Source, patch: bytes) -> Patched:
    tree = vault.tree(source)
    before = {path: tree.file(path) for path in _paths_in(patch)}
    if not before:
        return Patched(source, "in conflict", [])
    complaints = ""
    for command in _ATTEMPTS:
        after, said = _try_in_scratch(command, patch, before)
        if after is not None and ("--reverse" in command or after == before):
            return Patched(source, "already present", [])
        if after is not None:
            return Patched(with_changes(vault, source, after), "applied", [])
        complaints = complaints or said
    return Patched(source, "in conflict", [path for path in before if path in complaints] or list(before))


def _paths_in(patch: bytes) -> list[str]:
    text = os.fsdecode(patch)
    pairs = re.findall(r"^--- (.+?)(?:\t.*)?\r?\n\+\+\+ (.+?)(?:\t.*)?\r?$", text, re.MULTILINE)
    pairs += re.findall(r"^diff --git (a/\S+) (b/\S+)$", text, re.MULTILINE)
    names = [_unquoted(name) for pair in pairs for name in pair if name != "/dev/null"]
    paths = [PurePosixPath(*PurePosixPath(name).parts[1:]) for name in names]
    return list(dict.fromkeys(str(path) for path in paths if path.parts and not {"..", ".git"} & set(path.parts)))


def _unquoted(name: str) -> str:
    """Git writes a name that is not ASCII in quotes, with octal escapes."""
    if not name.startswith('"'):
        return name.strip()
    return os.fsdecode(os.fsencode(name.strip('"')).decode("unicode_escape").encode("latin-1"))


def _try_in_scratch(command: list[str], patch: bytes, before: Changes) -> tuple[Changes | None, str]:
    with tempfile.TemporaryDirectory() as scratch:
        for path, file in before.items():
            if file is not None:
                copy = Path(scratch, path)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(file.content)
                copy.chmod(0o755 if file.mode == "100755" else 0o644)
        outside_any_repository = git_environment() | {"GIT_CEILING_DIRECTORIES": os.path.dirname(scratch)}
        done = capture(command, cwd=Path(scratch), env=outside_any_repository, feed=patch)
        if done.returncode:
            return None, os.fsdecode(done.stderr + done.stdout)
        return {path: _read_back(Path(scratch, path)) for path in before}, ""


def _read_back(path: Path) -> File | None:
    if path.is_symlink():
        return File("120000", os.fsencode(os.readlink(path)))
    if not path.is_file():
        return None
    return File("100755" if path.stat().st_mode & 0o100 else "100644", path.read_bytes())


def cherry_pick(
    vault: Vault, source: Source, holder: Repository, commit: str, leaving: Collection[str] = ()
) -> Patched:
    """Merge what `commit` changed against its first parent, file by file, apart from the files in `leaving`."""
    ours, theirs = vault.tree(source), Tree(holder, commit)
    base = Tree(holder, holder.find_commit(f"{commit}^") or holder.text("hash-object", "-t", "tree", "--stdin"))
    changes: Changes = {}
    conflicts = []
    for path in sorted(base.entries.keys() | theirs.entries.keys()):
        old, new, mine = base.entries.get(path), theirs.entries.get(path), ours.entries.get(path)
        if new in (old, mine) or path in leaving:
            continue
        if mine == old and not (new and new.mode == SUBMODULE):
            changes[path] = theirs.file(path)
        elif (merged := _merge(ours.file(path), base.file(path), theirs.file(path))) is None:
            conflicts.append(path)
        elif merged != ours.file(path):
            changes[path] = merged
    if conflicts:
        return Patched(source, "in conflict", conflicts)
    if not changes:
        return Patched(source, "already present", [])
    return Patched(with_changes(vault, source, changes), "applied", [])


def _merge(mine: File | None, old: File | None, new: File | None) -> File | None:
    if mine is None or old is None or new is None:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        for name, file in (("mine", mine), ("old", old), ("new", new)):
            Path(scratch, name).write_bytes(file.content)
        done = capture(["git", "merge-file", "-p", "mine", "old", "new"], cwd=Path(scratch), env=git_environment())
    return None if done.returncode else File(mine.mode if new.mode == old.mode else new.mode, done.stdout)
