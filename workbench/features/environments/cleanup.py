"""Freeing space: the least recently used things go first, and never what an environment or a live run needs."""

import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from workbench.adapters.bazel.slot import Slot, stop_server
from workbench.adapters.envs.environment import EnvState
from workbench.adapters.store.wheels import Entry, Store
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.storage import (
    disk_usage,
    is_locked,
    load_problem,
    load_problems,
    locked,
    remove_tree,
    try_lock,
)
from workbench.engine.records.folder import RunFolder, recorded_runs
from workbench.engine.records.plan import stored_plan
from workbench.features.environments.inventory import wheel_users
from workbench.features.environments.model import Cleanup, Item
from workbench.features.wheels.model import WheelsPlan

_DAY = 86_400
_KEY = re.compile(r"\b[0-9a-f]{24}\b")


def plan_cleanup(home: Home, limit: int) -> Cleanup:
    items = sorted(_items(home), key=lambda item: item.last_used)
    cleanup = Cleanup(limit, sum(item.size for item in items), [], sum(item.size for item in items if item.needed_by))
    cleanup.users = list(dict.fromkeys(item.needed_by for item in items if item.needed_by))
    left = cleanup.size
    for item in items:
        if left > limit and not item.needed_by:
            cleanup.remove.append(item)
            left -= item.size
    return cleanup


def clean_up(home: Home, limit: int, announce: Callable[[Item], None] = lambda _item: None) -> Cleanup:
    """No run can start meanwhile, so what is found unused stays unused."""
    with locked(home.locks / "gc"):
        cleanup = plan_cleanup(home, limit)
        for item in list(cleanup.remove):
            # Another home may share the build folder.
            lease = try_lock(Slot(item.slot).lock) if item.slot else None
            if item.slot and lease is None:
                cleanup.remove.remove(item)
                continue
            announce(item)
            for path in map(Path, item.paths):
                if item.slot:
                    stop_server(path)
                remove_tree(path)
            if lease is not None:
                os.close(lease)
    return cleanup


class _Needs(msgspec.Struct):
    """Who needs what. Each value names a user, such as "run 7"."""

    wheels: dict[str, str] = {}
    slots: dict[str, str] = {}
    # One live run, and when the first of them began.
    busy: str = ""
    busy_since: float = math.inf
    # A user whose record can't be read, and that may need any wheel or any build folder.
    any_wheel: str = ""
    any_slot: str = ""


def _find_needs(home: Home) -> _Needs:
    users = wheel_users(home, with_previous=True)
    needs = _Needs({key: f"the environment '{names[0]}'" for key, names in users.items()})
    for file in load_problems(home.envs.glob("*/env.json"), EnvState):
        needs.any_wheel = f"the environment '{file.parent.name}', whose record can't be read"
    for folder in recorded_runs(home):
        record = folder.read()
        if record is None:
            _add_unreadable_run(needs, folder)
        elif record.is_live:
            _add_live_run(needs, folder, record.created)
            needs.wheels |= {wheel.key: f"run {folder.id}" for wheel in record.wheels}
    return needs


def _add_live_run(needs: _Needs, folder: RunFolder, created: float) -> None:
    user = f"run {folder.id}"
    needs.busy, needs.busy_since = needs.busy or user, min(needs.busy_since, created)
    try:
        planned = stored_plan(folder)[WheelsPlan]
    except BadInput:
        needs.any_wheel = needs.any_slot = f"{user}, whose plan can't be read"
        return
    needs.wheels |= {wheel.key: user for wheel in planned.wheels}
    if planned.builds:
        needs.slots[planned.slot] = user


def _add_unreadable_run(needs: _Needs, folder: RunFolder) -> None:
    """Keep every wheel that the run's files name, and take it for live while it has a worker or a Slurm job."""
    user = f"run {folder.id}, whose record can't be read"
    for file in (folder.record_file, folder.plan_file):
        try:
            needs.wheels |= dict.fromkeys(_KEY.findall(file.read_text(errors="replace")), user)
        except FileNotFoundError:
            pass
        except OSError:
            needs.any_wheel = user
    if folder.may_be_live():
        _add_live_run(needs, folder, created=0)


