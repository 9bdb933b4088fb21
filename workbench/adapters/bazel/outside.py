"""What a plan saw outside the sources, so that the build can tell whether it is still so."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

# The system's packages fill these folders. The compiler's and the platform's fingerprints stand for them in the keys.
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/proc", "/sys", "/dev")
_SYSTEM_IN_USR_LOCAL = ("/usr/local/bin", "/usr/local/sbin")


class Outside(msgspec.Struct, frozen=True):
    """The files beyond the sources that went into a build's keys. Each has a stamp, an absent one too."""

    # Bazel reads these afresh for each command, as it does rc files.
    watched_files: dict[str, str] = {}
    # Bazel does not see these change: the compiler, and files that options name.
    unwatched_files: dict[str, str] = {}
    # The build may read these, since its keys stand for them: Bazel's, the compiler's and ROCm's.
    trusted_folders: list[str] = []
    # False when the plan already knows that the wheels can't be reused.
    is_closed: bool = True


def changed_files(stamps: dict[str, str]) -> list[str]:
    """Return the files whose stamps are no longer the given ones."""
    return [path for path, stamp in stamps.items() if stamp_of(path) != stamp]


def stamp_of(path: str | Path) -> str:
    """Return a text that changes when the file is written, replaced, made or removed."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def spoiled_mark(build_folder: Path, toolchain: str) -> Path:
    """Return the file that says that Bazel's results under this name came from inputs that changed meanwhile."""
    return build_folder / "spoiled" / toolchain


def is_under(path: str | Path, folders: Iterable[str | Path]) -> bool:
    """Return whether `path` is one of the folders or lies in one, going by their names alone."""
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def belongs_to_system(path: str) -> bool:
    """Return whether the system's packages own `path`. People keep their own things in /usr/local and /usr/src."""
    if is_under(path, ("/usr/local", "/usr/src")):
        return is_under(path, _SYSTEM_IN_USR_LOCAL)
    return is_under(path, _SYSTEM)
