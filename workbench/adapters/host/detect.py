"""Which GPUs this process may use."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from workbench.adapters.host import kfd, masks
from workbench.adapters.host.gpu import Gpu, Problem, problem
from workbench.adapters.host.rocm import Rocm
from workbench.adapters.host.rocminfo import is_cut_short, read_rocminfo
from workbench.base.errors import BadInput
from workbench.base.process import capture

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
OVERRIDE_FORM = re.compile(r"(\d{1,2})\.(\d{1,2})\.(\d{1,2})")


class Detection(msgspec.Struct):
    gpus: list[Gpu]
    targets: list[str]
    problem: Problem | None
    read_from: str
    notes: list[str] = []
    masks_conflict: bool = False
    is_wsl: bool = False

    def summary(self) -> str:
        counts = Counter(gpu.target for gpu in self.gpus)
        return ", ".join(f"{count}× {target}" for target, count in counts.items()) or "no GPU"


def default_gpus(gpus: Sequence[Gpu]) -> list[Gpu]:
    """An integrated GPU is used only when there is no other."""
    return [gpu for gpu in gpus if not gpu.integrated] or list(gpus)


def targets_of(gpus: Sequence[Gpu]) -> list[str]:
    return sorted({gpu.target for gpu in gpus})


def choose_gpus(gpus: Sequence[Gpu], wanted: Sequence[str]) -> list[Gpu]:
    if not wanted or not gpus:
        return default_gpus(gpus)
    by_index = {str(gpu.index): gpu for gpu in gpus}
    if unknown := [name for name in wanted if name not in by_index]:
        raise BadInput(f"There is no visible GPU '{unknown[0]}'.", f"Choose from: {', '.join(by_index)}.")
    return [by_index[name] for name in wanted]


def from_saved_output(output: str) -> Detection:
    gpus, failure = read_rocminfo(output)
    notes = ["The listing is cut short, so there may be more GPUs."] if gpus and is_cut_short(output) else []
    return _detection(gpus, failure, "rocminfo", notes)


def detect_gpus(rocm: Rocm | None, variables: Mapping[str, str] = os.environ, root: Path = Path("/")) -> Detection:
    notes = [
        f"{name}={value} is set, so GPUs pose as that target. Build and test with the same value."
        for name, value in variables.items()
        if name.startswith(OVERRIDE)
    ]
    in_effect = [f"{name}={variables[name]}" for name in (masks.ROCR, masks.HIP, masks.CUDA) if name in variables]
    notes += [f"{mask} is set. Only the GPUs that it leaves are listed and used." for mask in in_effect]

    listed, failure = _ask_rocminfo(rocm, variables)
    from_rocminfo = bool(listed) or (failure is not None and failure.id != "rocminfo_failed")
    if not from_rocminfo:
        if failure:
            notes.append(f"rocminfo did not run, so the driver's own list is used. {failure.message}")
        listed = [_overridden(gpu, node, variables) for node, gpu in kfd.read_topology(root)]
        failure = kfd.access_problem(root) or (None if listed else problem("no_gpu_agent"))

    gpus = masks.visible_gpus(listed, variables, rocr_applied=from_rocminfo)
    if not gpus and in_effect and (failure is None or failure.id == "no_gpu_agent"):
        failure = problem("gpus_hidden", " with ".join(in_effect))
    detection = _detection(gpus, failure, "rocminfo" if from_rocminfo else "kfd", notes)
    by_rocr = {name: value for name, value in variables.items() if name == masks.ROCR}
    left_by_rocr = masks.visible_gpus(listed, by_rocr, rocr_applied=from_rocminfo)
    detection.masks_conflict = bool(listed) and masks.masks_conflict(len(left_by_rocr), variables)
    detection.is_wsl = (root / "dev/dxg").exists()
    return detection


def _detection(gpus: list[Gpu], failure: Problem | None, read_from: str, notes: list[str]) -> Detection:
    used = default_gpus(gpus)
    notes = notes + [
        f"GPU {gpu.index} ({gpu.target}) is integrated, so builds and tests leave it out unless --gpus names it."
        for gpu in gpus
        if gpu not in used
    ]
    return Detection(gpus, targets_of(used), failure, read_from, notes)


def raw_rocminfo(rocm: Rocm | None) -> str:
    """Return what rocminfo prints, for a report."""
    text = _rocminfo_output(rocm, os.environ)
    return "rocminfo is not installed." if text is None else text


def _ask_rocminfo(rocm: Rocm | None, variables: Mapping[str, str]) -> tuple[list[Gpu], Problem | None]:
    text = _rocminfo_output(rocm, variables)
    return ([], None) if text is None else read_rocminfo(text)


def _rocminfo_output(rocm: Rocm | None, variables: Mapping[str, str]) -> str | None:
    own = shutil.which("rocminfo", path=f"{rocm.path}/bin") if rocm else None
    if not (program := own or shutil.which("rocminfo", path=variables.get("PATH", ""))):
        return None
    done = capture([program], env=variables, timeout=30)
    return (done.stdout + done.stderr).decode(errors="replace")


def _overridden(gpu: Gpu, node: int, variables: Mapping[str, str]) -> Gpu:
    """A build must be for the target that the runtime reports, and the driver does not know of the override."""
    found = OVERRIDE_FORM.fullmatch(variables.get(f"{OVERRIDE}_{node}") or variables.get(OVERRIDE, ""))
    return msgspec.structs.replace(gpu, target=kfd.target_name(*map(int, found.groups()))) if found else gpu
