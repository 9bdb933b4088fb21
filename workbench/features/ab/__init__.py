"""An A/B experiment: one recipe against its base, or two variants of it, with an error rate and the reasons."""

from workbench.engine.features import ActionSpec, CommandSpec, Feature, HelpSection, PageSpec, StudySpec
from workbench.features.ab.options import AbOptions

FEATURE = Feature(
    "ab",
    options=[AbOptions],
    commands=[
        CommandSpec(
            "ab", "ab.commands:ab", HelpSection.STUDIES, "Hold a change against its base: is it slower, and why?"
        ),
        CommandSpec(
            "experiment", "ab.commands:experiment", HelpSection.STUDIES, "List the A/Bs, or show, resume or cancel one."
        ),
    ],
    studies=[
        StudySpec(noun="experiment", folder="ab.model:ExperimentFolder", page="experiment", summary="ab.report:summary")
    ],
    pages=[PageSpec("ab", "ab.screens:AbScreen"), PageSpec("experiment", "ab.screens:ExperimentScreen")],
    actions=[
        ActionSpec(
            id="ab",
            key="vertical_line",
            target="ab.screens:open_form",
            help="Hold a change against its base: is it slower, and why?",
            pages=["home", "recipe", "runs"],
            label="A/B",
        ),
    ],
)
