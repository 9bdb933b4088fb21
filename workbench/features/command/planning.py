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
from workbench.engine.planning.jax_steps import debugged, jax_step, with_backend_variables
from workbench.engine.planning.machine import Machine
from workbench.engine.records.plan import Plan
from workbench.features.command.model import CommandPlan
from workbench.features.command.options import CommandOptions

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
        plan.selection = digest(options.command, False, [], context.recipe.backend)


def add_command(plan: Plan, step: Step, title: str) -> None:
    plan.add(CommandPlan(step))
    plan.steps.append(step)
    plan.facts["command"] = title


def user_step(machine: Machine, cwd: str, argv: list[str], output: str) -> Step:
    """A command of the user's, under the guard. What the debug switches make goes into the folder `output`."""
    recipe, guard = machine.recipe, Guard(Environment(machine.home, machine.environment))
    step = jax_step(machine, StageName.TEST, cwd, argv, {}, [])
    cache = "" if recipe.xla_log or recipe.dumps_hlo else str(guard.cache)
    # A program from the cache is never compiled, and so would log and dump nothing.
    caching = {"JAX_COMPILATION_CACHE_DIR": cache} if cache else {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    if not names_a_cache(argv):
        caching[CACHE_VARIABLE] = cache
    guarded = guard.variables(step.env["PATH"], machine.inherited.get("PYTHONPATH"))
    variables = step.env | guarded | caching | {"WORKBENCH_OUTPUT": output}
    variables |= {name: value for name, value in recipe.variables().items() if name not in ("PATH", "PYTHONPATH")}
    if own_path := recipe.variables().get("PYTHONPATH"):
        variables["PYTHONPATH"] += f":{own_path}"
    container = step.container
    if container:
        container = mounted(container, *[cwd] * os.path.isdir(cwd))
        container = mounted(container, own_pip(), uv_program(), read_only=True)
    return debugged(
        machine,
        msgspec.structs.replace(step, env=with_backend_variables(machine, variables), container=container),
        output,
    )


def shadowing_folder(cwd: str) -> Path | None:
    """Return a jax in the current folder or on PYTHONPATH, which Python would import before the installed one."""
    folders = [cwd, *filter(None, os.environ.get("PYTHONPATH", "").split(":"))]
    return next((Path(cwd, folder, "jax") for folder in folders if Path(cwd, folder, "jax/__init__.py").exists()), None)


def names_a_cache(words: Iterable[str]) -> bool:
    return any(word.startswith("jax_cache_dir=") for word in words)
