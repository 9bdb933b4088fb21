"""What takes space in the home, and what gc does about it."""

from pathlib import Path

import msgspec

from workbench.adapters.store.wheels import Entry
from workbench.base.text import size


class StoredWheel(msgspec.Struct):
    entry: Entry
    file: Path
    last_used: float
    # The names of the environments that hold it.
    environments: list[str]


class Removable(msgspec.Struct):
    """One thing that gc can remove: a wheel, a cache or a run."""

    what: str
    paths: list[str]
    size: int
    last_used: float
    # Why it must stay, if it must.
    needed_by: str = ""
    # The build folder that it is in, which must be leased before anything in it is removed.
    slot: str = ""

    def label(self) -> str:
        return f"{self.what} ({size(self.size)})"


class Cleanup(msgspec.Struct):
    """What must go for wheels and caches to fit `limit`. `size` is what they take before that, in bytes."""

    limit: int
    size: int
    remove: list[Removable]
    kept_in_use: int
    # The environments and runs that need the bytes that are kept in use.
    users: list[str] = []

    @property
    def freed(self) -> int:
        return sum(item.size for item in self.remove)


class Folder(msgspec.Struct):
    path: str
    size: int


class Leftover(msgspec.Struct):
    """One kind of thing that is never removed unasked. `folders` are largest first."""

    what: str
    size: int
    count: int
    how_to_remove: str = msgspec.field(name="how")
    folders: list[Folder]
