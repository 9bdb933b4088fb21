"""All the checks on the machine, for what one run needs of it."""

from dataclasses import replace

from workbench.runs.checks.build_host import check_build_host
from workbench.runs.checks.check import Check, ok
from workbench.runs.checks.gpus import check_gpus, check_targets
from workbench.runs.checks.rocm import check_rocm
from workbench.runs.machine import Machine, Needs


def check_machine(machine: Machine, needs: Needs) -> list[Check]:
    if machine.is_login_node:
        # A build node has no GPU to detect either.
        targets = [check_targets(machine, replace(needs, runs_on_gpu=False))] if needs.builds_for_rocm else []
        return [*targets, ok("slurm", "Each job checks its own node as it starts.")]
    if machine.is_provisional:
        later = f"The image {machine.recipe.container} is fetched or made as the run starts, and is checked then."
        return [*check_gpus(machine, needs), ok("container", later)]
    inside = (
        [ok("container", f"{machine.engine.argv[0]} runs the steps in {machine.image.id[:12]}.")]
        if machine.image
        else []
    )
    return [*check_gpus(machine, needs), *check_rocm(machine, needs), *check_build_host(machine, needs), *inside]
