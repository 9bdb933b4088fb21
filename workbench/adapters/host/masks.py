"""The variables that hide GPUs. ROCR's applies first, then HIP's to what is left."""

from collections.abc import Mapping, Sequence

import msgspec

from workbench.adapters.host.gpu import Gpu

ROCR = "ROCR_VISIBLE_DEVICES"
HIP = "HIP_VISIBLE_DEVICES"
CUDA = "CUDA_VISIBLE_DEVICES"


def hip_mask(variables: Mapping[str, str]) -> tuple[str, str] | None:
    """HIP takes CUDA's variable when its own is unset or empty."""
    return next(((name, variables[name]) for name in (HIP, CUDA) if variables.get(name)), None)


def visible_gpus(listed: Sequence[Gpu], variables: Mapping[str, str], *, rocr_applied: bool) -> list[Gpu]:
    """The GPUs that JAX would see, numbered as it would. rocminfo has applied ROCR's mask already."""
    entries = _entries(variables.get(ROCR, ""))
    if ROCR not in variables:
        granted = [(str(gpu.index), gpu) for gpu in listed]
    elif rocr_applied:
        granted = list(zip(entries, listed, strict=False))
    else:
        granted = list(zip(entries, _select(listed, entries, repeat_ends_list=True), strict=False))
    gpus = [msgspec.structs.replace(gpu, device=device) for device, gpu in granted]
    if mask := hip_mask(variables):
        gpus = _select(gpus, _entries(mask[1]), repeat_ends_list=False)
    return [msgspec.structs.replace(gpu, index=index) for index, gpu in enumerate(gpus)]


def mask_for(devices: Sequence[str]) -> dict[str, str]:
    """Variables that show a process exactly these devices, and that agree with each other."""
    return {ROCR: ",".join(devices), HIP: ",".join(str(index) for index in range(len(devices)))}


def masks_conflict(listed_by_rocr: int, variables: Mapping[str, str]) -> bool:
    mask = hip_mask(variables)
    named = _entries(mask[1]) if mask else []
    return any(entry.isdecimal() and float(entry) >= listed_by_rocr for entry in named)


def _entries(mask: str) -> list[str]:
    return [entry.strip() for entry in mask.split(",")] if mask.strip() else []


def _select(gpus: Sequence[Gpu], entries: list[str], *, repeat_ends_list: bool) -> list[Gpu]:
    chosen: list[Gpu] = []
    for entry in entries:
        matches = [
            gpu
            for position, gpu in enumerate(gpus)
            if entry == str(position)
            or (entry.upper().startswith("GPU-") and gpu.uuid.upper().startswith(entry.upper()))
        ]
        if not matches or (matches[0] in chosen and repeat_ends_list):
            break
        if matches[0] not in chosen:
            chosen.append(matches[0])
    return chosen
