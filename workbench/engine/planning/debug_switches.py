"""The debug switches of a step: XLA's logs, HLO dumps, the profiler and gdb."""

import re
from collections.abc import Iterable

import msgspec

from workbench.adapters.envs.environment import INSIDE
from workbench.adapters.envs.guard import STARTUP
from workbench.adapters.host import debugger
from workbench.base.process import Step
from workbench.engine.planning.machine import Machine
from workbench.engine.recipe.model import Recipe


def with_debug_switches(machine: Machine, step: Step, output: str, dumps: str = "hlo") -> Step:
    """Return the step with the recipe's switches on. Its trace goes under `output`, and its dumps to `output/dumps`."""
    recipe = machine.recipe
    variables = step.env | _log_variables(recipe)
    if recipe.dumps_hlo or recipe.xla_flag:
        own_flags = variables.get("XLA_FLAGS", machine.inherited.get("XLA_FLAGS", ""))
        dumping = _dump_flags(recipe, f"{output}/{dumps}") if recipe.dumps_hlo else []
        variables["XLA_FLAGS"] = " ".join(filter(None, [own_flags, as_xla_flags(recipe.xla_flag), *dumping]))
    if recipe.dumps_hlo and recipe.is_offline and not recipe.dump_modules:
        # Code objects say which kernels spill. XLA keeps them only for a cache, of all modules alike.
        variables |= {"TF_XLA_HSACO_CACHE_DIR": f"{output}/{dumps}", "TF_XLA_HSACO_BITCODE_SIZE_THRESHOLD": "0"}
    if recipe.profile:
        variables["WORKBENCH_TRACE_DIR"] = f"{output}/trace"
    variables.setdefault("PYTHONPATH", str(STARTUP))
    if recipe.backtrace:
        variables["PYTHONFAULTHANDLER"] = "1"
    step = msgspec.structs.replace(step, env=variables)
    if recipe.backtrace:
        return under_debugger(machine, step, ["-nx", "-batch", "-x", str(INSIDE / "backtrace.gdb")])
    return step


def under_debugger(machine: Machine, step: Step, options: list[str]) -> Step:
    """Return the step as one that gdb runs, with these options of gdb's."""
    # gdb starts only binaries, but follows env into a script.
    argv = [machine.toolchain.debugger or "gdb", *debugger.QUIET, *options, "--args", "env", "--", *step.argv]
    # gdb quotes the arguments for a POSIX shell.
    variables = step.env | {"SHELL": "/bin/sh"}
    container = step.container.with_options("--cap-add=SYS_PTRACE") if step.container else None
    return msgspec.structs.replace(step, argv=argv, env=variables, container=container, under_debugger=True)


def _log_variables(recipe: Recipe) -> dict[str, str]:
    if not recipe.xla_log:
        return {}
    levels = dict(entry.split("=") for entry in recipe.xla_log)
    # Importing jax would raise this to 1, which hides all the rest.
    variables = {"TF_CPP_MIN_LOG_LEVEL": "0"}
    if "all" in levels:
        variables["TF_CPP_MAX_VLOG_LEVEL"] = levels.pop("all")
    if levels:
        variables["TF_CPP_VMODULE"] = ",".join(f"{module}={level}" for module, level in levels.items())
    return variables


def _dump_flags(recipe: Recipe, folder: str) -> list[str]:
    passes = ".*" if recipe.dump_passes == "all" else recipe.dump_passes
    flags = {"to": folder, "hlo_module_re": recipe.dump_modules, "hlo_pass_re": passes}
    # Without their values, a dump can't be replayed.
    constants = "--xla_dump_large_constants=true"
    if recipe.is_offline:
        # Newer releases dump LLVM IR only when asked.
        flags["emitter_re"] = "llvm"
    # In single quotes, XLA takes spaces and backslashes as they are.
    return [constants, *(f"--xla_dump_{name}='{value}'" for name, value in flags.items() if value)]


def as_xla_flags(flags: Iterable[str]) -> str:
    """Return the flags as a value of XLA_FLAGS, in which a value with a space needs quotes."""
    return " ".join(re.sub(r"=(.*\s.*)", r"='\1'", flag) for flag in flags)
