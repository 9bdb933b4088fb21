"""MaxText as a run's workload: a training, or offline the question whether that training fits the GPUs."""

import os

from workbench.engine.features import ActionSpec, CommandSpec, Feature, HelpSection, PageSpec, RunHas, WorkloadSpec
from workbench.engine.recipe.model import Recipe
from workbench.features.maxtext.options import AUTO, MaxTextOptions
from workbench.features.nodes.options import NODE_KEYS


def _describe(recipe: Recipe) -> str:
    options = recipe[MaxTextOptions]
    name = "MaxText's fit" if recipe.is_offline else "MaxText"
    return " ".join(filter(None, [name, os.path.basename(options.maxtext_config), *options.maxtext_option]))


def _may_use_transformer_engine(recipe: Recipe) -> bool:
    options = recipe[MaxTextOptions]
    return bool(options.maxtext_config) or any("_te" in word or "=te_" in word for word in options.maxtext_option)


FEATURE = Feature(
    "maxtext",
    options=[MaxTextOptions],
    commands=[
        CommandSpec(
            "maxtext",
            "maxtext.commands:maxtext",
            HelpSection.DEBUG,
            "Train with MaxText, or see whether it will fit.",
        ),
    ],
    workloads=[
        WorkloadSpec(
            name="maxtext",
            title="MaxText",
            stage_label="training",
            describe=_describe,
            planner="maxtext.planning:MaxTextPlanner",
            runner="maxtext.stage:MaxTextRunner",
            provider="environment",
            is_selected=lambda recipe: recipe[MaxTextOptions].is_chosen and not recipe.is_offline,
            form_fields=["maxtext", "maxtext_config", "maxtext_option", "command_timeout", *NODE_KEYS],
            usual_value=AUTO,
            runs_command=True,
            source_keys=["maxtext"],
            may_use_own_packages=_may_use_transformer_engine,
        ),
        WorkloadSpec(
            name="fit",
            title="MaxText's fit check",
            stage_label="fit",
            describe=_describe,
            planner="maxtext.fit.planning:FitPlanner",
            runner="maxtext.fit.stage:FitRunner",
            provider="environment",
            is_selected=lambda recipe: recipe[MaxTextOptions].is_chosen and recipe.is_offline,
            form_fields=["maxtext", "maxtext_config", "maxtext_option", "largest_batch", "command_timeout"],
            usual_value=AUTO,
            also_sets={"backend": "offline"},
            runs_command=True,
            source_keys=["maxtext"],
        ),
    ],
    pages=[PageSpec("fit", "maxtext.screens:FitScreen", shows_run=True)],
    actions=[
        ActionSpec(
            id="fit",
            key="percent_sign",
            target="maxtext.screens:open_fit",
            help="Show what takes each GPU's memory: the largest buffers and the collectives",
            pages=["home", "runs", "run"],
            label="Memory",
            when=RunHas.SIZED_PROGRAMS,
        )
    ],
    run_notes=["maxtext.fit.report:run_note"],
    failure_rules=["failures.toml"],
    checks=["maxtext", "transformer-engine"],
)
