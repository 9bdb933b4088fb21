"""Checks on the GPUs, their targets, and the variables that affect them."""

import os
from collections.abc import Iterator

from packaging.version import Version

from workbench.adapters.host import resources
from workbench.adapters.host.detect import OVERRIDE, OVERRIDE_FORM, targets_of
from workbench.adapters.host.gpu import ProblemId
from workbench.adapters.upstream.gfx import GENERIC, covers
from workbench.adapters.upstream.releases import is_newer_than_known, targets_of_release
from workbench.base.checks import Check, error, ok, warning
from workbench.base.text import size
from workbench.base.vocabulary import Backend, Level
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.needs import Needs

_SMALLEST_SHM = 64 * 1024**2
# Stands for a JAX whose version is not known.
_NEWEST = "9999"


def check_gpus(machine: Machine, needs: Needs) -> Iterator[Check]:
    if needs.runs_on_gpu:
        yield from _access(machine, needs)
        yield from _variables(machine)
    if needs.builds_for_rocm:
        yield check_targets(machine, needs)
    if needs.runs_on_gpu or needs.builds_for_rocm:
        yield from _supported(machine, needs)


def _access(machine: Machine, needs: Needs) -> Iterator[Check]:
    detection = machine.detection
    if detection.problem:
        problem = detection.problem
        # With any other problem there is a GPU, and the machine is what needs mending.
        change = f"backend={Backend.CPU}" if problem.id == ProblemId.MODULE_NOT_LOADED else ""
        yield error("gpu", problem.message, problem.fix, change)
        return
    yield ok("gpu", f"{detection.summary()}, read from {detection.read_from}.")
    if detection.is_wsl and Version(needs.jax_version or _NEWEST) < Version("0.9.1"):
        message = "Under WSL, plugins before 0.9.1 may find no GPU. amd-smi finds none here either, which is harmless."
        yield warning("gpu", message, "Use JAX 0.9.1 or later.")
    if detection.masks_conflict:
        message = (
            "HIP_VISIBLE_DEVICES names GPUs that are not there. It counts within what ROCR_VISIBLE_DEVICES leaves."
        )
        yield warning("gpu-masks", message, "unset HIP_VISIBLE_DEVICES")
    yield from (ok("gpu-masks", note) for note in detection.notes)
    shared = resources.shared_memory()
    if len(machine.gpus) > 1 and shared is not None and shared <= _SMALLEST_SHM:
        message = f"/dev/shm has only {size(shared)}, and operations across GPUs crash without more."
        yield error("shm", message, "Start the container with --shm-size=16G, or use one GPU: --gpus 0", "gpus=0")


def _variables(machine: Machine) -> Iterator[Check]:
    for name, value in machine.variables.items():
        if name.startswith("ROCPROFILER_") and not value.strip():
            yield error("variables", f"{name} is set but empty, which makes ROCm's profiler abort.", f"unset {name}")
        elif name in ("ROCM_PATH", "LLVM_PATH") and not os.path.isdir(value):
            # Runs set both themselves, unless the recipe insists.
            level = Level.ERROR if name in machine.recipe.variables() else Level.WARNING
            message = f"{name}={value} is no folder, so XLA would miss ld.lld or the bitcode."
            yield Check("variables", level, message, f"unset {name}")
        elif name.startswith(OVERRIDE) and not OVERRIDE_FORM.fullmatch(value):
            yield error("variables", f"{name}={value} is not of the form 11.0.0, so ROCm won't start.", f"unset {name}")


def check_targets(machine: Machine, needs: Needs) -> Check:
    if not machine.targets:
        return error(
            "gfx-targets", "No GPU was found, so the gfx targets are unknown.", "Name them, as in --gfx gfx942"
        )
    used = targets_of(machine.gpus) if needs.runs_on_gpu else []
    if missing := [target for target in used if not covers(machine.targets, target)]:
        message = f"The build is for {', '.join(machine.targets)}, but the tests would run on {', '.join(missing)}."
        return error("gfx-targets", message, "Leave --gfx out, or build for another machine with --until build", "gfx=")
    return ok("gfx-targets", f"Building for {', '.join(machine.targets)}.")


def _supported(machine: Machine, needs: Needs) -> Iterator[Check]:
    if needs.runs_on_gpu:
        targets = targets_of(machine.gpus)
    else:
        targets = [target for target in machine.targets if target not in GENERIC]
    supported = needs.xla_targets or targets_of_release(needs.jax_version or _NEWEST)
    if refused := [target for target in targets if target not in supported]:
        # A family may well hold a target that XLA refuses, and the wheels still serve the others.
        stops_the_run = needs.runs_on_gpu or len(refused) == len(targets)
        yield _refusal(needs, refused, supported, Level.ERROR if stops_the_run else Level.WARNING)
    elif targets:
        yield ok("gfx-supported", f"XLA supports {', '.join(targets)}.")


def _refusal(needs: Needs, refused: list[str], supported: list[str], level: Level) -> Check:
    if needs.xla_targets:
        which_xla = "This XLA"
    elif needs.jax_version and is_newer_than_known(needs.jax_version):
        which_xla = "This XLA may take more targets, but the last one that the workbench knows"
        level = Level.WARNING
    else:
        which_xla = "The XLA of this release"
    fix = f"It takes {', '.join(supported)}. A card can pose as a relative: export {OVERRIDE}=11.0.0"
    return Check("gfx-supported", level, f"{which_xla} refuses to run on {', '.join(refused)}.", fix)
