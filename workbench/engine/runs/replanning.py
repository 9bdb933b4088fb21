"""What a plan could not look at beforehand: a Slurm node, an image to fetch or make, a ROCm to unpack."""

from pathlib import Path

from workbench.adapters.host.rocm_setup import set_up_rocm
from workbench.base.errors import NotReady
from workbench.base.process import Step
from workbench.base.storage import save
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.manylinux import make_image
from workbench.engine.planning.planner import make_plan
from workbench.engine.runs.context import Session
from workbench.engine.runs.launch import refuse_unless_ready


def settle_in(session: Session) -> None:
    """Get them, and plan again with the same trees. Only then can they be checked."""
    if session.plan.is_provisional:
        if session.plan.recipe.container:
            _get_image(session)
        plan_again(session)
    if (plan := session.plan).rocm_to_set_up:
        set_up_rocm(session.home, plan.recipe, plan.targets, Path(plan.rocm_to_set_up), session.console)
        plan_again(session)


def _get_image(session: Session) -> None:
    name = session.plan.recipe.container
    machine = Machine(session.home, session.plan.recipe)
    if machine.image_recipe:
        make_image(session.home, machine.engine, machine.image_recipe, session.console)
    elif not machine.engine.image_id(name) and session.console.run(
        Step("sources", "/", [*machine.engine.argv, "pull", name])
    ):
        raise NotReady(f"The image {name} could not be pulled.", "Check its name, and that you are logged in.")


def plan_again(session: Session) -> None:
    """Replace the run's plan with one for the same trees on the machine as it is now."""
    plan, record, job = session.plan, session.record, session.job
    # A build job need not be fit to test on, and a test job need not be fit to build on.
    until = "install" if job and job.part == "build" and record.until in ("smoke", "test") else record.until
    at_hand = record.wheels if record.has_passed("build") else None
    session.plan = plan = make_plan(
        session.home,
        plan.recipe,
        until,
        resolved=plan.resolved,
        on_node=True,
        at_hand=at_hand,
        earlier_variables=plan.earlier_variables,
    )
    if job is None:
        save(session.folder.plan_file, plan)
    record.variables = plan.variables
    record.rocm = plan.rocm.version if plan.rocm else record.rocm
    record.targets = record.targets or plan.targets
    record.warnings = list(dict.fromkeys([*record.warnings, *plan.warnings]))
    refuse_unless_ready(plan)
