"""Bazel's own account of the repositories that it took from outside the build folder.

A plan reads the build files, and can't follow what a macro or a repository rule works out. This catches the rest.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workbench.adapters.bazel.build import Build
from workbench.adapters.bazel.outside import belongs_to_system, is_under
from workbench.adapters.bazel.slot import stop_server
from workbench.base.storage import remove_tree

# From 7.1 on, Bazel lists in a repository's marker file each path that its rule read.
_RECORDED_PATH = re.compile(r"^(?:FILE|DIRENTS|DIRTREE):(/\S*) (?!ENOENT|DIR$)", re.MULTILINE)
# Rules link to a folder's own entries. Going deeper would mean walking all of LLVM after each edit.
_LINK_DEPTH = 2


def outside_repositories(build: Build) -> dict[str, str]:
    """Return, by a repository's name, one path that it reads and that the build's keys do not stand for."""
    base = Path(build.output_base)
    ours = [str(base), str(base / "install"), str(base.parent / "bin"), *build.checkouts]
    allowed = [*ours, *map(os.path.realpath, ours), *build.outside.trusted_folders]
    allowed += [*build.outside.watched_files, *build.outside.unwatched_files]
    found = {}
    for repository in _entries(base / "external"):
        if repository.is_symlink():
            paths = [path for path in _links(repository, 0) if not os.path.exists(f"{path}.recorded_inputs")]
        else:
            paths = [path for path in _links(repository, _LINK_DEPTH) if not belongs_to_system(path)]
        paths += _recorded_paths(base / f"external/@{repository.name}.marker")
        for path in paths:
            if not is_under(path, allowed) and not is_under(os.path.realpath(path), allowed):
                found[repository.name] = path
                break
    return found


def forget_outside_repositories(build: Build) -> None:
    """Remove what earlier builds took from outside. Bazel sets it up again only if this build needs it too."""
    names = outside_repositories(build)
    if names:
        # A warm server would go on believing that they are there.
        stop_server(Path(build.output_base))
    for name in names:
        Path(build.output_base, f"external/@{name}.marker").unlink(missing_ok=True)
        remove_tree(Path(build.output_base, "external", name))


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry for entry in entries if entry.is_symlink() or entry.is_dir()]
    return []


def _links(entry: os.DirEntry[str], depth: int) -> Iterator[str]:
    """Yield where the links at or under `entry` lead, where that exists."""
    if entry.is_symlink():
        if os.path.exists(entry.path):
            yield os.path.normpath(os.path.join(os.path.dirname(entry.path), os.readlink(entry.path)))
    elif depth:
        for inner in _entries(entry.path):
            yield from _links(inner, depth - 1)


def _recorded_paths(marker: Path) -> list[str]:
    with suppress(OSError):
        paths = [path.replace("\\s", " ") for path in _RECORDED_PATH.findall(os.fsdecode(marker.read_bytes()))]
        return [path for path in paths if not belongs_to_system(path) and not path.endswith("netrc")]
    return []
