"""Patches and cherry-picks, applied to a tree and never to a checkout. Each applies whole or not at all."""

import os
import re
import stat
import tempfile
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from workbench.adapters.sources.merging import (
    Changes,
    Files,
    PickSides,
    changed_paths,
    files_for_pick,
    git_cherry_pick,
)
from workbench.adapters.sources.repository import Repository, git_environment
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.tree import EXECUTABLE, REGULAR_FILE, SYMLINK, File, Tree
from workbench.adapters.sources.vault import Vault
from workbench.adapters.upstream.bzlmod import MODULE_FILE, with_override_of
from workbench.adapters.upstream.pins import pin_files
from workbench.base.errors import BadInput
from workbench.base.process import capture

_GNU_PATCH = ["patch", "--no-backup-if-mismatch", "--reject-file=-"]
# Upstream applies its patches with GNU patch, which takes some that git rejects.
# A patch that applies in reverse is already present.
_PATCH_COMMANDS = (
    ["git", "apply"],
    ["git", "apply", "--reverse"],
    [*_GNU_PATCH, "--batch", "--forward"],
    [*_GNU_PATCH, "--force", "--reverse"],
)
_OLD_AND_NEW_NAME = re.compile(r"^--- (.+?)(?:\t.*)?\r?\n\+\+\+ (.+?)(?:\t.*)?\r?$", re.MULTILINE)
# A rename, a change of mode and a binary file have only this header.
_GIT_HEADER = re.compile(r"^diff --git (a/\S+) (b/\S+)$", re.MULTILINE)


class PatchState(StrEnum):
    APPLIED = "applied"
    ALREADY_PRESENT = "already present"
    IN_CONFLICT = "in conflict"


class Patched(NamedTuple):
    """The result of a patch or a pick. Unless it was applied, `source` is as it was."""

    source: Source
    state: PatchState
    conflicts: list[str]


class _Attempt(NamedTuple):
    """The files after a patch command, or None and its output if it failed."""

    files: Changes | None
    output: str = ""


def with_changes(vault: Vault, source: Source, changes: Changes) -> Source:
    """Return the source with a new tree that has `changes`."""
    return msgspec.structs.replace(source, tree=vault.changed(source, changes), edited=True)


def apply_patch(vault: Vault, source: Source, patch: bytes, strip: int = 1) -> Patched:
    """Apply a patch, leaving out the first `strip` folders of each path in it."""
    paths = _paths_in(patch, strip)
    if not paths:
        return Patched(source, PatchState.IN_CONFLICT, [])
    existing = vault.tree(source).files(paths)
    before = {path: existing.get(path) for path in paths}
    first_error = ""
    for command in _PATCH_COMMANDS:
        attempt = _try_in_scratch([*command, f"-p{strip}"], patch, before)
        if attempt.files is None:
            first_error = first_error or attempt.output
        elif "--reverse" in command or attempt.files == before:
            return Patched(source, PatchState.ALREADY_PRESENT, [])
        else:
            return Patched(with_changes(vault, source, attempt.files), PatchState.APPLIED, [])
    named_in_error = [path for path in paths if path in first_error]
    return Patched(source, PatchState.IN_CONFLICT, named_in_error or paths)


def _paths_in(patch: bytes, strip: int) -> list[str]:
    """Return the paths that a patch names, each once, without any that leads out of the tree or into .git."""
    text = os.fsdecode(patch)
    pairs = _OLD_AND_NEW_NAME.findall(text) + _GIT_HEADER.findall(text)
    names = [_unquoted(name) for pair in pairs for name in pair if name != "/dev/null"]
    paths = []
    for name in names:
        parts = PurePosixPath(name).parts[strip:]
        path = PurePosixPath(*parts)
        if parts and not path.is_absolute() and ".." not in parts and ".git" not in parts:
            paths.append(str(path))
    return list(dict.fromkeys(paths))


