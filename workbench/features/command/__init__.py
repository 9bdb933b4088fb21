"""A command of the user's as a run's workload."""

import shlex

from workbench.engine.features import Feature, WorkloadSpec
from workbench.features.command.options import CommandOptions
from workbench.features.nodes.options import NODE_KEYS

FEATURE = Feature(
    "command",
    options=[CommandOptions],
    workloads=[
        WorkloadSpec(
            name="command",
            title="a command",
            stage_label="command",
            describe=lambda recipe: shlex.join(recipe[CommandOptions].command),
            planner="command.planning:CommandPlanner",
            runner="command.stage:CommandRunner",
            provider="environment",
            is_selected=lambda recipe: bool(recipe[CommandOptions].command),
            form_fields=["command", "command_dir", "command_timeout", *NODE_KEYS],
            runs_command=True,
            may_use_own_packages=lambda _recipe: True,
        )
    ],
)
