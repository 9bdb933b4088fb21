"""Setting packages aside before an install replaces them, so that they can be put back exactly."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from workbench.adapters.envs.environment import Installed
from workbench.base.storage import remove_tree


class Backup:
    """A folder of packages. Each is a folder of its own, which holds the package's files under their absolute paths."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def names(self) -> list[str]:
        return sorted(folder.name for folder in self.path.glob("[!.]*"))

    def keep(self, name: str, installed: Installed) -> None:
        """Back up a package. Installers unlink a file before they write it, so a hard link serves as a copy."""
        partial = self.path / ".partial"
        remove_tree(partial)
        partial.mkdir(parents=True)
        for file in installed.files():
            if os.path.lexists(file):
                _link_or_copy(file, partial / file.relative_to("/"))
        remove_tree(self.path / name)
        partial.rename(self.path / name)

    def put_back(self) -> None:
        """Return every file of the backup to its place, over whatever is there now."""
        for name in self.names:
            for file in (self.path / name).rglob("*"):
                if file.is_symlink() or not file.is_dir():
                    place = "/" / file.relative_to(self.path / name)
                    place.unlink(missing_ok=True)
                    _link_or_copy(file, place)

    def discard(self) -> None:
        remove_tree(self.path)


def remove_files(files: Iterable[Path], site: Path) -> None:
    """Remove the files, and the folders in `site` that this empties, which Python would import as packages."""
    folders: set[Path] = set()
    for file in files:
        with suppress(OSError):
            file.unlink()
        folders.update(folder for folder in file.parents if folder.is_relative_to(site) and folder != site)
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            if os.listdir(folder) == ["__pycache__"]:
                remove_tree(folder / "__pycache__")
            folder.rmdir()


def _link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        # The user's environment may be on another filesystem than the home.
        shutil.copy2(source, target, follow_symlinks=False)
