"""Plain files that survive a kill: versioned records written by rename, and locks that die with their holder."""

import fcntl
import hashlib
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from workbench.errors import WorkbenchError
from workbench.redaction import public_json

FORMAT = 1


class Stored(msgspec.Struct, kw_only=True):
    """Anything kept on disk. `format` lets a later release migrate it."""

    format: int = FORMAT


T = TypeVar("T", bound=Stored)


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_native_id()}")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(path: Path, record: Stored) -> None:
    write_atomically(path, public_json(record) + b"\n")


def load(path: Path, kind: type[T]) -> T | None:
    """The record at `path`, or None when it is missing or damaged."""
    try:
        content = path.read_bytes()
        written_by = msgspec.json.decode(content, type=Stored).format
        if written_by > FORMAT:
            raise WorkbenchError(f"{path} was written by a newer workbench (format {written_by}).", "Upgrade this one.")
        return msgspec.json.decode(content, type=kind)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError, UnicodeDecodeError):
        return None


def digest(*parts: object) -> str:
    """A short name for a value, the same in every process."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted", enc_hook=str)).hexdigest()[:24]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def try_lock(path: Path) -> int | None:
    """Take the lock at `path` and return its descriptor, or None when another holder has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def locked(path: Path, *, shared: bool = False) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield


def remove_tree(path: Path) -> None:
    """Remove a folder of ours. Bazel leaves read-only folders, which must be opened up first."""
    import shutil

    if path.is_symlink() or path.is_file():
        path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        for parent, folders, _ in os.walk(path):
            for name in folders:
                if not (folder := Path(parent, name)).is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def disk_usage(path: Path) -> int:
    total = 0
    for parent, _, files in os.walk(path):
        for name in files:
            with suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
