"""Which GPUs this process may use."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.adapters.host import kfd, masks
from workbench.adapters.host.gpu import Gpu, Problem, ProblemId, problem
from workbench.adapters.host.rocm import Rocm
from workbench.adapters.host.rocminfo import is_cut_short, read_rocminfo
from workbench.adapters.host.sensors import Sensors
from workbench.base.errors import BadInput
from workbench.base.process import capture

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
OVERRIDE_FORM = re.compile(r"(\d{1,2})\.(\d{1,2})\.(\d{1,2})")


class GpuSource(StrEnum):
    """Where a list of GPUs was read from."""

    ROCMINFO = "rocminfo"
    KFD = "kfd"


class _Listing(NamedTuple):
    """The GPUs as their source lists them, before HIP's mask."""

    gpus: list[Gpu]
    problem: Problem | None
    source: GpuSource
    notes: list[str]


class Detection(msgspec.Struct):
    """The visible GPUs. `targets` holds those of the GPUs that are used by default."""

    gpus: list[Gpu]
    targets: list[str]
    problem: Problem | None
    read_from: GpuSource
    notes: list[str] = []
    masks_conflict: bool = False
    is_wsl: bool = False

    def summary(self) -> str:
        counts = Counter(gpu.target for gpu in self.gpus)
        return ", ".join(f"{count}× {target}" for target, count in counts.items()) or "no GPU"


def default_gpus(gpus: Sequence[Gpu]) -> list[Gpu]:
    """Return the GPUs to use when none are named. An integrated GPU is used only when there is no other."""
    return [gpu for gpu in gpus if not gpu.integrated] or list(gpus)


def targets_of(gpus: Sequence[Gpu]) -> list[str]:
    return sorted({gpu.target for gpu in gpus})


def any_count(wanted: Sequence[str]) -> int | None:
    """Return the N of `any:N`, or None where GPUs are named by their indexes."""
    if not any(name.lower().startswith("any") for name in wanted):
        return None
    found = re.fullmatch(r"any(?::([1-9][0-9]{0,3}))?", ",".join(wanted).lower())
    if found is None:
        raise BadInput(f"gpus can't be '{','.join(wanted)}'.", "Write it like any:2, or like 0,1.")
    return int(found[1] or 1)


def interchangeable_gpus(gpus: Sequence[Gpu], count: int) -> list[Gpu]:
    """Return the GPUs that `any:N` chooses among. They have one target, since the build comes before the choice."""
    usual = default_gpus(gpus)
    alike = max(([gpu for gpu in usual if gpu.target == target] for target in targets_of(usual)), key=len, default=[])
    if len(alike) < count:
        raise BadInput(f"any:{count} needs {count} GPUs of one target, and there are {len(alike)}.", "Ask for fewer.")
    return alike


def _idle_first(gpus: list[Gpu]) -> list[Gpu]:
    busy = [gpu for gpu, usage in zip(gpus, Sensors(gpus).read(), strict=True) if usage.processes]
    return sorted(gpus, key=busy.__contains__)


def choose_gpus(gpus: Sequence[Gpu], wanted: Sequence[str]) -> list[Gpu]:
    """Return the GPUs whose indexes `wanted` gives, or the default ones when it gives none.

    For `any:N` these are the likeliest for now. A run makes its real choice when it needs them.
    """
    count = any_count(wanted)
    if not wanted or not gpus:
        return default_gpus(gpus)
    if count:
        return _idle_first(interchangeable_gpus(gpus, count))[:count]
    by_index = {str(gpu.index): gpu for gpu in gpus}
    if unknown := [name for name in wanted if name not in by_index]:
        raise BadInput(f"There is no visible GPU '{unknown[0]}'.", f"Choose from: {', '.join(by_index)}.")
    return [by_index[name] for name in wanted]


def from_saved_output(output: str) -> Detection:
    """Return what a listing from rocminfo shows, such as one that was saved on another machine."""
    gpus, failure = read_rocminfo(output)
    notes = []
    if gpus and is_cut_short(output):
        notes.append("The listing is cut short, so there may be more GPUs.")
    return _detection(gpus, failure, GpuSource.ROCMINFO, notes)


