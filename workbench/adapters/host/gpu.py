"""A GPU, and the ways in which there may be none."""

import msgspec

from workbench.adapters.upstream.gfx import KIND


class Gpu(msgspec.Struct, frozen=True):
    index: int
    target: str
    name: str
    integrated: bool
    compute_units: int = 0
    memory: int = 0
    uuid: str = ""
    # What ROCR_VISIBLE_DEVICES must say to select this GPU.
    device: str = ""


class Problem(msgspec.Struct, frozen=True):
    id: str
    message: str
    fix: str


def is_integrated(target: str, compute_units: int, *, is_apu: bool = False) -> bool:
    """An MI300A is an APU too, but it is the accelerator. An override hides the target, but not the small size."""
    kind = KIND.get(target)
    return kind == "igpu" or (kind != "dcgpu" and (is_apu or 0 < compute_units <= 3))


_PROBLEMS = {
    "module_not_loaded": (
        "The amdgpu driver is not running, so there is no AMD GPU to use.",
        "With an AMD GPU, run: sudo modprobe amdgpu. Without one, use --backend offline or cpu.",
    ),
    "kfd_permission_denied": (
        "You may not open /dev/kfd, which belongs to the group '{detail}'.",
        "Run: sudo usermod -aG {detail} $USER, then log in again. For a container, add --group-add {detail}.",
    ),
    "kfd_missing": (
        "The driver is loaded but /dev/kfd is missing, as in a container that was not given the GPU.",
        "Start the container with: --device=/dev/kfd --device=/dev/dri",
    ),
    "kfd_open_failed": (
        "The driver refused to open /dev/kfd: {detail}.",
        "Run: sudo dmesg | grep -iE 'amdgpu|kfd', and check that this ROCm supports your kernel.",
    ),
    "hsa_out_of_resources": (
        "The ROCm runtime did not start (HSA_STATUS_ERROR_OUT_OF_RESOURCES). This is rarely about memory.",
        "Under WSL, install a ROCm release that supports WSL. Elsewhere, check: ls -l /dev/dri/renderD*",
    ),
    "hsa_error": (
        "The ROCm runtime did not start ({detail}). One unsupported card can hide all the others.",
        "Run: lspci | grep -iE 'vga|display', and remove or unbind any card that ROCm does not support.",
    ),
    "no_gpu_agent": (
        "ROCm runs but sees no GPU. It is hidden, or this ROCm does not support it.",
        "Check ROCR_VISIBLE_DEVICES, and that this ROCm release supports the card.",
    ),
    "gpus_hidden": (
        "{detail} leaves no GPU visible.",
        "Unset it, or ask your scheduler for a GPU.",
    ),
    "rocminfo_failed": (
        "This is not a listing from rocminfo: {detail}",
        "Run rocminfo yourself, and mend what it reports.",
    ),
}


def problem(problem_id: str, detail: str = "") -> Problem:
    message, fix = _PROBLEMS[problem_id]
    return Problem(problem_id, message.format(detail=detail), fix.format(detail=detail))
