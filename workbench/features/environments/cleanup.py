"""Freeing space: the least recently used things go first, and never what an environment or a live run needs."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from workbench.adapters.bazel.server import stop_server
from workbench.adapters.bazel.slot import Slot
from workbench.adapters.store.wheels import Entry, Store
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.storage import (
    disk_usage,
    is_locked,
    load_problem,
    locked,
    remove_tree,
    try_lock,
)
from workbench.features.environments.model import Cleanup, Removable
from workbench.features.environments.usage import Usage, find_usage

_DAY = 86_400


def plan_cleanup(home: Home, limit: int) -> Cleanup:
    """Return what must go for wheels and caches to take no more than `limit` bytes."""
    oldest_first = sorted(_all_items(home), key=lambda item: item.last_used)
    in_use = [item for item in oldest_first if item.needed_by]
    cleanup = Cleanup(
        limit,
        size=sum(item.size for item in oldest_first),
        remove=[],
        kept_in_use=sum(item.size for item in in_use),
        users=list(dict.fromkeys(item.needed_by for item in in_use)),
    )
    bytes_left = cleanup.size
    for item in oldest_first:
        if bytes_left > limit and not item.needed_by:
            cleanup.remove.append(item)
            bytes_left -= item.size
    return cleanup


def clean_up(home: Home, limit: int, announce: Callable[[Removable], None] = lambda _item: None) -> Cleanup:
    """Remove what `plan_cleanup` names, and return what went."""
    # No run can start while this lock is held, so what is found unused stays unused.
    with locked(home.locks / "gc"):
        cleanup = plan_cleanup(home, limit)
        removed = []
        for item in cleanup.remove:
            if _remove(item, announce):
                removed.append(item)
        cleanup.remove = removed
    return cleanup


def _remove(item: Removable, announce: Callable[[Removable], None]) -> bool:
    """Remove an item unless a run of another home is using its build folder. Return whether it went."""
    with ExitStack() as leases:
        if item.slot:
            lease = try_lock(Slot(item.slot).lock)
            if lease is None:
                return False
            leases.callback(os.close, lease)
        announce(item)
        for path in map(Path, item.paths):
            if item.slot:
                stop_server(path)
            remove_tree(path)
    return True


def _all_items(home: Home) -> Iterator[Removable]:
    usage = find_usage(home)
    yield from _wheel_items(Store(home), usage)
    yield from _bazel_items(home, usage)
    for programs in home.programs.glob("*"):
        yield _folder_item("compiled programs", programs, _last_modified(programs), usage.live_run)
    uv_cache = home.data / "uv-cache"
    if uv_cache.is_dir():
        last_used = _last_modified(uv_cache, *home.envs.glob("*/env.json"))
        yield Removable(
            "unpacked wheels in uv's cache", [str(uv_cache)], _unshared_size(uv_cache), last_used, usage.live_run
        )


def _folder_item(what: str, folder: Path, last_used: float, needed_by: str, slot: str = "") -> Removable:
    return Removable(what, [str(folder)], disk_usage(folder), last_used, needed_by, slot)


def _wheel_items(store: Store, usage: Usage) -> Iterator[Removable]:
    entries = store.entries()
    for entry in entries:
        last_used = store.last_used(entry)
        user = usage.wheels.get(entry.key) or usage.may_use_any_wheel
        # A live run may be about to use a wheel that it has only just downloaded.
        if not user and entry.prebuilt and last_used >= usage.live_since:
            user = usage.live_run
        yield Removable(entry.name, [str(store.path / entry.key)], entry.size, last_used, user)
    readable_keys = {entry.key for entry in entries}
    for folder in store.path.glob("*"):
        if folder.name not in readable_keys:
            yield _unreadable_wheel_item(folder, usage)


def _unreadable_wheel_item(folder: Path, usage: Usage) -> Removable:
    problem = load_problem(folder / "entry.json", Entry)
    is_missing_or_damaged = problem is None or isinstance(problem, BadInput)
    if is_missing_or_damaged:
        return _folder_item("an unfinished wheel", folder, last_used=0, needed_by=usage.live_run)
    # A newer workbench may have written it, or it may be readable again later.
    user = f"{folder.name} in the store, whose record can't be read"
    return _folder_item("a wheel whose record can't be read", folder, last_used=0, needed_by=user)


def _bazel_items(home: Home, usage: Usage) -> Iterator[Removable]:
    builders = list(usage.slots.values())
    for slot in map(Slot, (home.build / "slots").glob("*")):
        user = _user_of_slot(slot, usage)
        if user:
            builders.append(user)
        for output_base in slot.path.glob("bazel-*"):
            last_used = _last_modified(output_base, output_base / "command.log")
            yield _folder_item(f"Bazel's outputs for {slot.path.name}", output_base, last_used, user, str(slot.path))
    # Every build shares the disk cache and the downloads.
    builder = builders[0] if builders else usage.may_use_any_slot
    yield from _disk_cache_by_day(home.build / "disk-cache", builder)
    downloads = home.build / "bazel/cache"
    if downloads.is_dir():
        # Bazel needs these again for every cold build, so they count as used when any build last ran.
        last_used = _last_modified(downloads, *(home.build / "slots").glob("*/last-*.json"))
        yield _folder_item("Bazel's downloads", downloads, last_used, builder)


def _user_of_slot(slot: Slot, usage: Usage) -> str:
    if user := usage.slots.get(str(slot.path)) or usage.may_use_any_slot:
        return user
    return "another run" if is_locked(slot.lock) else ""


def _disk_cache_by_day(cache: Path, needed_by: str) -> list[Removable]:
    """Return the cache's files, as one item for each day on which any were last used.

    Bazel touches a file whenever it uses it, and runs the action again when one is gone.
    """
    items: dict[int, Removable] = {}
    for path, status in _files_under(cache):
        day = int(status.st_mtime // _DAY)
        if day not in items:
            date = time.strftime("%Y-%m-%d", time.gmtime(status.st_mtime))
            items[day] = Removable(
                f"Bazel's disk cache, last used {date}", [], size=0, last_used=0, needed_by=needed_by
            )
        item = items[day]
        item.paths.append(path)
        item.size += status.st_size
        item.last_used = max(item.last_used, status.st_mtime)
    return list(items.values())


def _unshared_size(folder: Path) -> int:
    """Return the bytes that removing `folder` frees. A file that an environment has a hard link to frees none."""
    return sum(status.st_size for _, status in _files_under(folder) if status.st_nlink == 1)


def _files_under(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each file's path and status, apart from those that a live run removes meanwhile."""
    for parent, _, names in os.walk(folder):
        for name in names:
            path = os.path.join(parent, name)
            try:
                status = os.lstat(path)
            except OSError:
                continue
            yield path, status


def _last_modified(*paths: Path) -> float:
    """Return when the newest of the paths was changed, or 0 if none exists."""
    newest = 0.0
    for path in paths:
        with suppress(OSError):
            newest = max(newest, path.stat().st_mtime)
    return newest
