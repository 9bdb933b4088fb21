"""A short MaxText training as a run's workload."""

from workbench.engine.features import CommandSpec, Feature, HelpSection, WorkloadSpec
from workbench.features.maxtext.options import MaxTextOptions

FEATURE = Feature(
    "maxtext",
    options=[MaxTextOptions],
    commands=[
        CommandSpec(
            "maxtext", "maxtext.commands:maxtext", HelpSection.DEBUG, "Train briefly with MaxText, on synthetic data."
        ),
    ],
    workloads=[
        WorkloadSpec(
            name="maxtext",
            title="MaxText",
            planner="maxtext.planning:MaxTextPlanner",
            runner="maxtext.stage:MaxTextRunner",
            provider="environment",
            is_selected=lambda recipe: bool(recipe[MaxTextOptions].maxtext),
            runs_command=True,
            source_keys=["maxtext"],
        )
    ],
    checks=["maxtext"],
)
