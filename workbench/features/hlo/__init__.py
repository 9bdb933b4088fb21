"""Reading and comparing a run's HLO dumps."""

from workbench.engine.features import CommandSpec, Feature, HelpSection

FEATURE = Feature(
    "hlo",
    commands=[
        CommandSpec(
            "hlo", "hlo.commands:hlo", HelpSection.DEBUG, "List or print a run's HLO dumps, or diff two runs' dumps."
        ),
    ],
)
