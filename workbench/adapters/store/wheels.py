"""Wheels, each under a key of all that went into it."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from workbench.adapters.wheels.metadata import Wheel, dist_info, open_wheel
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.base.storage import Stored, file_sha256, load, load_to_change, remove_tree, save, write_atomically
from workbench.base.vocabulary import Origin, WheelKind


class Entry(Stored, kw_only=True):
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
        return " ".join(self.name.split("-")[:2])

    @property
    def origin(self) -> str:
        words = [
            value if name in ("place", "targets") or "@" in value else f"{name} {value}"
            for name, value in self.made_from.items()
            if value
        ]
        return ", ".join(words)


def one_off_key() -> str:
    """Return a key that no other plan will have, for a wheel that must not be reused."""
    return os.urandom(12).hex()


class Store:
    def __init__(self, home: Home) -> None:
        self.path = home.store
        self._reasons = home.cache / "not-kept"

    def why_not_kept(self, key: str) -> str:
        """Return what the last build for `key` read that the key does not stand for, or nothing."""
        with suppress(OSError):
            return (self._reasons / key).read_text(errors="replace")
        return ""

    def note_not_kept(self, key: str, reason: str) -> None:
        write_atomically(self._reasons / key, os.fsencode(reason))

    def file(self, entry: Entry) -> Path:
        return self.path / entry.key / entry.name

    def find(self, key: str) -> Entry | None:
        entry = load(self.path / key / "entry.json", Entry)
        with suppress(OSError):
            if entry and self.file(entry).stat().st_size == entry.size:
                return entry
        return None

    def find_whole(self, key: str) -> Entry | None:
        """The entry, if its wheel is still the one that was stored."""
        entry = self.find(key)
        return entry if entry and self.is_whole(entry) else None

    def entries(self) -> list[Entry]:
        """Most recently used first."""
        found = filter(None, (self.find(folder.name) for folder in self.path.glob("[!.]*")))
        return sorted(found, key=self.last_used, reverse=True)

    def last_used(self, entry: Entry) -> float:
        with suppress(OSError):
            return (self.path / entry.key / "entry.json").stat().st_mtime
        return entry.created

    def is_whole(self, entry: Entry) -> bool:
        """Hashing 150 MB on every use would be slow, and a file that was not written to since is as it was."""
        return self.file(entry).stat().st_mtime <= entry.created or file_sha256(self.file(entry)) == entry.sha256

    def use(self, entry: Entry, origin: Origin) -> Wheel:
        os.utime(self.path / entry.key / "entry.json")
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
        """Copy a wheel in. It appears whole or not at all."""
        with open_wheel(wheel) as archive:
            dist_info(archive, "METADATA")
            if outside := [name for name in archive.namelist() if name.startswith("/") or ".." in name.split("/")]:
                message = f"The wheel {wheel.name} has a path that leaves its folder: {outside[0]}"
                raise WorkbenchError(message, "Build it again, or take it from a source that you trust.")
        self.path.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(prefix=".partial-", dir=self.path))
        try:
            copy = Path(shutil.copyfile(wheel, partial / wheel.name))
            with copy.open("rb") as file:
                os.fsync(file.fileno())
            copy.chmod(0o444)
            written = copy.stat()
            entry = Entry(
                key=key, kind=kind, name=wheel.name, sha256=file_sha256(copy), size=written.st_size, prebuilt=prebuilt,
                created=max(time.time(), written.st_mtime), made_from=made_from, run=run,
            )  # fmt: skip
            save(partial / "entry.json", entry)
            if earlier := self.find_whole(key):
                return earlier
            # An entry that a newer workbench wrote is refused, and not replaced.
            load_to_change(self.path / key / "entry.json", Entry)
            self.remove(key)
            (self._reasons / key).unlink(missing_ok=True)
            try:
                partial.rename(self.path / key)
            except OSError:
                # Another run stored the same key at this very moment.
                if (earlier := self.find(key)) is None:
                    raise
                return earlier
            return entry
        finally:
            remove_tree(partial)

    def remove(self, key: str) -> None:
        (self.path / key / "entry.json").unlink(missing_ok=True)
        remove_tree(self.path / key)
