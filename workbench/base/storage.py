"""Plain files that survive a kill: versioned records written by rename, and locks that die with their holder."""

import fcntl
import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

import msgspec

from workbench.base.errors import BadInput, NotReady, WorkbenchError
from workbench.base.json_values import decode
from workbench.base.redaction import public_json

# Changes the decoded JSON of one format, in place, into that of the next.
Migration = Callable[[dict[str, Any]], None]
_FormatNumber = Annotated[int, msgspec.Meta(ge=1)]


class Stored(msgspec.Struct, kw_only=True):
    """Anything kept on disk. Each type has its own format number.

    A new field with a default needs no new format. For any other change, append a migration to the type's own
    `MIGRATIONS`, which raises its format by one.
    """

    MIGRATIONS: ClassVar[Sequence[Migration]] = ()

    format: int = 0

    def __post_init__(self) -> None:
        self.format = self.current_format()

    @classmethod
    def current_format(cls) -> int:
        return 1 + len(cls.MIGRATIONS)

    @classmethod
    def decode(cls, content: bytes) -> Self:
        """Return the record that this JSON holds, which is in the current format."""
        return decode(content, cls)


class NewerFormat(WorkbenchError):
    """A later release of the workbench wrote the record."""

    def __init__(self, path: Path, written_in: int) -> None:
        super().__init__(f"{path} was written by a newer workbench (format {written_in}).", "Upgrade this one.")


T = TypeVar("T", bound=Stored)
# What decoding raises for a file that is cut short, or that holds something else.
_DAMAGE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a private file by rename, so that a reader sees the old content or the new, and never half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_native_id()}")
    try:
        with open(partial, "wb", opener=_open_private) as file:
            file.write(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _open_private(name: str, flags: int) -> int:
    return os.open(name, flags, 0o600)


def save(path: Path, record: Stored) -> None:
    """Write a record as JSON, without its secrets."""
    write_atomically(path, public_json(record) + b"\n")


def load(path: Path, kind: type[T]) -> T | None:
    """Return the record at `path`, or None when it is missing, damaged, unreadable or of a newer format."""
    try:
        return _decode(path, kind)
    except (OSError, NewerFormat, *_DAMAGE):
        return None


def load_to_change(path: Path, kind: type[T]) -> T | None:
    """Like `load`, but refuse a record that may be whole and that we can't read, so that it is never written over."""
    try:
        return _decode(path, kind)
    except (FileNotFoundError, NotADirectoryError, *_DAMAGE):
        return None


def load_problem(path: Path, kind: type[T]) -> WorkbenchError | None:
    """Return why the record at `path` can't be loaded, or None when it can be or when there is none."""
    try:
        _decode(path, kind)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except NewerFormat as error:
        return error
    except OSError as error:
        return NotReady(f"{path} can't be read: {error.strerror}.", "Check its permissions and its filesystem.")
    except _DAMAGE:
        return damaged(path)
    return None


def load_problems(paths: Iterable[Path], kind: type[T]) -> dict[Path, WorkbenchError]:
    """Return the problem of each of these records that can't be loaded."""
    return {path: problem for path in sorted(paths) if (problem := load_problem(path, kind))}


def damaged(path: Path) -> BadInput:
    return BadInput(f"{path} is damaged.", f"The other files in {path.parent} can still be read.")


class _FormatOnly(msgspec.Struct):
    format: _FormatNumber = 1


def refuse_newer_lines(path: Path, first_line: bytes, current_format: int) -> None:
    """Raise NewerFormat when the first line of a file of JSON lines says that a later release wrote the file."""
    with suppress(*_DAMAGE):
        written_in = msgspec.json.decode(first_line, type=_FormatOnly).format
        if written_in > current_format:
            raise NewerFormat(path, written_in)


def _decode(path: Path, kind: type[T]) -> T:
    """Read a record, and migrate it from the format that it was written in to the current one."""
    with open(path, "rb", buffering=0) as file:
        content = file.read()
    written_in = decode(content, _FormatOnly).format
    if written_in > kind.current_format():
        raise NewerFormat(path, written_in)
    if migrations := kind.MIGRATIONS[written_in - 1 :]:
        content = _migrated(content, migrations)
    return kind.decode(content)


def _migrated(content: bytes, migrations: Sequence[Migration]) -> bytes:
    fields = msgspec.json.decode(content)
    try:
        for migrate in migrations:
            migrate(fields)
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        # A migration works on fields that nothing has checked yet.
        raise msgspec.ValidationError("It is no record of the format that it names.") from error
    return msgspec.json.encode(fields)


def digest(*parts: object) -> str:
    """Return a short hash of these values, which is the same in every process."""
    # It loads OpenSSL, which listing runs should not wait for.
    import hashlib

    try:
        encoded = msgspec.json.encode(parts, order="sorted", enc_hook=str)
    except UnicodeEncodeError:
        # JSON can't hold a file name that is not UTF-8.
        encoded = ascii(parts).encode()
    return hashlib.sha256(encoded).hexdigest()[:24]


def file_sha256(path: Path) -> str:
    import hashlib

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
    """Return whether a process holds the exclusive lock at `path`."""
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
    """Wait for the lock at `path`, and hold it for the `with` block."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield


def remove_tree(path: Path) -> None:
    """Remove a folder, a file or a link of ours, if it exists."""
    if path.is_symlink() or path.is_file():
        path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        # Bazel leaves read-only folders, which no function of the standard library removes.
        _make_folders_writable(path)
        shutil.rmtree(path)


def _make_folders_writable(root: Path) -> None:
    root.chmod(stat.S_IRWXU)
    for parent, names, _ in os.walk(root):
        for name in names:
            folder = Path(parent, name)
            if not folder.is_symlink():
                folder.chmod(stat.S_IRWXU)


def disk_usage(path: Path) -> int:
    """Return the total size in bytes of the files under `path`. Links are not followed."""
    total = 0
    for parent, _, files in os.walk(path):
        for name in files:
            with suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
