"""All the checks on the machine, for what one run needs of it."""

from dataclasses import replace

from workbench.base.checks import Check, ok
from workbench.engine.planning.checks.build_host import check_build_host
from workbench.engine.planning.checks.gpus import check_gpus, check_targets
from workbench.engine.planning.checks.offline import check_offline
from workbench.engine.planning.checks.rocm import check_rocm
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.needs import Needs


def check_machine(machine: Machine, needs: Needs) -> list[Check]:
    checks = list(check_offline(machine)) if needs.compiles_offline else []
    if machine.is_login_node:
        if needs.builds_for_rocm:
            # A build node has no GPU to detect either.
            checks.append(check_targets(machine, replace(needs, runs_on_gpu=False)))
        return [*checks, ok("slurm", "Each job checks its own node as it starts.")]
    checks += check_gpus(machine, needs)
    if machine.is_provisional:
        later = f"The image {machine.recipe.container} is fetched or made as the run starts, and is checked then."
        return [*checks, ok("container", later)]
    checks += [*check_rocm(machine, needs), *check_build_host(machine, needs)]
    if machine.image:
        checks.append(ok("container", f"{machine.engine.argv[0]} runs the steps in {machine.image.id[:12]}."))
    return checks
