"""A repository of our own that holds every tree that was built, so that any run can be repeated.

Objects of a user's clone are only ever borrowed for reading. Git touches a borrowed pack when it is asked to write an
object that the pack already has, so commands that write never see them.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from workbench.adapters.sources.repository import Repository, one_per_line
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.tree import File, Tree, incomplete_clone
from workbench.adapters.sources.working_files import list_working_files
from workbench.base.preview import current_preview
from workbench.base.settings import Home
from workbench.base.storage import digest, locked

_GIT_SETTINGS = {"core.autocrlf": "false", "core.fsmonitor": "false", "gc.auto": "0"}
# The mode and id with which `git update-index --index-info` removes a path.
_REMOVED = "0 " + "0" * 40
_MODULE_LOCK = "MODULE.bazel.lock"
# What survives in a build folder. Without its lock file, Bazel asks the registry about every module again.
_KEPT_BETWEEN_BUILDS = ("bazel-*", _MODULE_LOCK, "/tests/**/__pycache__")
# More objects than this are kept as a pack, as git does with a fetch.
_MOST_LOOSE_OBJECTS = 100


class Vault:
    def __init__(self, home: Home) -> None:
        preview = current_preview()
        folder = preview.scratch if preview else home.repos
        self.path = folder / "vault.git"
        self.git = Repository(self.path, "the workbench's own repository")
        self._lock = folder / "vault.lock"
        self._indexes = self.path / "indexes"
        self._trees: dict[str, Tree] = {}
        if self._indexes.is_dir():
            return
        if preview is None:
            home.create()
        self._create(lender=home.repos / "vault.git")

    def _create(self, lender: Path) -> None:
        """Make the repository. A preview's borrows the objects and indexes of the real one, to be as quick."""
        with locked(self._lock):
            self.path.mkdir(exist_ok=True)
            self.git.run("init", "--quiet", "--bare", "--template=")
            for key, value in _GIT_SETTINGS.items():
                self.git.run("config", key, value)
            # The folder of indexes comes last, since it marks the vault as complete.
            if lender != self.path and (lender / "indexes").is_dir():
                (self.path / "objects/info/alternates").write_text(f"{lender / 'objects'}\n")
                shutil.copytree(lender / "indexes", self._indexes, dirs_exist_ok=True)
            self._indexes.mkdir(exist_ok=True)

    def reader(self, source: Source, **variables: str) -> Repository:
        """Return the vault with the objects of the source's own repository borrowed. Never write objects through it."""
        if os.path.isdir(source.objects):
            # The quotes keep git from splitting the path at a colon.
            variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = json.dumps(source.objects, ensure_ascii=False)
        return Repository(self.path, source.repo, variables)

    def tree(self, source: Source) -> Tree:
        assert source.tree is not None
        if source.tree not in self._trees:
            self._trees[source.tree] = Tree(self.reader(source), source.tree)
        return self._trees[source.tree]

    def snapshot(self, checkout: Repository) -> str:
        """Store the working tree as it stands, with untracked files, submodules and nested clones. Return its id."""
        # We keep an index of our own for each checkout, so that git hashes only the files that have changed.
        index = self._indexes / digest(checkout.path)
        variables = {"GIT_DIR": str(self.path), "GIT_WORK_TREE": str(checkout.path), "GIT_INDEX_FILE": str(index)}
        git = Repository(checkout.path, variables=variables)
        files = list_working_files(checkout)
        with locked(index.with_suffix(".turn")):
            # While we hold our own lock, git's lock file can only be that of a process that was killed.
            index.with_suffix(".lock").unlink(missing_ok=True)
            indexed = set(git.run("ls-files", "-z").split(b"\0")[:-1])
            if gone := indexed - files.on_disk:
                git.run("update-index", "--force-remove", "-z", "--stdin", feed=_nul_terminated(gone))
            paths = _nul_terminated(sorted(files.on_disk))
            git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=paths)
            if files.index_entries:
                git.run("update-index", "-z", "--index-info", feed=_nul_terminated(files.index_entries.values()))
            return git.text("write-tree", "--missing-ok")

    def changed(self, source: Source, changes: Mapping[str, File | None]) -> str:
        """Return the id of the source's tree with some files replaced, or removed where their value is None."""
        assert source.tree is not None
        entries = [self._index_entry(path, file) for path, file in changes.items()]
        with tempfile.TemporaryDirectory() as scratch:
            index = os.path.join(scratch, "index")
            self.reader(source, GIT_INDEX_FILE=index).run("read-tree", source.tree)
            writer = Repository(self.path, variables={"GIT_INDEX_FILE": index})
            writer.run("update-index", "-z", "--index-info", feed=_nul_terminated(entries))
            return writer.text("write-tree", "--missing-ok")

    def _index_entry(self, path: str, file: File | None) -> bytes:
        """Store the file, and return its line for `git update-index --index-info`."""
        if file is None:
            return os.fsencode(f"{_REMOVED}\t{path}")
        blob = self.git.text("hash-object", "-w", "--stdin", feed=file.content)
        return os.fsencode(f"{file.mode} {blob}\t{path}")

    def keep(self, source: Source, ref: str) -> None:
        """Copy in whatever we lack of the source, so that it outlives the clone, and name it `ref`."""
        assert source.tree is not None
        with locked(self._lock):
            for root in (source.commit, source.tree):
                # A ref under refs/whole says that the vault has every file of that commit or tree.
                whole_ref = f"refs/whole/{root}"
                if not (self.path / whole_ref).exists():
                    self._copy_in(source, root)
                    self.git.run("update-ref", whole_ref, root)
            self.git.run("update-ref", ref, source.tree)

    def _copy_in(self, source: Source, root: str) -> None:
        """Copy in the objects of one commit or tree that the vault lacks."""
        reader = self.reader(source)
        listing = os.fsdecode(reader.run("ls-tree", "-r", "-t", "-z", root))
        path_by_id = dict(re.findall(r"\d+ (?:blob|tree) (\w+)\t([^\0]*)\0", listing))
        root_tree = reader.text("rev-parse", f"{root}^{{tree}}")
        to_copy = _missing_objects(self.git, [root, root_tree, *path_by_id])
        if unavailable := _missing_objects(reader, to_copy):
            first = unavailable[0]
            raise incomplete_clone(source.repo, path_by_id.get(first, first))
        if root == source.commit:
            # The commit's parents are not copied, and git must not look for them.
            with (self.path / "shallow").open("a") as shallow:
                shallow.write(f"{root}\n")
        if not to_copy:
            return
        pack = reader.run("pack-objects", "--quiet", "--stdout", "--window=0", feed=one_per_line(to_copy))
        if len(to_copy) > _MOST_LOOSE_OBJECTS:
            self.git.run("index-pack", "--stdin", feed=pack)
        else:
            self.git.run("unpack-objects", "-q", feed=pack)

    def edits(self, source: Source) -> bytes:
        """Return how the source's tree differs from its commit, as a patch."""
        assert source.tree is not None
        return self.reader(source).run("diff-tree", "-r", "--patch", "--binary", source.commit, source.tree)

    def check_out(self, source: Source, folder: Path) -> None:
        """Make a folder of ours hold the source. Files that are already right are not touched, so Bazel stays warm."""
        assert source.tree is not None
        worktree = Repository(folder)
        git_dir = folder / ".git"
        alternates = git_dir / "objects/info/alternates"
        if not alternates.exists():
            folder.mkdir(parents=True, exist_ok=True)
            worktree.run("init", "--quiet", "--template=")
            worktree.run("config", "core.autocrlf", "false")
        alternates.write_text(f"{self.path / 'objects'}\n")
        (git_dir / "index.lock").unlink(missing_ok=True)
        # Upstream's scripts ask git for the commit that they are building.
        for name in ("HEAD", "shallow"):
            (git_dir / name).write_text(f"{source.commit}\n")
        worktree.run("read-tree", "-u", "--reset", source.tree)
        excludes = [f"--exclude={pattern}" for pattern in _KEPT_BETWEEN_BUILDS]
        worktree.run("clean", "-ffdxq", *excludes)
        self._remove_damaged_module_locks(source, folder)

    def _remove_damaged_module_locks(self, source: Source, folder: Path) -> None:
        """Remove each lock file of Bazel's that a kill or a full disk cut short, since Bazel refuses to mend one."""
        for lock in (*folder.glob(_MODULE_LOCK), *folder.glob(f"*/{_MODULE_LOCK}")):
            if _is_json(lock):
                continue
            is_in_source = str(lock.relative_to(folder)) in self.tree(source).entries
            if not is_in_source:
                lock.unlink()


def _nul_terminated(records: Iterable[bytes]) -> bytes:
    """Return `records` as the input of a git command that was given -z."""
    return b"\0".join([*records, b""])


def _is_json(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except (ValueError, OSError, RecursionError):
        return False
    return True


def _missing_objects(repository: Repository, ids: list[str]) -> list[str]:
    """Return those of `ids` that the repository lacks, each once."""
    distinct = list(dict.fromkeys(ids))
    found = repository.object_ids(distinct)
    return [object_id for object_id, answer in zip(distinct, found, strict=True) if answer is None]
