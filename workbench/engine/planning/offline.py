"""Planning for the offline backend: what it refuses, the variables of its steps, and its memory limits."""

import json
from collections.abc import Mapping
from pathlib import Path

from workbench.adapters.envs.environment import Environment
from workbench.adapters.host import masks
from workbench.adapters.offline.descriptions import OFFLINE_FOLDER, Description
from workbench.adapters.offline.empty_libraries import libraries_folder
from workbench.base.errors import BadInput
from workbench.base.preview import current_preview
from workbench.base.storage import digest, write_atomically
from workbench.engine.planning.machine import Machine
from workbench.engine.recipe.model import Recipe

_FRACTION_VARIABLES = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")
_USUAL_FRACTION = 0.75


def offline_refusal(reason: str) -> BadInput:
    fix = "Leave that out, or use --backend rocm or --backend cpu."
    return BadInput(f"{reason}, and the offline backend only compiles.", fix)


def refuse_what_executes(recipe: Recipe) -> None:
    """Raise BadInput if an offline recipe has a key that needs a program to run on a GPU."""
    if not recipe.is_offline:
        return
    if recipe.profile:
        raise offline_refusal("--profile times a program as it executes")
    if recipe.gpus:
        raise offline_refusal("--gpus chooses GPUs to execute on")
    if recipe.plugin_package:
        message = f"The offline backend compiles with the ROCm plugin, and this recipe has {recipe.plugin_package}."
        raise BadInput(message, "Use --backend cpu.")


def offline_variables(machine: Machine, others: Mapping[str, str]) -> dict[str, str]:
    """Return what a step needs on top of `others`, so that `workbench_offline` can give it compile-only devices."""
    empty_libraries = libraries_folder(Environment(machine.home, machine.environment))
    files = {gpu.target: str(_clean_copy(machine, gpu)) for gpu in machine.absent_gpus}
    return {
        "JAX_PLATFORMS": "cpu",
        # Even where there is a GPU, nothing may run on it.
        masks.ROCR: "",
        # Making a topology would otherwise ask the network whether this is a TPU machine.
        "TPU_SKIP_MDS_QUERY": "1",
        "LD_LIBRARY_PATH": _first_in_path(empty_libraries, others.get("LD_LIBRARY_PATH", "")),
        "PYTHONPATH": _first_in_path(OFFLINE_FOLDER, others.get("PYTHONPATH", "")),
        "WORKBENCH_GPU_SPECS": json.dumps(files),
        "WORKBENCH_TOPOLOGY": machine.recipe.topology or "1x1",
    }


def _first_in_path(folder: Path, search_path: str) -> str:
    others = [entry for entry in search_path.split(":") if entry and entry != str(folder)]
    return ":".join([str(folder), *others])


def _clean_copy(machine: Machine, gpu: Description) -> Path:
    """The copy is UTF-8, is seen inside containers, and does not change while the run waits."""
    path = machine.home.data / "gpu-specs" / f"{gpu.target}-{digest(gpu.text)[:12]}.txtpb"
    if not path.exists() and not current_preview():
        write_atomically(path, gpu.text.encode())
    return path


def memory_limits(machine: Machine) -> dict[str, int]:
    """Return, by target, the bytes that JAX would take of each GPU."""
    name = next((name for name in _FRACTION_VARIABLES if machine.variables.get(name)), None)
    try:
        fraction = float(machine.variables[name]) if name else _USUAL_FRACTION
        return {gpu.target: int(gpu.memory * fraction) for gpu in machine.absent_gpus}
    except (ValueError, OverflowError):
        raise BadInput(f"{name} is not a number.", "Set it to a part of the GPU's memory, such as 0.9.") from None
