"""Planning the compilation of MaxText's training step for absent GPUs."""

import math

import msgspec

from workbench.adapters.host.containers import mounted
from workbench.base.errors import BadInput
from workbench.base.process import Step
from workbench.base.vocabulary import StageName
from workbench.engine.planning.context import PlanContext
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.maxtext.fit.model import FRACTION_VARIABLE, Card, FitPlan, Question
from workbench.features.maxtext.model import INSIDE
from workbench.features.maxtext.options import MaxTextOptions
from workbench.features.maxtext.planning import Found, MaxTextPlanner, maxtext_step
from workbench.features.maxtext.settings import Settings

_USUAL_TOPOLOGY = "1x8"
# JAX refuses to start with both this one and the older one.
_NEWER_FRACTION_VARIABLE = "XLA_CLIENT_MEM_FRACTION"


class FitPlanner(MaxTextPlanner):
    def last_stage(self, recipe: Recipe, until: StageName) -> StageName:
        return until

    def plan_last_stage(self, context: PlanContext, plan: Plan, found: Found, settings: Settings) -> None:
        machine = context.machine
        _refuse_what_has_no_stand_in(settings.chosen)
        if min(plan.memory_limits.values()) <= 0:
            raise BadInput("The memory fraction leaves JAX nothing.", f"Set {FRACTION_VARIABLE} to one such as 0.9.")
        topology = context.recipe.topology or _USUAL_TOPOLOGY
        hosts, gpus_per_host = map(int, topology.split("x"))
        has_newer_variable = bool(machine.variables.get(_NEWER_FRACTION_VARIABLE))
        question = Question(
            step=_compiling_step(context, found, settings, topology),
            cards=[
                Card(gpu.target, gpu.name, gpu.memory, plan.memory_limits[gpu.target]) for gpu in machine.absent_gpus
            ],
            hosts=hosts,
            gpus_per_host=gpus_per_host,
            fraction_variable=_NEWER_FRACTION_VARIABLE if has_newer_variable else FRACTION_VARIABLE,
            first_batch=_first_batch(settings.chosen) if context.recipe[MaxTextOptions].largest_batch else None,
        )
        plan.add(FitPlan(question))
        plan.steps.append(question.step)
        plan.facts["fit"] = f"the training step of {found.title}, compiled for {topology} GPUs"


def _refuse_what_has_no_stand_in(chosen: dict[str, str]) -> None:
    if (quantization := chosen.get("quantization", "")).startswith("te_"):
        message = (
            f"quantization={quantization} needs Transformer Engine, and offline only its attention has a stand-in."
        )
        raise BadInput(message, "Give quantization='' or one of MaxText's own, such as nanoo_fp8.")


def _first_batch(chosen: dict[str, str]) -> int:
    """The user's own batch is the best first guess."""
    try:
        return max(math.ceil(float(chosen.get("per_device_batch_size", "1"))), 1)
    except (ValueError, OverflowError):
        return 1


def _compiling_step(context: PlanContext, found: Found, settings: Settings, topology: str) -> Step:
    step = maxtext_step(context, found, settings, [str(INSIDE / "compile_step.py")])
    variables = step.env | {
        "WORKBENCH_TOPOLOGY": topology,
        "PYTHONPATH": f"{step.env['PYTHONPATH']}:{INSIDE}",
        "XLA_FLAGS": step.env.get("XLA_FLAGS", context.machine.inherited.get("XLA_FLAGS", "")),
        # A program from the cache comes without the dump that tells its buffers.
        "JAX_ENABLE_COMPILATION_CACHE": "false",
    }
    container = step.container and mounted(step.container, INSIDE, read_only=True)
    return msgspec.structs.replace(step, env=variables, container=container)
