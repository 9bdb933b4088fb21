"""A repository of our own that holds every tree that was built, so that any run can be repeated.

Objects of a user's clone are only ever borrowed for reading. Git touches a borrowed pack when it is asked to write an
object that the pack already has, so commands that write never see them.
"""

import json
import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from workbench.adapters.sources.repository import Repository
from workbench.adapters.sources.source import Source
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.storage import digest, locked

SUBMODULE = "160000"
_REMOVED = "0 " + "0" * 40
_MODULE_LOCK = "MODULE.bazel.lock"
# Without its lock file, Bazel asks the registry about every module again.
_KEPT = ("bazel-*", _MODULE_LOCK, "/tests/**/__pycache__")


class Entry(NamedTuple):
    mode: str
    id: str


class File(NamedTuple):
    mode: str
    content: bytes


def incomplete_clone(repo: str, what: str) -> BadInput:
    fix = "It is a partial or damaged clone. Use a full one, or name the repository by URL and we clone it."
    return BadInput(f"{repo} lacks the contents of {what}.", fix)


class Tree:
    """The files of one source, read without a checkout."""

    def __init__(self, reader: Repository, tree_id: str) -> None:
        self.reader = reader
        self.id = tree_id
        self._texts: dict[str, str | None] = {}

    @cached_property
    def entries(self) -> dict[str, Entry]:
        listing = os.fsdecode(self.reader.run("ls-tree", "-r", "-z", self.id))
        found = re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", listing)
        return {path: Entry(mode, object_id) for mode, object_id, path in found}

    def file(self, path: str) -> File | None:
        if (entry := self.entries.get(path)) is None or entry.mode == SUBMODULE:
            return None
        if (content := self.reader.read_objects([entry.id])[0]) is None:
            raise incomplete_clone(self.reader.name, path)
        return File(entry.mode, content)

    def read(self, path: str) -> str | None:
        if path not in self._texts:
            file = self.file(path)
            self._texts[path] = None if file is None else file.content.decode(errors="replace")
        return self._texts[path]

    def digest_without(self, safe: re.Pattern[str]) -> str:
        return digest([(ascii(path), *entry) for path, entry in self.entries.items() if not safe.match(path)])


