"""A plan's commands in the order in which they run, for people to read."""

import msgspec

from workbench.adapters.envs.install import create_step, pip_step
from workbench.adapters.host.rocm_setup import is_sdk, sdk_steps
from workbench.base.process import Step
from workbench.base.settings import Home
from workbench.engine.planning.machine import Machine
from workbench.engine.records.plan import Plan, PlannedWheel


def listed_steps(machine: Machine, plan: Plan) -> list[Step]:
    steps = [
        *_fetching_steps(machine, plan),
        *(build.step for build in plan.builds),
        *_install_steps(machine.home, plan),
    ]
    steps += filter(None, [plan.smoke, plan.command])
    if job := plan.tests:
        for file, ids in job.selection.files.items():
            steps.append(msgspec.structs.replace(job.step, argv=[*job.step.argv, *(ids or [file])]))
    return steps


def _fetching_steps(machine: Machine, plan: Plan) -> list[Step]:
    home = machine.home
    steps = [download.step(home) for download in plan.downloads if not download.is_here]
    if plan.rocm_to_set_up and is_sdk(plan.recipe) and machine.rocm_choice.folder:
        steps += sdk_steps(home, plan.recipe, plan.targets, machine.rocm_choice.folder)
    for wheel in plan.wheels:
        if wheel.prebuilt and not _file_at_hand(home, wheel):
            steps.append(wheel.prebuilt.download_step(str(home.store / (wheel.key or wheel.kind))))
    return steps


def _install_steps(home: Home, plan: Plan) -> list[Step]:
    files = [_file_at_hand(home, wheel) or _file_to_come(home, wheel) for wheel in plan.wheels]
    steps = [create_step(home, plan.env)] if plan.env.is_ours else []
    steps.append(pip_step(home, plan.env, "install", ["--no-deps", "--reinstall", *files]))
    if plan.tests:
        steps.append(pip_step(home, plan.env, "install", plan.tests.requirements))
    return steps


def _file_at_hand(home: Home, wheel: PlannedWheel) -> str:
    if wheel.prebuilt and wheel.prebuilt.file.startswith("/"):
        return wheel.prebuilt.file
    return str(next((home.store / wheel.key).glob("*.whl"), "")) if wheel.key else ""


def _file_to_come(home: Home, wheel: PlannedWheel) -> str:
    """The platform tag is not known yet, and shows as `*`."""
    return str(home.store / (wheel.key or wheel.kind) / f"{wheel.package.replace('-', '_')}-{wheel.version}-*.whl")
