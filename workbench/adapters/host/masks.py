"""The variables that hide GPUs. ROCR's applies first, then HIP's to what is left."""

from collections.abc import Mapping, Sequence

import msgspec

from workbench.adapters.host.gpu import Gpu

ROCR = "ROCR_VISIBLE_DEVICES"
HIP = "HIP_VISIBLE_DEVICES"
CUDA = "CUDA_VISIBLE_DEVICES"


def hip_mask(variables: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the name and value of the mask that HIP obeys. It takes CUDA's when its own is unset or empty."""
    for name in (HIP, CUDA):
        if variables.get(name):
            return name, variables[name]
    return None


def visible_gpus(listed: Sequence[Gpu], variables: Mapping[str, str], *, rocr_applied: bool) -> list[Gpu]:
    """Return the GPUs that JAX would see, numbered as it would number them.

    `rocr_applied` says that ROCR's mask has shortened `listed` already, as it has when rocminfo made the list.
    """
    gpus = left_by_rocr(listed, variables, rocr_applied=rocr_applied)
    if hip_mask(variables):
        gpus = _select(gpus, _hip_entries(variables), repeat_ends_list=False)
    return [msgspec.structs.replace(gpu, index=index) for index, gpu in enumerate(gpus)]


def left_by_rocr(listed: Sequence[Gpu], variables: Mapping[str, str], *, rocr_applied: bool) -> list[Gpu]:
    """Return the GPUs that ROCR's mask leaves, each with the `device` that selects it in that mask."""
    if ROCR not in variables:
        return [msgspec.structs.replace(gpu, device=str(gpu.index)) for gpu in listed]
    entries = _entries(variables[ROCR])
    if not rocr_applied:
        listed = _select(listed, entries, repeat_ends_list=True)
    return [msgspec.structs.replace(gpu, device=entry) for entry, gpu in zip(entries, listed, strict=False)]


def mask_for(devices: Sequence[str]) -> dict[str, str]:
    """Return the variables that show a process exactly these devices, and that agree with each other."""
    return {ROCR: ",".join(devices), HIP: ",".join(str(index) for index in range(len(devices)))}


def masks_conflict(listed_by_rocr: int, variables: Mapping[str, str]) -> bool:
    """Return whether HIP's mask names a GPU beyond the number that ROCR's mask leaves."""
    # int() refuses a very long number, and float() does not.
    return any(entry.isdecimal() and float(entry) >= listed_by_rocr for entry in _hip_entries(variables))


def _hip_entries(variables: Mapping[str, str]) -> list[str]:
    mask = hip_mask(variables)
    if mask is None:
        return []
    _name, value = mask
    return _entries(value)


def _entries(mask: str) -> list[str]:
    return [entry.strip() for entry in mask.split(",")] if mask.strip() else []


def _select(gpus: Sequence[Gpu], entries: list[str], *, repeat_ends_list: bool) -> list[Gpu]:
    """Return the GPUs that a mask's entries name, up to the first entry that names none, as the runtimes do."""
    chosen: list[Gpu] = []
    for entry in entries:
        gpu = _gpu_named(entry, gpus)
        if gpu is None:
            break
        if gpu not in chosen:
            chosen.append(gpu)
        elif repeat_ends_list:
            break
    return chosen


def _gpu_named(entry: str, gpus: Sequence[Gpu]) -> Gpu | None:
    """Return the GPU at the position that `entry` gives, or the first whose UUID starts with it."""
    is_uuid = entry.upper().startswith("GPU-")
    for position, gpu in enumerate(gpus):
        if entry == str(position) or (is_uuid and gpu.uuid.upper().startswith(entry.upper())):
            return gpu
    return None
