"""A GPU, and the ways in which there may be none."""

from enum import StrEnum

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


class ProblemId(StrEnum):
    """Why no GPU can be used."""

    MODULE_NOT_LOADED = "module_not_loaded"
    KFD_PERMISSION_DENIED = "kfd_permission_denied"
    KFD_MISSING = "kfd_missing"
    KFD_OPEN_FAILED = "kfd_open_failed"
    HSA_OUT_OF_RESOURCES = "hsa_out_of_resources"
    HSA_ERROR = "hsa_error"
    WSL_NO_GPU = "wsl_no_gpu"
    NO_GPU_AGENT = "no_gpu_agent"
    GPUS_HIDDEN = "gpus_hidden"
    ROCMINFO_FAILED = "rocminfo_failed"
    ROCMINFO_MISSING = "rocminfo_missing"


class Problem(msgspec.Struct, frozen=True):
    id: ProblemId
    message: str
    fix: str


def is_integrated(target: str, compute_units: int, *, is_apu: bool = False) -> bool:
    """Return whether a GPU is the small one inside a desktop's or a laptop's CPU."""
    kind = KIND.get(target)
    if kind == "igpu":
        return True
    if kind == "dcgpu":
        # An MI300A is an APU too, but it is the accelerator.
        return False
    # HSA_OVERRIDE_GFX_VERSION hides the real target, but not the small size.
    return is_apu or 0 < compute_units <= 3


# Each problem's message and fix.
_PROBLEMS = {
    ProblemId.MODULE_NOT_LOADED: (
        "The amdgpu driver is not running, so there is no AMD GPU to use.",
        "With an AMD GPU, run: sudo modprobe amdgpu. Without one, use --backend offline or cpu.",
    ),
    ProblemId.KFD_PERMISSION_DENIED: (
        "You may not open /dev/kfd, which belongs to the group '{detail}'.",
        "Run: sudo usermod -aG {detail} $USER, then log in again. For a container, add --group-add {detail}.",
    ),
    ProblemId.KFD_MISSING: (
        "The driver is loaded but /dev/kfd is missing, as in a container that was not given the GPU.",
        "Start the container with: --device=/dev/kfd --device=/dev/dri",
    ),
    ProblemId.KFD_OPEN_FAILED: (
        "The driver refused to open /dev/kfd: {detail}.",
        "Run: sudo dmesg | grep -iE 'amdgpu|kfd', and check that this ROCm supports your kernel.",
    ),
    ProblemId.HSA_OUT_OF_RESOURCES: (
        "The ROCm runtime did not start (HSA_STATUS_ERROR_OUT_OF_RESOURCES). This is rarely about memory.",
        "Check that you may open the devices, and are in their group: ls -l /dev/kfd /dev/dri/renderD*",
    ),
    ProblemId.HSA_ERROR: (
        "The ROCm runtime did not start ({detail}). One unsupported card can hide all the others.",
        "Run: lspci | grep -iE 'vga|display', and remove or unbind any card that ROCm does not support.",
    ),
    ProblemId.WSL_NO_GPU: (
        "Under WSL, ROCm started and found no GPU that it supports ({detail}).",
        "Update AMD's Windows driver, and check that this ROCm supports the card under WSL and has librocdxg.",
    ),
    ProblemId.NO_GPU_AGENT: (
        "ROCm runs but sees no GPU. It is hidden, or this ROCm does not support it.",
        "Check ROCR_VISIBLE_DEVICES, and that this ROCm release supports the card.",
    ),
    ProblemId.GPUS_HIDDEN: (
        "{detail} leaves no GPU visible.",
        "Unset it, or ask your scheduler for a GPU.",
    ),
    ProblemId.ROCMINFO_MISSING: (
        "Under WSL only rocminfo can see the GPU, and it is not installed.",
        "Install ROCm for WSL, or use --backend cpu.",
    ),
    ProblemId.ROCMINFO_FAILED: (
        "This is not a listing from rocminfo: {detail}",
        "Run rocminfo yourself, and mend what it reports.",
    ),
}
_FIXES_UNDER_WSL = {
    ProblemId.HSA_OUT_OF_RESOURCES: "Install a ROCm release that supports WSL.",
    ProblemId.HSA_ERROR: _PROBLEMS[ProblemId.WSL_NO_GPU][1],
    ProblemId.NO_GPU_AGENT: _PROBLEMS[ProblemId.WSL_NO_GPU][1],
}


def problem(problem_id: ProblemId, detail: str = "") -> Problem:
    message, fix = _PROBLEMS[problem_id]
    return Problem(problem_id, message.format(detail=detail), fix.format(detail=detail))


def under_wsl(found: Problem) -> Problem:
    """Return the problem with the fix that applies under WSL, where Windows has the driver and the devices."""
    return msgspec.structs.replace(found, fix=_FIXES_UNDER_WSL.get(found.id, found.fix))
