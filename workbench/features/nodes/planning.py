"""What a plan says of a command's ranks, and the recipes that can't have any."""

import shlex

from workbench.adapters.host.detect import any_count
from workbench.base.checks import ok, warning
from workbench.base.errors import BadInput
from workbench.base.storage import digest
from workbench.base.text import counted
from workbench.engine.features import workload_of
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.nodes.options import NodeOptions
from workbench.features.nodes.srun import srun_for_ranks


def refuse_unfit(recipe: Recipe) -> None:
    """Raise BadInput for a recipe that asks for nodes and can't use them."""
    workload = workload_of(recipe)
    if "nodes" not in workload.form_fields:
        message = f"--nodes and --ranks-per-node are for a command or MaxText, and this run has {workload.title}."
        raise BadInput(message, "Leave them out. --slurm runs anything on one node.")
    if recipe.is_offline:
        raise BadInput("The offline backend runs on no node.", "Describe the absent machine with --topology 2x8.")
    if any_count(recipe.gpus):
        message = "On several nodes it is Slurm that finds idle GPUs, and not --gpus any."
        raise BadInput(message, "Ask it for them, as in --slurm-test=--gpus-per-node=4.")


def describe_ranks(plan: Plan) -> None:
    """Add to the plan how its command is started."""
    options = plan.recipe[NodeOptions]
    if options.stall_timeout:
        plan.facts["stall"] = f"ends after {counted(options.stall_timeout, 'second')} without a training step"
    if not options.is_distributed:
        return
    plan.facts["ranks"] = f"{options.rank_count} on {counted(options.node_count, 'node')}"
    plan.checks.append(ok("nodes", f"Each rank runs the command, under: {shlex.join(srun_for_ranks(options))}"))
    container = plan.env.container
    if container and "--network=host" not in container.options:
        message = "The containers have a network of their own, so the ranks may not reach each other."
        plan.checks.append(warning("nodes", message, "Leave --network out of the container's options"))


def with_ranks(recipe: Recipe, selection: str) -> str:
    """Return a plan's `selection` such that only runs with the same nodes and ranks are compared by default."""
    options = recipe[NodeOptions]
    return digest(selection, options.node_count, options.ranks_on_each) if options.is_distributed else selection
