"""Any command that runs JAX from an environment: its backend, ROCm, GPUs, debug switches and container."""

import os

import msgspec

from workbench.adapters.envs.environment import INSIDE
from workbench.adapters.envs.guard import STARTUP
from workbench.adapters.host import debugger, masks
from workbench.adapters.host.containers import labelled, mounted
from workbench.adapters.sources.tree import Tree
from workbench.adapters.testing.lanes import lane_for_all
from workbench.adapters.upstream import test_setup
from workbench.base.errors import BadInput
from workbench.base.process import Step
from workbench.base.storage import digest
from workbench.base.vocabulary import Backend, StageName
from workbench.engine.features import runs_command
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.offline import offline_variables
from workbench.engine.recipe.model import Recipe

# Each would run something other than the installed wheels, or take the choice of backend from us.
_UNSET = ["PYTHONHOME", "JAX_PLATFORM_NAME", "JAX_COMPILATION_CACHE_DIR", "JAX_ENABLE_ROCM_XDIST"]
# These name the host's folders, which mean nothing in an image.
_HOST_PATHS = ["LD_LIBRARY_PATH", "LD_PRELOAD", "LLVM_PATH", "ROCM_PATH"]


def jax_step(
    machine: Machine, stage: StageName, cwd: str, argv: list[str], defaults: dict[str, str], unset: list[str]
) -> Step:
    recipe, spec = machine.recipe, machine.environment
    if named := [name for name in recipe.variables() if name in (masks.ROCR, masks.HIP, masks.CUDA)]:
        raise BadInput(f"{named[0]} can't be set, since each process gets its own.", "Use --gpus.")
    outer_path = machine.image.facts.get("path", "") if machine.image else os.environ.get("PATH", "")
    # Without cached bytecode every process would compile jax afresh. In our own environment, that is ours to decide.
    unset = [*_UNSET, *unset, *["PYTHONDONTWRITEBYTECODE"] * spec.is_ours]
    if recipe.loads_rocm_plugin:
        unset += test_setup.ROCM_UNSET
    left_out = [*unset, *_HOST_PATHS] if machine.container else unset
    repeated = {name: value for name, value in machine.repeated.items() if name not in left_out}
    # Callbacks need the CPU too.
    platforms = "rocm,cpu" if recipe.backend == Backend.ROCM else "cpu"
    variables = repeated | {"JAX_PLATFORMS": platforms, "PATH": outer_path} | defaults
    if "XLA_FLAGS" in defaults and (own_flags := machine.inherited.get("XLA_FLAGS")):
        variables["XLA_FLAGS"] += f" {own_flags}"
    container = machine.container and mounted(labelled(machine.container, digest(spec.python)), INSIDE, read_only=True)
    if recipe.loads_rocm_plugin:
        variables |= _rocm_variables(machine, outer_path)
    if recipe.backend == Backend.ROCM and container:
        container = container.with_options(*machine.engine.gpu_options())
    variables["PATH"] = f"{os.path.dirname(spec.python)}:{variables['PATH']}"
    return Step(
        stage, cwd, argv, with_backend_variables(machine, variables | recipe.variables()), unset, container=container
    )


def _rocm_variables(machine: Machine, outer_path: str) -> dict[str, str]:
    library_path = "" if machine.container else machine.inherited.get("LD_LIBRARY_PATH", "")
    variables = {"LD_LIBRARY_PATH": library_path} if library_path else {}
    if machine.rocm:
        variables |= machine.rocm.variables(outer_path, library_path)
    if machine.recipe.backend == Backend.ROCM and machine.gpus:
        variables |= lane_for_all(machine.gpus).variables
    return variables


def with_backend_variables(machine: Machine, variables: dict[str, str]) -> dict[str, str]:
    """The offline backend's variables come last, so that none of the user's can put a program on a GPU."""
    return variables | offline_variables(machine, variables) if machine.recipe.is_offline else variables


def debugged(machine: Machine, step: Step, output: str, dumps: str = "hlo") -> Step:
    recipe, variables = machine.recipe, dict(step.env)
    variables |= _log_variables(recipe)
    if recipe.dumps_hlo:
        flags = [
            variables.get("XLA_FLAGS", machine.inherited.get("XLA_FLAGS", "")),
            *_dump_flags(recipe, f"{output}/{dumps}"),
        ]
        variables["XLA_FLAGS"] = " ".join(flags).strip()
    if recipe.profile:
        variables["WORKBENCH_TRACE_DIR"] = f"{output}/trace"
    variables.setdefault("PYTHONPATH", str(STARTUP))
    step = msgspec.structs.replace(step, env=variables)
    if not recipe.backtrace:
        return step
    options = ["-nx", "-batch", "-x", str(INSIDE / "backtrace.gdb")]
    return under_debugger(machine, msgspec.structs.replace(step, env=variables | {"PYTHONFAULTHANDLER": "1"}), options)


def under_debugger(machine: Machine, step: Step, options: list[str]) -> Step:
    """gdb starts only binaries, and follows env into a script. It quotes the arguments for a POSIX shell."""
    argv = [machine.debugger or "gdb", *debugger.QUIET, *options, "--args", "env", "--", *step.argv]
    container = step.container and step.container.with_options("--cap-add=SYS_PTRACE")
    variables = step.env | {"SHELL": "/bin/sh"}
    return msgspec.structs.replace(step, argv=argv, env=variables, container=container, under_debugger=True)


def _log_variables(recipe: Recipe) -> dict[str, str]:
    if not recipe.xla_log:
        return {}
    levels = dict(entry.split("=") for entry in recipe.xla_log)
    # Importing jax would raise the first to 1, which hides all the rest.
    variables = {"TF_CPP_MIN_LOG_LEVEL": "0"}
    variables |= {"TF_CPP_MAX_VLOG_LEVEL": levels.pop("all")} if "all" in levels else {}
    return variables | ({"TF_CPP_VMODULE": ",".join(map("=".join, levels.items()))} if levels else {})


def _dump_flags(recipe: Recipe, folder: str) -> list[str]:
    passes = ".*" if recipe.dump_passes == "all" else recipe.dump_passes
    flags = {"to": folder, "hlo_module_re": recipe.dump_modules, "hlo_pass_re": passes}
    if recipe.is_offline:
        # Newer releases dump LLVM IR only when asked.
        flags["emitter_re"] = "llvm"
    # In single quotes, XLA takes spaces and backslashes as they are.
    return [f"--xla_dump_{name}='{value}'" for name, value in flags.items() if value]


def upstream_step(machine: Machine, tree: Tree | None, stage: StageName, cwd: str, argv: list[str]) -> Step:
    """Return a step that has the variables of upstream's tests at `tree`, unless the run has a command instead."""
    on_rocm = machine.recipe.backend == Backend.ROCM and not runs_command(machine.recipe)
    defaults = test_setup.rocm_test_variables(tree.read if tree else lambda _path: None) if on_rocm else {}
    return jax_step(machine, stage, cwd, argv, defaults, ["PYTHONPATH", "PYTEST_ADDOPTS"])
