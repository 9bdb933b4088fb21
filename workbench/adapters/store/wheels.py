"""Wheels, each under a key of all that went into it."""

import glob
import os
import re
import shutil
import tempfile
import time
from pathlib import Path

from workbench.adapters.wheels.metadata import Wheel, dist_info, open_wheel
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.base.storage import (
    Stored,
    file_sha256,
    load,
    load_problem,
    load_to_change,
    remove_tree,
    save,
    write_atomically,
)
from workbench.base.vocabulary import Origin, WheelKind

_ENTRY_FILE = "entry.json"


class Entry(Stored, kw_only=True):
    """What the store knows about one wheel. `name` is the wheel's file name."""

    key: str
    kind: WheelKind
    name: str
    sha256: str
    size: int
    prebuilt: bool
    created: float
    # Where it came from, for people: commits, targets, or the place it was downloaded from.
    made_from: dict[str, str] = {}
    run: int | None = None

    @property
    def title(self) -> str:
        """The package and its version."""
        return " ".join(self.name.split("-")[:2])

    @property
    def commits(self) -> dict[str, str]:
        """The start of each source's commit, by the source's name."""
        found = {name: re.search(r"@([0-9a-f]{10})\b", value) for name, value in self.made_from.items()}
        return {name: commit[1] for name, commit in found.items() if commit}

    @property
    def origin(self) -> str:
        """`made_from` as one line."""
        parts = []
        for label, value in self.made_from.items():
            if not value:
                continue
            needs_no_label = label in ("place", "targets") or "@" in value
            parts.append(value if needs_no_label else f"{label} {value}")
        return ", ".join(parts)


def one_off_key() -> str:
    """Return a key that no other plan will have, for a wheel that must not be reused."""
    return os.urandom(12).hex()


class Store:
    """A folder for each key, which holds the wheel and its `entry.json`."""

    def __init__(self, home: Home) -> None:
        self.path = home.store
        self._not_kept_reasons = home.cache / "not-kept"

    def why_not_kept(self, key: str) -> str:
        """Return what the last build for `key` read that the key does not stand for, or an empty string."""
        try:
            return (self._not_kept_reasons / key).read_text(errors="replace")
        except OSError:
            return ""

    def note_not_kept(self, key: str, reason: str) -> None:
        write_atomically(self._not_kept_reasons / key, os.fsencode(reason))

    def file(self, entry: Entry) -> Path:
        return self.path.joinpath(entry.key, entry.name)

    def find(self, key: str) -> Entry | None:
        """Return the entry for `key`, if its wheel is there and has the right size."""
        entry = load(self._entry_file(key), Entry)
        if entry is None:
            return None
        try:
            size = os.path.getsize(os.path.join(self.path, entry.key, entry.name))
        except OSError:
            return None
        return entry if size == entry.size else None

    def find_whole(self, key: str) -> Entry | None:
        """Return the entry for `key`, if its wheel is still the one that was stored."""
        entry = self.find(key)
        return entry if entry and self.is_whole(entry) else None

    def entries(self) -> list[Entry]:
        """Return every entry, in no order."""
        return list(filter(None, map(self.find, self.stored_keys())))

    def stored_keys(self) -> list[str]:
        """Return every key that has a folder, whether or not its entry can be read."""
        # The folder of a wheel that is still being added starts with a dot, which the pattern leaves out.
        return glob.glob("*", root_dir=self.path)

    def problem(self, key: str) -> WorkbenchError | None:
        """Return why the entry for `key` can't be read, or None when it can be or when there is none."""
        return load_problem(self._entry_file(key), Entry)

    def last_used(self, entry: Entry) -> float:
        try:
            return os.path.getmtime(os.path.join(self.path, entry.key, _ENTRY_FILE))
        except OSError:
            return entry.created

    def is_whole(self, entry: Entry) -> bool:
        """Return whether the wheel is still the one that was stored."""
        wheel = self.file(entry)
        # Hashing 150 MB on every use would be slow, and a file that was not written to since is as it was.
        if wheel.stat().st_mtime <= entry.created:
            return True
        return file_sha256(wheel) == entry.sha256

    def use(self, entry: Entry, origin: Origin) -> Wheel:
        """Return the entry's wheel, and record that it was used now."""
        os.utime(self._entry_file(entry.key))
        return Wheel(entry.kind, str(self.file(entry)), entry.sha256, origin, entry.key)

    def add(
        self,
        key: str,
        kind: WheelKind,
        wheel: Path,
        made_from: dict[str, str],
        *,
        run: int | None,
        prebuilt: bool = False,
    ) -> Entry:
        """Copy a wheel in, and return its entry. It appears whole or not at all, and never replaces a whole one."""
        _check_archive(wheel)
        self.path.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".partial-", dir=self.path))
        try:
            copy = _copy_read_only(wheel, staging)
            status = copy.stat()
            entry = Entry(
                key=key,
                kind=kind,
                name=wheel.name,
                sha256=file_sha256(copy),
                size=status.st_size,
                prebuilt=prebuilt,
                # A file server's clock may be ahead of ours, and `is_whole` compares this with the file's time.
                created=max(time.time(), status.st_mtime),
                made_from=made_from,
                run=run,
            )
            save(staging / _ENTRY_FILE, entry)
            return self._move_into_place(staging, entry)
        finally:
            remove_tree(staging)

    def remove(self, key: str) -> None:
        # The entry goes first, so that nobody finds a wheel that is half removed.
        self._entry_file(key).unlink(missing_ok=True)
        remove_tree(self.path / key)

    def _move_into_place(self, staging: Path, entry: Entry) -> Entry:
        """Make `staging` the folder of the entry's key, and return the entry that the store then has."""
        if earlier := self.find_whole(entry.key):
            return earlier
        # This raises for an entry that a newer workbench wrote, which must not be replaced.
        load_to_change(self._entry_file(entry.key), Entry)
        self.remove(entry.key)
        (self._not_kept_reasons / entry.key).unlink(missing_ok=True)
        try:
            staging.rename(self.path / entry.key)
        except OSError:
            # Another run may have stored the same key at this very moment.
            if earlier := self.find(entry.key):
                return earlier
            raise
        return entry

    def _entry_file(self, key: str) -> Path:
        return self.path.joinpath(key, _ENTRY_FILE)


def _check_archive(wheel: Path) -> None:
    """Raise unless the file is a wheel whose paths all stay inside the folder that it is unpacked in."""
    with open_wheel(wheel) as archive:
        dist_info(archive, "METADATA")
        for name in archive.namelist():
            if name.startswith("/") or ".." in name.split("/"):
                message = f"The wheel {wheel.name} has a path that leaves its folder: {name}"
                raise WorkbenchError(message, "Build it again, or take it from a source that you trust.")


def _copy_read_only(file: Path, folder: Path) -> Path:
    """Copy a file into `folder`, and wait until the copy is on disk."""
    copy = folder / file.name
    shutil.copyfile(file, copy)
    with copy.open("rb") as opened:
        os.fsync(opened.fileno())
    copy.chmod(0o444)
    return copy
