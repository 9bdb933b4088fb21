"""Planning the replay of a module."""

from pathlib import Path

import msgspec

from workbench.adapters.host import resources
from workbench.adapters.host.containers import mounted
from workbench.adapters.testing.lanes import plan_lanes
from workbench.base.errors import BadInput
from workbench.base.process import RUN_FOLDER, Step
from workbench.base.settings import Home
from workbench.base.storage import digest
from workbench.base.text import counted
from workbench.base.vocabulary import Backend, StageName
from workbench.engine.planning.context import PlanContext, WorkloadPlanner
from workbench.engine.planning.debug_switches import with_debug_switches
from workbench.engine.planning.jax_steps import jax_step
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.offline import offline_refusal
from workbench.engine.recipe.model import DEBUG_KEYS, Recipe
from workbench.engine.records.folder import find_run
from workbench.engine.records.plan import Plan
from workbench.features.jax_tests.options import JaxTestOptions
from workbench.features.lab.flags import laid_over, split_flags
from workbench.features.lab.model import LabPlan, Replaying
from workbench.features.lab.options import NO_REFERENCE, LabOptions, Task, run_named
from workbench.features.lab.sources import modules_in

# The scripts that run in an environment, without the workbench.
INSIDE = Path(__file__).with_name("inside")
DEBUGGING_CASE = "lab/debugging.json"
# Trials share a GPU, so none may take most of its memory at once. NumPy's threads would not survive a fork.
_VARIABLES = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "OPENBLAS_NUM_THREADS": "1"}


class LabPlanner(WorkloadPlanner):
    def last_stage(self, recipe: Recipe, until: StageName) -> StageName:
        options = recipe[LabOptions]
        if recipe.is_offline and options.lab == Task.NAN:
            raise offline_refusal("Finding a NaN runs the module")
        if recipe.is_offline and options.reference not in ("", NO_REFERENCE):
            raise offline_refusal("--reference compares what the module computes")
        if options.timed_runs and options.lab != Task.RUN:
            raise BadInput(f"--timed-runs would only slow a {options.lab} down.", "Leave it out, or use: lab run")
        if not run_named(options.hlo):
            modules_in(Path(options.hlo), options.hlo_module, prefers_stablehlo=False)
        return until

    def plan(self, context: PlanContext, plan: Plan) -> None:
        if not context.reaches(StageName.TEST):
            return
        options = context.recipe[LabOptions]
        _check_runs(context.home, options)
        replaying = _replaying(context.machine, plan)
        plan.add(LabPlan(replaying))
        plan.steps.append(replaying.server)
        plan.facts["module"] = f"{options.lab} {options.hlo} {options.hlo_module}".strip()
        if options.lab == Task.TRIAGE and options.releases:
            plan.facts["downloads"] = f"the wheels of the last {counted(options.releases, 'release')}, unless stored"
        plan.selection = digest(options.hlo, options.hlo_module, options.lab, context.recipe.backend)


def _check_runs(home: Home, options: LabOptions) -> None:
    """Raise now, and not after a build, for a run that is not there or has no wheels to give."""
    if number := run_named(options.hlo):
        find_run(home, number)
    if number := run_named(options.reference):
        wheels = find_run(home, number).record().wheels
        if not wheels or not all(Path(wheel.file).exists() for wheel in wheels):
            raise BadInput(f"The wheels of run {number} are not in the store.", f"workbench rerun {number} makes them.")


def _replaying(machine: Machine, plan: Plan) -> Replaying:
    recipe = machine.recipe
    gpus = plan.gpus if recipe.backend == Backend.ROCM else []
    lanes = plan_lanes(gpus, resources.cores(), resources.memory(), recipe[JaxTestOptions].test_workers)
    flags = laid_over(split_flags(machine.variables.get("XLA_FLAGS", "")), *recipe.xla_flag)
    debugging = None
    if any(recipe.value(key) for key in DEBUG_KEYS):
        step = _step(machine, "reproduce.py", f"{RUN_FOLDER}/{DEBUGGING_CASE}")
        debugging = with_debug_switches(machine, step, RUN_FOLDER)
    return Replaying(_step(machine, "server.py"), lanes, flags, debugging)


def _step(machine: Machine, script: str, *arguments: str) -> Step:
    argv = [machine.environment.python, str(INSIDE / script), *arguments]
    step = jax_step(machine, StageName.TEST, "/", argv, _VARIABLES, ["PYTHONPATH", "PYTHONSAFEPATH"])
    container = step.container and mounted(step.container, INSIDE, read_only=True).with_options("--interactive")
    # Each trial has flags of its own.
    return msgspec.structs.replace(step, env=step.env | {"XLA_FLAGS": ""}, container=container)
