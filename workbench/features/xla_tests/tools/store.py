"""Keeping a built tool apart from Bazel's outputs, which the next build writes over."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from workbench.base.settings import Home
from workbench.base.storage import remove_tree

# In a tool's folder, the link to its program.
PROGRAM = "run"
_PASSING = "edited"


def tool_folder(home: Home, label: str, key: str, *, is_passing: bool) -> Path:
    """A tool that `is_passing` comes from edits. Only the last of those is kept, as each may take a gigabyte."""
    name = re.sub(r"[^\w-]", "_", label.rpartition(":")[2])
    return home.data / "xla-tools" / f"{name}.{_PASSING if is_passing else 'commit'}.{key}"


def store_tool(program: Path, folder: Path, build_folder: Path) -> None:
    """Copy the program, and its runfiles with their shared libraries. What is not in `build_folder` stays a link."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        partial = Path(scratch, "tool")
        partial.mkdir()
        copies = {program.resolve(): Path(shutil.copy2(program, partial))}
        runfiles = Path(f"{program}.runfiles")
        for parent, folders, files in os.walk(runfiles):
            links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
            for name in (*files, *links):
                file = Path(parent, name)
                _copy(file, partial / file.relative_to(program.parent), build_folder.resolve(), copies)
        # A program finds its runfiles by the name that it was started with.
        if program.name != PROGRAM:
            (partial / PROGRAM).symlink_to(program.name)
            (partial / f"{PROGRAM}.runfiles").symlink_to(runfiles.name)
        if f".{_PASSING}." in folder.name:
            for earlier in folder.parent.glob(f"{folder.stem}.*"):
                remove_tree(earlier)
        partial.rename(folder)


def _copy(file: Path, target: Path, build_folder: Path, copies: dict[Path, Path]) -> None:
    real = file.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    if file.name == "MANIFEST":
        # It names Bazel's own copies, and without it the folder is used.
        return
    if real in copies:
        target.symlink_to(os.path.relpath(copies[real], target.parent))
    elif not real.is_relative_to(build_folder):
        target.symlink_to(real)
    elif real.is_dir():
        shutil.copytree(real, target, ignore_dangling_symlinks=True)
    elif real.exists():
        copies[real] = Path(shutil.copy2(real, target))
