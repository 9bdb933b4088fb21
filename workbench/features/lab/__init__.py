"""The lab: replaying one HLO module, cutting it down, and finding what is to blame for its fault."""

import os

from workbench.engine.features import (
    ActionSpec,
    CommandSpec,
    Feature,
    HelpSection,
    PageSpec,
    RunHas,
    WorkloadSpec,
)
from workbench.features.lab.options import LabOptions

FEATURE = Feature(
    "lab",
    options=[LabOptions],
    commands=[
        CommandSpec(
            "lab", "lab.commands:lab", HelpSection.DEBUG, "Replay an HLO module, shrink it, and find what is to blame."
        )
    ],
    workloads=[
        WorkloadSpec(
            name="module",
            title="an HLO module",
            stage_label="module",
            describe=lambda recipe: f"lab {recipe[LabOptions].lab} {os.path.basename(recipe[LabOptions].hlo)}",
            planner="lab.planning:LabPlanner",
            runner="lab.stage:LabRunner",
            provider="environment",
            is_selected=lambda recipe: bool(recipe[LabOptions].hlo),
            form_fields=[
                "hlo",
                "lab",
                "reference",
                "hlo_module",
                "seed",
                "timed_runs",
                "releases",
                "of_test",
                "command_timeout",
            ],
            runs_command=True,
        )
    ],
    pages=[PageSpec("lab", "lab.screens:LabScreen", shows_run=True)],
    actions=[
        ActionSpec(
            id="lab",
            key="Q",
            target="lab.screens:open_lab",
            help="Find the module that failed, shrink it, and say what is to blame",
            pages=["home", "runs", "run", "results"],
            label="Lab",
            is_about_test=True,
            when=RunHas.FAILED_PROGRAM,
        ),
        ActionSpec(
            id="lab",
            key="Q",
            target="lab.screens:open_lab",
            help="Replay this module, shrink it, and say what is to blame",
            pages=["dumps"],
            label="Lab",
        ),
    ],
    run_notes=["lab.report:run_note"],
)
