"""Taking a wheel into a run, once it has been built or downloaded."""

import tempfile
from pathlib import Path

from workbench.adapters.store.wheels import Entry, Store
from workbench.adapters.upstream.workarounds import workaround_named
from workbench.adapters.wheels.metadata import Wheel, open_wheel
from workbench.adapters.wheels.repack import repack
from workbench.base.storage import digest
from workbench.base.vocabulary import WheelKind
from workbench.engine.runs.context import RunContext
from workbench.features.wheels import wheel_checks
from workbench.features.wheels.model import PlannedWheel


def take_wheel(context: RunContext, wheel: Wheel) -> None:
    context.record.wheels.append(wheel)
    context.record.wheels.sort(key=lambda added: list(WheelKind).index(added.kind))
    context.console.say(f"{wheel.kind}: {Path(wheel.file).name} ({wheel.origin})")
    wheel_checks.check_targets(context.plan, wheel, context.console)
    wheel_checks.check_platform_tag(context.plan, wheel, context.console)


def patched_copy(store: Store, entry: Entry, planned: PlannedWheel) -> Entry:
    """Return a stored copy of a prebuilt wheel with the plan's workarounds in it, or the wheel if it needs none."""
    for workaround in map(workaround_named, planned.workarounds):
        key = digest(entry.sha256, workaround)
        if patched := store.find_whole(key):
            entry = patched
            continue
        with open_wheel(store.file(entry)) as wheel:
            present = set(wheel.namelist()) & set(workaround.wheel_files)
            edits = {name: content for name in present if (content := workaround.edited(wheel.read(name)))}
        if edits:
            with tempfile.TemporaryDirectory() as scratch:
                copy = repack(store.file(entry), Path(scratch), edits)
                made_from = entry.made_from | {"workaround": workaround.id}
                entry = store.add(key, entry.kind, copy, made_from, run=None, prebuilt=True)
    return entry
