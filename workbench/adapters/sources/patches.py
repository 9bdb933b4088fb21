"""Patches and cherry-picks, applied to a tree and never to a checkout. Each applies whole or not at all."""

import os
import re
import tempfile
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

import msgspec

from workbench.adapters.sources.merging import Changes, Files, changed_paths, files_for_pick, git_cherry_pick
from workbench.adapters.sources.repository import Repository, git_environment
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import SUBMODULE, File, Tree, Vault
from workbench.adapters.upstream.bzlmod import MODULE_FILE, with_override_of
from workbench.adapters.upstream.pins import pin_files
from workbench.base.errors import BadInput
from workbench.base.process import capture

State = Literal["applied", "already present", "in conflict"]
_GNU_PATCH = ["patch", "--no-backup-if-mismatch", "--reject-file=-"]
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


def apply_patch(vault: Vault, source: Source, patch: bytes, strip: int = 1) -> Patched:
    """Apply a patch, leaving out the first `strip` folders of each path in it."""
    tree = vault.tree(source)
    before = {path: tree.file(path) for path in _paths_in(patch, strip)}
    if not before:
        return Patched(source, "in conflict", [])
    complaints = ""
    for command in _ATTEMPTS:
        after, said = _try_in_scratch([*command, f"-p{strip}"], patch, before)
        if after is not None and ("--reverse" in command or after == before):
            return Patched(source, "already present", [])
        if after is not None:
            return Patched(with_changes(vault, source, after), "applied", [])
        complaints = complaints or said
    return Patched(source, "in conflict", [path for path in before if path in complaints] or list(before))


def _paths_in(patch: bytes, strip: int) -> list[str]:
    text = os.fsdecode(patch)
    pairs = re.findall(r"^--- (.+?)(?:\t.*)?\r?\n\+\+\+ (.+?)(?:\t.*)?\r?$", text, re.MULTILINE)
    pairs += re.findall(r"^diff --git (a/\S+) (b/\S+)$", text, re.MULTILINE)
    names = [_unquoted(name) for pair in pairs for name in pair if name != "/dev/null"]
    paths = [PurePosixPath(*PurePosixPath(name).parts[strip:]) for name in names]
    paths = [path for path in paths if not path.is_absolute()]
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
    vault: Vault, source: Source, holder: Repository, commit: str, *, base: str = "", keep_pin: bool = False
) -> Patched:
    """Merge what `commit` changed against `base`, or against its first parent. With `keep_pin`, XLA's pin stays."""
    ours, theirs = vault.tree(source), Tree(holder, commit)
    parent = Tree(holder, base or _first_parent(holder, commit))
    paths = changed_paths(parent, theirs) - set(pin_files() if keep_pin else ())
    differing = sorted(path for path in paths if theirs.entries.get(path) != ours.entries.get(path))
    if submodules := [path for path in differing if _is_submodule(path, parent, theirs, ours)]:
        return Patched(source, "in conflict", submodules)
    before, after, mine = files_for_pick(parent, theirs, ours, paths)
    if keep_pin:
        _keep_module_pin(before, after, mine)
    changes, conflicts = git_cherry_pick(before, after, mine) if before != after else ({}, [])
    if conflicts:
        return Patched(source, "in conflict", conflicts)
    if not changes:
        return Patched(source, "already present", [])
    return Patched(with_changes(vault, source, changes), "applied", [])


def _first_parent(holder: Repository, commit: str) -> str:
    """Return the commit's first parent, or the empty tree for the first commit of all."""
    if parent := holder.find_commit(f"{commit}^"):
        return parent
    if b"\nparent " in holder.run("cat-file", "commit", commit).partition(b"\n\n")[0]:
        message = f"{holder.name} lacks the parent of {commit[:10]}, so what that commit changed is not known."
        raise BadInput(message, "It is a shallow clone. Deepen it with git fetch --deepen=1, or --unshallow.")
    return holder.text("hash-object", "-t", "tree", "--stdin")


def _is_submodule(path: str, *trees: Tree) -> bool:
    return any(path in tree.entries and tree.entries[path].mode == SUBMODULE for tree in trees)


def _keep_module_pin(before: Files, after: Files, mine: Files) -> None:
    """Give all three sides of a pick one override of XLA, so that the rest of MODULE.bazel is still merged."""
    for side, model in ((before, mine), (after, before)):
        if MODULE_FILE in side and MODULE_FILE in model:
            text, other = (os.fsdecode(files[MODULE_FILE].content) for files in (side, model))
            side[MODULE_FILE] = side[MODULE_FILE]._replace(content=os.fsencode(with_override_of(text, other, "xla")))
