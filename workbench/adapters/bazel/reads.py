"""Bazel's own account of the repositories that it took from outside the build folder.

A plan reads the build files, and can't follow what a macro or a repository rule works out. This catches the rest.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from workbench.adapters.bazel.build import Build
from workbench.adapters.bazel.outside import belongs_to_system, is_under
from workbench.adapters.bazel.server import stop_server
from workbench.base.storage import remove_tree

# From 7.1 on, Bazel lists in a repository's marker file each path that its rule read.
_RECORDED_PATH = re.compile(r"^(?:FILE|DIRENTS|DIRTREE):(/\S*) (?!ENOENT|DIR$)", re.MULTILINE)
# Rules link to a folder's own entries. Going deeper would mean walking all of LLVM after each edit.
_LINK_DEPTH = 2


def outside_repositories(build: Build) -> dict[str, str]:
    """Return, by a repository's name, one path that it reads and that the build's keys do not stand for."""
    output_base = Path(build.output_base)
    allowed = _allowed_paths(build)
    found = {}
    for repository in _folders_and_links(output_base / "external"):
        paths = _linked_paths(repository) + _recorded_paths(_marker_file(output_base, repository.name))
        for path in paths:
            if not is_under(path, allowed) and not is_under(os.path.realpath(path), allowed):
                found[repository.name] = path
                break
    return found


def forget_outside_repositories(build: Build) -> None:
    """Remove what earlier builds took from outside. Bazel sets it up again only if this build needs it too."""
    output_base = Path(build.output_base)
    names = outside_repositories(build)
    if names:
        # A warm server would go on believing that they are there.
        stop_server(output_base)
    for name in names:
        _marker_file(output_base, name).unlink(missing_ok=True)
        remove_tree(output_base / "external" / name)


def _allowed_paths(build: Build) -> list[str]:
    """Return the files and folders that are the build's own, or that its keys stand for."""
    output_base = Path(build.output_base)
    ours = [str(output_base), str(output_base / "install"), str(output_base.parent / "bin"), *build.checkouts]
    ours_resolved = [os.path.realpath(path) for path in ours]
    outside = build.outside
    return [*ours, *ours_resolved, *outside.trusted_folders, *outside.watched_files, *outside.unwatched_files]


def _marker_file(output_base: Path, repository: str) -> Path:
    return output_base / f"external/@{repository}.marker"


def _linked_paths(repository: os.DirEntry[str]) -> list[str]:
    """Return what a repository is a link to, or what its files link to beyond the system's folders."""
    targets = _link_targets(repository, _LINK_DEPTH)
    if repository.is_symlink():
        # A folder with such a file beside it is in Bazel's own cache of repository contents.
        return [path for path in targets if not os.path.exists(f"{path}.recorded_inputs")]
    return [path for path in targets if not belongs_to_system(path)]


def _folders_and_links(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if entry.is_symlink() or entry.is_dir()]
    except OSError:
        return []


def _link_targets(entry: os.DirEntry[str], depth: int) -> Iterator[str]:
    """Yield where the links at `entry` or up to `depth` levels under it lead, unless they are broken."""
    if entry.is_symlink():
        if os.path.exists(entry.path):
            target = os.path.join(os.path.dirname(entry.path), os.readlink(entry.path))
            yield os.path.normpath(target)
    elif depth > 0:
        for child in _folders_and_links(entry.path):
            yield from _link_targets(child, depth - 1)


def _recorded_paths(marker: Path) -> list[str]:
    """Return the paths that a marker file lists, apart from the system's and from logins for downloads."""
    try:
        text = os.fsdecode(marker.read_bytes())
    except OSError:
        return []
    # Bazel writes a space in a path as \s.
    paths = [path.replace("\\s", " ") for path in _RECORDED_PATH.findall(text)]
    return [path for path in paths if not belongs_to_system(path) and not path.endswith("netrc")]