class Vault:
    def __init__(self, home: Home) -> None:
        self.path = home.repos / "vault.git"
        self.git = Repository(self.path, "the workbench's own repository")
        self._lock = home.repos / "vault.lock"
        self._trees: dict[str, Tree] = {}
        if not (self.path / "indexes").is_dir():
            home.create()
            with locked(self._lock):
                self.path.mkdir(exist_ok=True)
                self.git.run("init", "--quiet", "--bare", "--template=")
                for key, value in (("core.autocrlf", "false"), ("core.fsmonitor", "false"), ("gc.auto", "0")):
                    self.git.run("config", key, value)
                (self.path / "indexes").mkdir(exist_ok=True)

    def reader(self, source: Source, **variables: str) -> Repository:
        if os.path.isdir(source.objects):
            variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = json.dumps(source.objects, ensure_ascii=False)
        return Repository(self.path, source.repo, variables)

    def tree(self, source: Source) -> Tree:
        assert source.tree is not None
        if source.tree not in self._trees:
            self._trees[source.tree] = Tree(self.reader(source), source.tree)
        return self._trees[source.tree]

    def snapshot(self, checkout: Repository) -> str:
        """The working tree as it stands, with its untracked files, submodules and nested clones."""
        # An index of our own makes the next call quick.
        index = self.path / "indexes" / digest(checkout.path)
        variables = {"GIT_DIR": str(self.path), "GIT_WORK_TREE": str(checkout.path), "GIT_INDEX_FILE": str(index)}
        ours = Repository(checkout.path, variables=variables)
        present, as_indexed = _working_files(checkout)
        with locked(index.with_suffix(".turn")):
            index.with_suffix(".lock").unlink(missing_ok=True)
            if gone := set(ours.run("ls-files", "-z").split(b"\0")[:-1]) - present:
                ours.run("update-index", "--force-remove", "-z", "--stdin", feed=b"\0".join([*gone, b""]))
            feed = b"\0".join([*sorted(present), b""])
            ours.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=feed)
            if as_indexed:
                ours.run("update-index", "-z", "--index-info", feed=b"\0".join([*as_indexed.values(), b""]))
            return ours.text("write-tree", "--missing-ok")

    def changed(self, source: Source, changes: Mapping[str, File | None]) -> str:
        """The source's tree with some files replaced, or removed where their value is None."""
        assert source.tree is not None
        lines = []
        for path, file in changes.items():
            blob = file and self.git.text("hash-object", "-w", "--stdin", feed=file.content)
            lines.append(os.fsencode(f"{f'{file.mode} {blob}' if file else _REMOVED}\t{path}\0"))
        with tempfile.TemporaryDirectory() as scratch:
            index = os.path.join(scratch, "index")
            self.reader(source, GIT_INDEX_FILE=index).run("read-tree", source.tree)
            writer = Repository(self.path, variables={"GIT_INDEX_FILE": index})
            writer.run("update-index", "-z", "--index-info", feed=b"".join(lines))
            return writer.text("write-tree", "--missing-ok")

    def keep(self, source: Source, ref: str) -> None:
        """Copy in whatever we lack of the source, so that it outlives the clone, and name it `ref`."""
        assert source.tree is not None
        with locked(self._lock):
            for top in (source.commit, source.tree):
                if not (self.path / "refs/whole" / top).exists():
                    self._copy_in(source, top)
                    self.git.run("update-ref", f"refs/whole/{top}", top)
            self.git.run("update-ref", ref, source.tree)

    def _copy_in(self, source: Source, top: str) -> None:
        reader = self.reader(source)
        listing = os.fsdecode(reader.run("ls-tree", "-r", "-t", "-z", top))
        paths = dict(re.findall(r"\d+ (?:blob|tree) (\w+)\t([^\0]*)\0", listing))
        missing = _missing(self.git, [top, reader.text("rev-parse", f"{top}^{{tree}}"), *paths])
        if absent := _missing(reader, missing):
            raise incomplete_clone(source.repo, paths.get(absent[0], absent[0]))
        if top == source.commit:
            # Its parents are not copied.
            with (self.path / "shallow").open("a") as shallow:
                shallow.write(f"{top}\n")
        if missing:
            pack = reader.run(
                "pack-objects", "--quiet", "--stdout", "--window=0", feed="\n".join([*missing, ""]).encode()
            )
            self.git.run(*(["index-pack", "--stdin"] if len(missing) > 100 else ["unpack-objects", "-q"]), feed=pack)

    def edits(self, source: Source) -> bytes:
        """How the source's tree differs from its commit, as a patch."""
        assert source.tree is not None
        return self.reader(source).run("diff-tree", "-r", "--patch", "--binary", source.commit, source.tree)

    def check_out(self, source: Source, folder: Path) -> None:
        """Make a folder of ours hold the source. Files that are already right are not touched, so Bazel stays warm."""
        assert source.tree is not None
        worktree, git_dir = Repository(folder), folder / ".git"
        if not (git_dir / "objects/info/alternates").exists():
            folder.mkdir(parents=True, exist_ok=True)
            worktree.run("init", "--quiet", "--template=")
            worktree.run("config", "core.autocrlf", "false")
        (git_dir / "objects/info/alternates").write_text(f"{self.path / 'objects'}\n")
        (git_dir / "index.lock").unlink(missing_ok=True)
        # Upstream's scripts ask git for the commit that they are building.
        for name in ("HEAD", "shallow"):
            (git_dir / name).write_text(f"{source.commit}\n")
        worktree.run("read-tree", "-u", "--reset", source.tree)
        worktree.run("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in _KEPT))
        for lock in (*folder.glob(_MODULE_LOCK), *folder.glob(f"*/{_MODULE_LOCK}")):
            if not _is_json(lock) and str(lock.relative_to(folder)) not in self.tree(source).entries:
                lock.unlink()


def _working_files(checkout: Repository) -> tuple[set[bytes], dict[bytes, bytes]]:
    """Return the paths that are on disk, and by path the index entries to take as they are."""
    present, as_indexed = set(), {}
    for line in checkout.run("ls-files", "-z", "-t", "-s", "-c", "-o", "--exclude-standard").split(b"\0")[:-1]:
        path = line[2:] if line.startswith(b"?") else line.partition(b"\t")[2]
        is_repository = path.endswith(b"/") or line[1:].startswith(f" {SUBMODULE} ".encode())
        if is_repository and (nested := checkout.path / os.fsdecode(path)).joinpath(".git").exists():
            # Git would record only its commit, so its files would be neither built nor keyed.
            inner, _ = _working_files(Repository(nested, variables={"GIT_DIR": ".git", "GIT_WORK_TREE": "."}))
            present |= {os.path.join(path, name) for name in inner}
        elif line.startswith(b"S") and not os.path.lexists(checkout.path / os.fsdecode(path)):
            as_indexed[path] = line[2:]
        elif is_repository and not line.startswith(b"?"):
            # A submodule that is not checked out.
            as_indexed[path] = line[2:]
        elif not is_repository:
            present.add(path)
    return present, as_indexed


def _is_json(path: Path) -> bool:
    """Return False for a lock file that a kill or a full disk cut short, since Bazel refuses to mend one."""
    with suppress(ValueError, OSError, RecursionError):
        json.loads(path.read_bytes())
        return True
    return False


def _missing(repository: Repository, ids: list[str]) -> list[str]:
    answer = repository.text("cat-file", "--batch-check", feed="".join(f"{name}\n" for name in ids).encode())
    return list(dict.fromkeys(line.split()[0] for line in answer.splitlines() if line.endswith(" missing")))
