"""Any command that runs JAX from an environment: its backend, ROCm, GPUs and container."""

import os

from workbench.adapters.envs.environment import INSIDE
from workbench.adapters.host import masks
from workbench.adapters.host.containers import labelled, mounted
from workbench.adapters.sources.tree import Tree
from workbench.adapters.testing.lanes import lane_for_all
from workbench.adapters.upstream import test_setup
from workbench.base.errors import BadInput
from workbench.base.process import Container, Step
from workbench.base.storage import digest
from workbench.base.vocabulary import Backend, StageName
from workbench.engine.features import runs_command
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.offline import offline_variables

# Each would run something other than the installed wheels, or take the choice of backend from us.
_UNSET = ["PYTHONHOME", "JAX_PLATFORM_NAME", "JAX_COMPILATION_CACHE_DIR", "JAX_ENABLE_ROCM_XDIST"]
# These name the host's folders, which mean nothing in an image.
_HOST_PATHS = ["LD_LIBRARY_PATH", "LD_PRELOAD", "LLVM_PATH", "ROCM_PATH"]


def jax_step(
    machine: Machine, stage: StageName, cwd: str, argv: list[str], defaults: dict[str, str], unset: list[str]
) -> Step:
    """Return a step for a program that imports the installed jax. The recipe's variables override `defaults`."""
    recipe = machine.recipe
    for name in recipe.variables():
        if name in (masks.ROCR, masks.HIP, masks.CUDA):
            raise BadInput(f"{name} can't be set, since each process gets its own.", "Use --gpus.")
    unset = [*_UNSET, *unset]
    if machine.environment.is_ours:
        # Without cached bytecode every process would compile jax afresh.
        unset.append("PYTHONDONTWRITEBYTECODE")
    if recipe.loads_rocm_plugin:
        unset += test_setup.ROCM_UNSET
    variables = _variables(machine, defaults, unset) | recipe.variables()
    return Step(stage, cwd, argv, with_backend_variables(machine, variables), unset, container=_container(machine))


def _variables(machine: Machine, defaults: dict[str, str], unset: list[str]) -> dict[str, str]:
    left_out = [*unset, *_HOST_PATHS] if machine.container else unset
    variables = {name: value for name, value in machine.repeated.items() if name not in left_out}
    # Callbacks need the CPU too.
    variables["JAX_PLATFORMS"] = "rocm,cpu" if machine.recipe.backend == Backend.ROCM else "cpu"
    variables["PATH"] = machine.toolchain.run_path
    variables.update(defaults)
    if "XLA_FLAGS" in defaults and (own_flags := machine.inherited.get("XLA_FLAGS")):
        variables["XLA_FLAGS"] += f" {own_flags}"
    if machine.recipe.loads_rocm_plugin:
        variables.update(_rocm_variables(machine))
    variables["PATH"] = f"{os.path.dirname(machine.environment.python)}:{variables['PATH']}"
    return variables


def _container(machine: Machine) -> Container | None:
    if machine.container is None:
        return None
    container = labelled(machine.container, digest(machine.environment.python))
    container = mounted(container, INSIDE, read_only=True)
    if machine.recipe.backend == Backend.ROCM:
        container = container.with_options(*machine.engine.gpu_options())
    return container


def _rocm_variables(machine: Machine) -> dict[str, str]:
    library_path = "" if machine.container else machine.inherited.get("LD_LIBRARY_PATH", "")
    variables = {"LD_LIBRARY_PATH": library_path} if library_path else {}
    if machine.rocm:
        variables |= machine.rocm.variables(machine.toolchain.run_path, library_path)
    if machine.recipe.backend == Backend.ROCM and machine.gpus:
        variables |= lane_for_all(machine.gpus).variables
    return variables


def with_backend_variables(machine: Machine, variables: dict[str, str]) -> dict[str, str]:
    """Add the offline backend's variables last, so that none of the user's can put a program on a GPU."""
    if machine.recipe.is_offline:
        return variables | offline_variables(machine, variables)
    return variables


def upstream_step(machine: Machine, tree: Tree | None, stage: StageName, cwd: str, argv: list[str]) -> Step:
    """Return a step that has the variables of upstream's tests at `tree`, unless the run has a command instead."""
    # NumPy's idle threads would otherwise spin for a while in each new process, and take cores from the others.
    defaults = {"OPENBLAS_THREAD_TIMEOUT": machine.inherited.get("OPENBLAS_THREAD_TIMEOUT", "4")}
    if machine.recipe.backend == Backend.ROCM and not runs_command(machine.recipe):
        defaults |= test_setup.rocm_test_variables(tree.read if tree else lambda _path: None)
    return jax_step(machine, stage, cwd, argv, defaults, ["PYTHONPATH", "PYTEST_ADDOPTS"])
