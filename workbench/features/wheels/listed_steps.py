"""The commands that fetch, build, install and try the wheels, for people to read."""

from workbench.adapters.envs.environment import EnvSpec
from workbench.adapters.envs.install import create_step, pip_step
from workbench.base.process import Step
from workbench.base.settings import Home
from workbench.features.wheels.model import PlannedWheel, WheelsPlan


def listed_steps(home: Home, env: EnvSpec, section: WheelsPlan) -> list[Step]:
    steps = []
    for wheel in section.wheels:
        if wheel.prebuilt and not _local_file(home, wheel):
            steps.append(wheel.prebuilt.download_step(str(home.store / (wheel.key or wheel.kind))))
    steps += [build.step for build in section.builds]
    if env.is_ours:
        steps.append(create_step(home, env))
    files = [_local_file(home, wheel) or _file_to_come(home, wheel) for wheel in section.wheels]
    if files or not section.kept:
        steps.append(pip_step(home, env, "install", ["--no-deps", "--reinstall", *files]))
    if section.smoke:
        steps.append(section.smoke)
    return steps


def _local_file(home: Home, wheel: PlannedWheel) -> str:
    if wheel.prebuilt and wheel.prebuilt.file.startswith("/"):
        return wheel.prebuilt.file
    return str(next((home.store / wheel.key).glob("*.whl"), "")) if wheel.key else ""


def _file_to_come(home: Home, wheel: PlannedWheel) -> str:
    """The platform tag is not known yet, and shows as `*`."""
    return str(home.store / (wheel.key or wheel.kind) / f"{wheel.package.replace('-', '_')}-{wheel.version}-*.whl")