def detect_gpus(rocm: Rocm | None, variables: Mapping[str, str] = os.environ, root: Path = Path("/")) -> Detection:
    """Return the GPUs that JAX would see with these variables. `root` is where /sys and /dev are."""
    listing = _list_gpus(rocm, variables, root)
    rocr_applied = listing.source == GpuSource.ROCMINFO
    gpus = masks.visible_gpus(listing.gpus, variables, rocr_applied=rocr_applied)
    masks_set = [f"{name}={variables[name]}" for name in (masks.ROCR, masks.HIP, masks.CUDA) if name in variables]

    failure = listing.problem
    driver_works = failure is None or failure.id == ProblemId.NO_GPU_AGENT
    if masks_set and driver_works and not gpus:
        failure = problem(ProblemId.GPUS_HIDDEN, " with ".join(masks_set))

    notes = _override_notes(variables)
    notes += [f"{mask} is set. Only the GPUs that it leaves are listed and used." for mask in masks_set]
    detection = _detection(gpus, failure, listing.source, notes + listing.notes)
    if listing.gpus:
        left_by_rocr = masks.left_by_rocr(listing.gpus, variables, rocr_applied=rocr_applied)
        detection.masks_conflict = masks.masks_conflict(len(left_by_rocr), variables)
    detection.is_wsl = (root / "dev/dxg").exists()
    return detection


def _list_gpus(rocm: Rocm | None, variables: Mapping[str, str], root: Path) -> _Listing:
    """Ask rocminfo, or the kernel driver where rocminfo is missing or does not run."""
    notes = []
    output = _rocminfo_output(rocm, variables)
    if output is not None:
        gpus, failure = read_rocminfo(output)
        if failure is None or failure.id != ProblemId.ROCMINFO_FAILED:
            return _Listing(gpus, failure, GpuSource.ROCMINFO, notes=[])
        notes.append(f"rocminfo did not run, so the driver's own list is used. {failure.message}")
    gpus = [_with_override(gpu, node, variables) for node, gpu in kfd.read_topology(root)]
    failure = kfd.access_problem(root)
    if failure is None and not gpus:
        failure = problem(ProblemId.NO_GPU_AGENT)
    return _Listing(gpus, failure, GpuSource.KFD, notes)


def _override_notes(variables: Mapping[str, str]) -> list[str]:
    return [
        f"{name}={value} is set, so GPUs pose as that target. Build and test with the same value."
        for name, value in variables.items()
        if name.startswith(OVERRIDE)
    ]


def _detection(gpus: list[Gpu], failure: Problem | None, source: GpuSource, notes: list[str]) -> Detection:
    used = default_gpus(gpus)
    integrated_notes = [
        f"GPU {gpu.index} ({gpu.target}) is integrated, so builds and tests leave it out unless --gpus names it."
        for gpu in gpus
        if gpu not in used
    ]
    return Detection(gpus, targets_of(used), failure, source, notes + integrated_notes)


def raw_rocminfo(rocm: Rocm | None) -> str:
    """Return what rocminfo prints, for a report."""
    text = _rocminfo_output(rocm, os.environ)
    return "rocminfo is not installed." if text is None else text


def _rocminfo_output(rocm: Rocm | None, variables: Mapping[str, str]) -> str | None:
    """Return what this ROCm's rocminfo prints, or else the one on the PATH. Return None when there is neither."""
    own = shutil.which("rocminfo", path=f"{rocm.path}/bin") if rocm else None
    program = own or shutil.which("rocminfo", path=variables.get("PATH", ""))
    if program is None:
        return None
    done = capture([program], env=variables, timeout=30)
    return (done.stdout + done.stderr).decode(errors="replace")


def _with_override(gpu: Gpu, node: int, variables: Mapping[str, str]) -> Gpu:
    """Return the GPU with the target that the runtime will report. The driver does not know of the override."""
    override = variables.get(f"{OVERRIDE}_{node}") or variables.get(OVERRIDE, "")
    found = OVERRIDE_FORM.fullmatch(override)
    if found is None:
        return gpu
    major, minor, stepping = map(int, found.groups())
    return msgspec.structs.replace(gpu, target=kfd.target_name(major, minor, stepping))
