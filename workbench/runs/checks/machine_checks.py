"""All the checks on the machine, for what one run needs of it."""

from workbench.runs.checks.build_host import check_build_host
from workbench.runs.checks.check import Check
from workbench.runs.checks.gpus import check_gpus
from workbench.runs.checks.rocm import check_rocm
from workbench.runs.machine import Machine, Needs


def check_machine(machine: Machine, needs: Needs) -> list[Check]:
    return [*check_gpus(machine, needs), *check_rocm(machine, needs), *check_build_host(machine, needs)]
