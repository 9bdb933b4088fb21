"""Checks for the offline backend."""

import platform
from collections.abc import Iterator

from workbench.adapters.offline.empty_libraries import find_c_compiler
from workbench.base.checks import Check, error, ok, warning
from workbench.engine.planning.machine import Machine
from workbench.engine.recipe.model import Recipe


def check_offline(machine: Machine) -> Iterator[Check]:
    """Check what loading the plugin needs of this machine."""
    gpus = ", ".join(f"{gpu.name} ({gpu.target})" for gpu in machine.absent_gpus)
    yield ok("backend", f"Offline: programs are compiled for {gpus}, and nothing runs on a GPU.")
    if machine.is_login_node:
        return
    if platform.machine() != "x86_64":
        message = f"ROCm's plugin is built for x86-64, and this machine is {platform.machine()}."
        yield error("offline", message, "Use an x86-64 machine")
    if find_c_compiler() is None:
        message = "There is no C compiler, which makes empty libraries in place of ROCm's."
        yield error("offline", message, "sudo apt install gcc")


def check_unused_offline_keys(recipe: Recipe) -> Iterator[Check]:
    if not recipe.is_offline and (recipe.topology or recipe.gpu_spec):
        message = f"--topology and --gpu-spec describe an absent machine, so the {recipe.backend} backend ignores them."
        yield warning("backend", message, "--backend offline", "backend=offline")
