"""The walkthroughs, and the practice project that they use."""

from workbench.engine.features import CommandSpec, Feature, HelpSection

FEATURE = Feature(
    "tour",
    commands=[
        CommandSpec(
            "tour",
            "tour.commands:tour",
            HelpSection.START,
            "Learn the workbench by using it, or follow your team's FILE.",
        ),
        CommandSpec(
            "practice", "tour.commands:practice", HelpSection.START, "Write the practice project, which needs no GPU."
        ),
    ],
)
