"""A run's wheels and recipe as a folder for colleagues."""

from workbench.engine.features import ANY_RUN_PAGE, ActionSpec, CommandSpec, Feature, HelpSection

FEATURE = Feature(
    "export",
    commands=[
        CommandSpec(
            "export",
            "export.commands:export",
            HelpSection.STORE,
            "Write a run's wheels, an index and its recipe, for colleagues.",
        ),
    ],
    actions=[
        ActionSpec(
            id="export",
            key="X",
            target="export.screens:export",
            help="Export the wheels and the recipe, for colleagues",
            pages=[ANY_RUN_PAGE],
            label="Export",
            in_footer=False,
        )
    ],
)