def _unquoted(name: str) -> str:
    """Return a file name from a patch. Git writes one that is not ASCII in quotes, with octal escapes."""
    if not name.startswith('"'):
        return name.strip()
    escaped = os.fsencode(name.strip('"'))
    # unicode_escape makes one character of each escape, and latin-1 turns each character back into that byte.
    return os.fsdecode(escaped.decode("unicode_escape").encode("latin-1"))


def _try_in_scratch(command: list[str], patch: bytes, before: Changes) -> _Attempt:
    """Run a patch command on copies of the files."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for path, file in before.items():
            if file is not None:
                _write_file(scratch / path, file)
        outside_any_repository = git_environment() | {"GIT_CEILING_DIRECTORIES": str(scratch.parent)}
        result = capture(command, cwd=scratch, env=outside_any_repository, feed=patch)
        if result.returncode != 0:
            return _Attempt(None, os.fsdecode(result.stderr + result.stdout))
        return _Attempt({path: _read_file(scratch / path) for path in before})


def _write_file(path: Path, file: File) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(file.content)
    path.chmod(0o755 if file.mode == EXECUTABLE else 0o644)


def _read_file(path: Path) -> File | None:
    if path.is_symlink():
        return File(SYMLINK, os.fsencode(os.readlink(path)))
    if not path.is_file():
        return None
    mode = EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else REGULAR_FILE
    return File(mode, path.read_bytes())


def cherry_pick(
    vault: Vault, source: Source, repository: Repository, commit: str, *, base: str = "", keep_pin: bool = False
) -> Patched:
    """Merge what `commit` changed against `base`, or against its first parent. With `keep_pin`, XLA's pin stays."""
    ours = vault.tree(source)
    theirs = Tree(repository, commit)
    parent = Tree(repository, base or _first_parent(repository, commit))
    paths = changed_paths(parent, theirs)
    if keep_pin:
        paths -= set(pin_files())
    if submodules := _differing_submodules(paths, parent, theirs, ours):
        return Patched(source, PatchState.IN_CONFLICT, submodules)
    sides = files_for_pick(parent, theirs, ours, paths)
    if keep_pin:
        _keep_module_pin(sides)
    result = git_cherry_pick(sides)
    if result.conflicts:
        return Patched(source, PatchState.IN_CONFLICT, result.conflicts)
    if not result.changes:
        return Patched(source, PatchState.ALREADY_PRESENT, [])
    return Patched(with_changes(vault, source, result.changes), PatchState.APPLIED, [])


def _first_parent(repository: Repository, commit: str) -> str:
    """Return the commit's first parent, or the empty tree for the first commit of all."""
    if parent := repository.find_commit(f"{commit}^"):
        return parent
    headers, _, _message = repository.run("cat-file", "commit", commit).partition(b"\n\n")
    if b"\nparent " in headers:
        message = f"{repository.name} lacks the parent of {commit[:10]}, so what that commit changed is not known."
        raise BadInput(message, "It is a shallow clone. Deepen it with git fetch --deepen=1, or --unshallow.")
    return repository.text("hash-object", "-t", "tree", "--stdin")


def _differing_submodules(paths: set[str], parent: Tree, theirs: Tree, ours: Tree) -> list[str]:
    """Return the submodules among `paths` that the pick would have to move. We can't, without their files."""
    submodules = []
    for path in sorted(paths):
        is_submodule = any(tree.is_submodule(path) for tree in (parent, theirs, ours))
        if is_submodule and theirs.entries.get(path) != ours.entries.get(path):
            submodules.append(path)
    return submodules


def _keep_module_pin(sides: PickSides) -> None:
    """Give all three sides of a pick one override of XLA, so that the rest of MODULE.bazel is still merged."""
    _copy_xla_override(sides.ours, into=sides.base)
    _copy_xla_override(sides.base, into=sides.theirs)


def _copy_xla_override(model: Files, *, into: Files) -> None:
    if MODULE_FILE not in model or MODULE_FILE not in into:
        return
    file = into[MODULE_FILE]
    text = with_override_of(os.fsdecode(file.content), os.fsdecode(model[MODULE_FILE].content), "xla")
    into[MODULE_FILE] = File(file.mode, os.fsencode(text))