def _items(home: Home) -> Iterator[Item]:
    needs = _find_needs(home)
    yield from _wheel_items(Store(home), needs)
    yield from _bazel_items(home, needs)
    for programs in home.programs.glob("*"):
        yield Item("compiled programs", [str(programs)], disk_usage(programs), _changed(programs), needs.busy)
    if (unpacked := home.data / "uv-cache").is_dir():
        used = max(map(_changed, (unpacked, *home.envs.glob("*/env.json"))))
        yield Item("unpacked wheels in uv's cache", [str(unpacked)], _unshared_size(unpacked), used, needs.busy)


def _wheel_items(store: Store, needs: _Needs) -> Iterator[Item]:
    entries = store.entries()
    for entry in entries:
        user = needs.wheels.get(entry.key) or needs.any_wheel
        # A live run may be about to use a wheel that it has only just downloaded.
        if entry.prebuilt and store.last_used(entry) >= needs.busy_since:
            user = user or needs.busy
        yield Item(entry.name, [str(store.path / entry.key)], entry.size, store.last_used(entry), user)
    whole = {entry.key for entry in entries}
    for path in store.path.glob("*"):
        if path.name in whole:
            continue
        problem = load_problem(path / "entry.json", Entry)
        # A damaged entry is of use to nobody. A newer one is, and so is one that can't be read for now.
        if problem and not isinstance(problem, BadInput):
            user = f"{path.name} in the store, whose record can't be read"
            yield Item("a wheel whose record can't be read", [str(path)], disk_usage(path), 0, user)
        else:
            yield Item("an unfinished wheel", [str(path)], disk_usage(path), 0, needs.busy)


def _bazel_items(home: Home, needs: _Needs) -> Iterator[Item]:
    slots_in_use = dict(needs.slots)
    for slot in map(Slot, (home.build / "slots").glob("*")):
        user = slots_in_use.get(str(slot.path)) or needs.any_slot or ("another run" if is_locked(slot.lock) else "")
        slots_in_use |= {str(slot.path): user} if user else {}
        for base in slot.path.glob("bazel-*"):
            used = max(map(_changed, (base, base / "command.log")))
            yield Item(
                f"Bazel's outputs for {slot.path.name}", [str(base)], disk_usage(base), used, user, str(slot.path)
            )
    building = next(iter(slots_in_use.values()), needs.any_slot)
    yield from _cache_by_day(home.build / "disk-cache", building)
    if (downloads := home.build / "bazel/cache").is_dir():
        # Bazel needs these again for every cold build, so they count as used when any build last ran.
        used = max(map(_changed, (downloads, *(home.build / "slots").glob("*/last-*.json"))))
        yield Item("Bazel's downloads", [str(downloads)], disk_usage(downloads), used, building)


def _cache_by_day(cache: Path, needed_by: str) -> Iterator[Item]:
    """Bazel touches an entry whenever it uses it, and runs the action again when one is gone."""
    days: dict[int, Item] = {}
    for parent, _, names in os.walk(cache):
        for path in (os.path.join(parent, name) for name in names):
            with suppress(OSError):
                found = os.lstat(path)
                day = int(found.st_mtime // _DAY)
                label = f"Bazel's disk cache, last used {time.strftime('%Y-%m-%d', time.gmtime(day * _DAY))}"
                item = days.setdefault(day, Item(label, [], 0, 0, needed_by))
                item.paths.append(path)
                item.size += found.st_size
                item.last_used = max(item.last_used, found.st_mtime)
    return iter(days.values())


def _unshared_size(folder: Path) -> int:
    """A file that an environment links to takes no space of its own."""
    files = (os.lstat(os.path.join(parent, name)) for parent, _, names in os.walk(folder) for name in names)
    return sum(found.st_size for found in files if found.st_nlink == 1)


def _changed(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0.0
