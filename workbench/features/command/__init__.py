"""A command of the user's as a run's workload."""

from workbench.engine.features import Feature, WorkloadSpec
from workbench.features.command.options import CommandOptions

FEATURE = Feature(
    "command",
    options=[CommandOptions],
    workloads=[
        WorkloadSpec(
            name="command",
            title="a command",
            planner="command.planning:CommandPlanner",
            runner="command.stage:CommandRunner",
            provider="environment",
            is_selected=lambda recipe: bool(recipe[CommandOptions].command),
            runs_command=True,
            may_use_own_packages=lambda _recipe: True,
        )
    ],
)
