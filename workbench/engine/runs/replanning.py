"""What a plan could not look at beforehand: a scheduler's node, an image to fetch or make, a ROCm to unpack."""

from pathlib import Path

from workbench.adapters.host.rocm_setup import set_up_rocm
from workbench.base.errors import NotReady
from workbench.base.process import Step
from workbench.base.vocabulary import StageName
from workbench.engine.planning.checks.overruling import refuse_unless_ready
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.manylinux import make_image
from workbench.engine.planning.planner import make_plan
from workbench.engine.runs.context import RunContext


def replan_on_node(context: RunContext) -> None:
    """Fetch the image or ROCm that the plan could not inspect, then plan again so that its checks run."""
    if context.plan.is_provisional:
        if context.plan.recipe.container:
            _get_image(context)
        plan_again(context)
    plan = context.plan
    if plan.rocm_to_set_up:
        set_up_rocm(context.home, plan.recipe.rocm_request, plan.targets, Path(plan.rocm_to_set_up), context.console)
        plan_again(context)


def _get_image(context: RunContext) -> None:
    name = context.plan.recipe.container
    machine = Machine(context.home, context.plan.recipe)
    if machine.image_recipe:
        make_image(context.home, machine.engine, machine.image_recipe, context.console)
        return
    pull = Step(StageName.SOURCES, "/", [*machine.engine.argv, "pull", name])
    if not machine.engine.image_id(name) and context.console.run(pull):
        raise NotReady(f"The image {name} could not be pulled.", "Check its name, and that you are logged in.")


def plan_again(context: RunContext) -> None:
    """Replace the run's plan with one for the same trees on the machine as it is now."""
    record = context.record
    until = record.until
    if context.job and context.job.only_builds and until in (StageName.SMOKE, StageName.TEST):
        until = StageName.INSTALL
    plan = make_plan(
        context.home,
        context.plan.recipe,
        until,
        resolved=context.plan.resolved,
        on_node=True,
        built_wheels=record.wheels if record.has_passed(StageName.BUILD) else None,
        earlier_variables=context.plan.earlier_variables,
    )
    context.plan = plan
    context.save_plan()
    record.variables = plan.variables
    record.rocm = plan.rocm.version if plan.rocm else record.rocm
    record.targets = record.targets or plan.targets
    record.warnings = list(dict.fromkeys([*record.warnings, *plan.warnings]))
    refuse_unless_ready(plan)
