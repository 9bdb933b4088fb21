"""A short MaxText training as a run's workload."""

from workbench.engine.features import CommandSpec, Feature, HelpSection, WorkloadSpec
from workbench.features.maxtext.options import AUTO, MaxTextOptions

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
            stage_label="training",
            describe=lambda recipe: " ".join(["MaxText", *recipe[MaxTextOptions].maxtext_option]),
            planner="maxtext.planning:MaxTextPlanner",
            runner="maxtext.stage:MaxTextRunner",
            provider="environment",
            is_selected=lambda recipe: bool(recipe[MaxTextOptions].maxtext),
            form_fields=["maxtext", "maxtext_option", "command_timeout"],
            usual_value=AUTO,
            runs_command=True,
            source_keys=["maxtext"],
        )
    ],
    checks=["maxtext"],
)
