"""From profile files to one table of kernels, with the steps and the devices that share their time."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean, multimode
from typing import NamedTuple

from workbench.base.errors import BadInput, suggest
from workbench.base.text import counted
from workbench.features.trace.cpu_time import cpu_launches
from workbench.features.trace.files import WHAT_IS_TAKEN, Found, find_profiles, read_recording
from workbench.features.trace.model import Kernel, Profile
from workbench.features.trace.recording import Label, Launches, Recording

_PICOSECONDS_IN_A_SECOND = 1e12
_IN_CONTROL_FLOW = re.compile(r"(?:^|/)(?:while|cond)(?:/|$)")


class _Device(NamedTuple):
    launches: Launches
    # How often it executed each module.
    executions: dict[str, int]


def read_profile(place: Path, *, module: str = "", steps: int | None = None) -> Profile:
    """Read a profile file, or those of all processes under a folder.

    With `module`, only the modules whose names hold it count. `steps` overrules the number that the profile suggests.
    """
    found = find_profiles(place) if place.is_dir() else Found([place], [])
    if not found.files:
        raise BadInput(f"{place} holds no profile.", WHAT_IS_TAKEN)
    recordings = [read_recording(file) for file in found.files]
    is_gpu = any(recording.has_gpu_kernels for recording in recordings)
    devices = [device for each in recordings for device in (_gpus(each) if is_gpu else _cpus(each))]
    if not devices:
        raise _no_kernels(place, recordings)
    if module:
        devices = _only_module(devices, module)
    step_module = _step_module(devices)
    executions = [device.executions[step_module] for device in devices if step_module in device.executions]
    steps = steps or round(mean(executions))
    return Profile(
        platform="GPU" if is_gpu else "CPU",
        module=step_module,
        devices=len(executions),
        steps=steps,
        kernels=_kernels(devices, step_module, steps, steps * len(executions)),
        files=[str(file) for file in found.files],
        warnings=_warnings(found, recordings),
    )


def _gpus(recording: Recording) -> list[_Device]:
    return [_Device(launches, _estimate_executions(launches)) for launches in recording.gpus.values() if launches]


def _cpus(recording: Recording) -> list[_Device]:
    """The CPU's events say which execution they belong to, except in old releases."""
    devices = []
    for launches in cpu_launches(recording).values():
        estimates = _estimate_executions(launches)
        devices.append(
            _Device(launches, {name: len(recording.cpu_runs[name]) or estimates[name] for name in estimates})
        )
    return devices


def _estimate_executions(launches: Launches) -> dict[str, int]:
    """Return how often each module ran. Most kernels outside its loops and branches are launched once each time."""
    counts: defaultdict[str, list[int]] = defaultdict(list)
    counts_outside_loops: defaultdict[str, list[int]] = defaultdict(list)
    for label, durations in launches.items():
        counts[label.module].append(len(durations))
        if label.scope and not _IN_CONTROL_FLOW.search(label.scope):
            counts_outside_loops[label.module].append(len(durations))
    executions = {module: min(multimode(counts_outside_loops[module]) or counts[module]) for module in counts}
    # Nothing tells the steps of kernels that belong to no module.
    return executions | {"": 1} if "" in executions else executions


def _only_module(devices: list[_Device], wanted: str) -> list[_Device]:
    names = sorted({name for device in devices for name in device.executions if name})
    chosen = [wanted] if wanted in names else [name for name in names if wanted in name]
    if not chosen:
        raise BadInput(f"The profile has no module '{wanted}'.", suggest(wanted, names, "Leave --module out."))
    narrowed = []
    for device in devices:
        launches = defaultdict(list, {label: each for label, each in device.launches.items() if label.module in chosen})
        narrowed.append(_Device(launches, {name: count for name, count in device.executions.items() if name in chosen}))
    return narrowed


def _step_module(devices: list[_Device]) -> str:
    """Return the module that takes most time among those that ran repeatedly. Setting up can outlast a few steps."""
    time: Counter[str] = Counter()
    for device in devices:
        for label, durations in device.launches.items():
            time[label.module] += sum(durations)
    modules = [name for name in time if name] or [""]
    slowest = max(modules, key=time.__getitem__)
    repeated = [name for name in modules if any(device.executions.get(name, 0) > 1 for device in devices)]
    slowest_repeated = max(repeated, key=time.__getitem__, default=slowest)
    # A helper such as jit_convert_element_type also runs repeatedly, and is no step.
    return slowest_repeated if time[slowest_repeated] >= time[slowest] / 20 else slowest


def _kernels(devices: list[_Device], step_module: str, steps: int, shares: int) -> list[Kernel]:
    calls: Counter[Label] = Counter()
    time: Counter[Label] = Counter()
    in_steps = set()
    for device in devices:
        for label, durations in device.launches.items():
            calls[label] += len(durations)
            time[label] += sum(durations)
            repeats = device.executions[label.module] if label.module else len(durations)
            if label.module == step_module or repeats >= steps:
                in_steps.add(label)
    kernels = []
    for label, picoseconds in time.most_common():
        seconds = picoseconds / _PICOSECONDS_IN_A_SECOND
        kernels.append(Kernel(*label, calls[label], seconds, seconds / shares, label in in_steps))
    return kernels


def _warnings(found: Found, recordings: list[Recording]) -> list[str]:
    warnings = list(dict.fromkeys(warning for recording in recordings for warning in recording.warnings))
    if found.older:
        left_out = counted(len(found.older), "older capture")
        warnings.append(f"This is the newest capture, without {left_out} such as {found.older[-1]}")
    return warnings


def _no_kernels(place: Path, recordings: list[Recording]) -> BadInput:
    fix = "Profile a stretch in which the program runs, and wait for its results with jax.block_until_ready."
    if any(recording.gpus for recording in recordings):
        fix += " If it did run, the ROCm profiler recorded nothing: look for its errors in the program's log."
    return BadInput(f"The profile in {place} has no GPU kernel, and no operation of XLA on the CPU.", fix)
