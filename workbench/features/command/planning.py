"""Planning a command of the user's."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.guard import Guard, own_pip
from workbench.adapters.host.containers import mounted
from workbench.adapters.host.tools import uv_program
from workbench.base.checks import warning
from workbench.base.errors import BadInput
from workbench.base.process import RUN_FOLDER, Step
from workbench.base.storage import digest
from workbench.base.vocabulary import StageName
from workbench.engine.planning.context import PlanContext, WorkloadPlanner
from workbench.engine.planning.debug_switches import with_debug_switches
from workbench.engine.planning.jax_steps import jax_step, with_backend_variables
from workbench.engine.planning.machine import Machine
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.command.model import CommandPlan
from workbench.features.command.options import CommandOptions
from workbench.features.nodes.planning import describe_ranks, with_ranks

# MaxText takes its compilation cache from this, and ignores JAX's own variable.
CACHE_VARIABLE = "M_JAX_CACHE_DIR"


class CommandPlanner(WorkloadPlanner):
    def plan(self, context: PlanContext, plan: Plan) -> None:
        if not context.reaches(StageName.TEST):
            return
        options = context.recipe[CommandOptions]
        cwd = options.command_dir or os.getcwd()
        if not os.path.isdir(cwd):
            raise BadInput(f"The command's folder {cwd} does not exist.", "Correct --command-dir.")
        if shadow := shadowing_folder(cwd):
            message = f"The command may import {shadow}, and not the installed jax."
            plan.checks.append(warning("command", message, "Run it elsewhere"))
        if names_a_cache(options.command):
            message = "jax_cache_dir may serve programs that another build compiled."
            plan.checks.append(warning("command", message, "Leave it out"))
        add_command(plan, user_step(context.machine, cwd, options.command, RUN_FOLDER), shlex.join(options.command))
        # Stored runs are compared with new ones by this digest, so its parts stay as version 0.1.0 had them.
        plan.selection = with_ranks(context.recipe, digest(options.command, False, [], context.recipe.backend))


def add_command(plan: Plan, step: Step, title: str) -> None:
    plan.add(CommandPlan(step))
    plan.steps.append(step)
    plan.facts["command"] = title
    describe_ranks(plan)


def user_step(machine: Machine, cwd: str, argv: list[str], output: str) -> Step:
    """Return a step for a command of the user's, under the guard. What the debug switches make goes into `output`."""
    guard = Guard(Environment(machine.home, machine.environment))
    step = jax_step(machine, StageName.TEST, cwd, argv, {}, [])
    variables = step.env | guard.variables(step.env["PATH"], machine.inherited.get("PYTHONPATH"))
    variables.update(_cache_variables(machine.recipe, guard, argv))
    variables["WORKBENCH_OUTPUT"] = output
    # The recipe's variables win, except over the two paths that the guard must lead.
    for name, value in machine.recipe.variables().items():
        if name == "PYTHONPATH" and value:
            variables[name] += f":{value}"
        elif name not in ("PATH", "PYTHONPATH"):
            variables[name] = value
    container = step.container
    if container:
        if os.path.isdir(cwd):
            container = mounted(container, cwd)
        container = mounted(container, own_pip(), uv_program(), read_only=True)
    step = msgspec.structs.replace(step, env=with_backend_variables(machine, variables), container=container)
    return with_debug_switches(machine, step, output)


def _cache_variables(recipe: Recipe, guard: Guard, argv: list[str]) -> dict[str, str]:
    """Return the variables that choose the compilation cache of these very wheels."""
    if recipe.xla_log or recipe.dumps_hlo or recipe.installed:
        # A program from the cache is never compiled, and so would log and dump nothing.
        # Nor do we know when an installation of the user's has changed.
        cache = ""
        variables = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    else:
        cache = str(guard.cache)
        variables = {"JAX_COMPILATION_CACHE_DIR": cache}
    if not names_a_cache(argv):
        variables[CACHE_VARIABLE] = cache
    return variables


def shadowing_folder(cwd: str) -> Path | None:
    """Return a jax in the current folder or on PYTHONPATH, which Python would import before the installed one."""
    folders = [cwd, *filter(None, os.environ.get("PYTHONPATH", "").split(":"))]
    return next((Path(cwd, folder, "jax") for folder in folders if Path(cwd, folder, "jax/__init__.py").exists()), None)


def names_a_cache(words: Iterable[str]) -> bool:
    return any(word.startswith("jax_cache_dir=") for word in words)
