"""What a workload can ask of the environment that holds the wheels."""

from workbench.adapters.envs.install import Installer
from workbench.engine.runs.context import RunContext
from workbench.features.wheels.options import WheelOptions


def installer_for(context: RunContext) -> Installer:
    """Return the installer of the run's environment. What it adds never replaces the wheels."""
    return Installer(context.environment, context.console, context.plan.recipe[WheelOptions].find_links)
