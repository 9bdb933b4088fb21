"""A short MaxText training as a run's workload."""

from workbench.engine.features import CommandSpec, Feature, FormSectionSpec, HelpSection, WorkloadSpec
from workbench.engine.recipe.model import DEBUG_KEYS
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
            planner="maxtext.planning:MaxTextPlanner",
            runner="maxtext.stage:MaxTextRunner",
            provider="environment",
            is_selected=lambda recipe: bool(recipe[MaxTextOptions].maxtext),
            runs_command=True,
            source_keys=["maxtext"],
        )
    ],
    checks=["maxtext"],
    form_sections=[
        FormSectionSpec(
            title="MaxText",
            key="m",
            label="MaxText",
            help="The form for a short MaxText run",
            fields=["maxtext", "maxtext_option", "python", "env", "gpus", "set_env", "command_timeout", *DEBUG_KEYS],
            defaults={"maxtext": AUTO},
        )
    ],
)
