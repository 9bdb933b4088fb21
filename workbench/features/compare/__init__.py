"""What differs between two runs."""

from workbench.engine.features import CommandSpec, Feature, HelpSection

FEATURE = Feature(
    "compare",
    run_notes=["compare.report:comparison_note"],
    commands=[
        CommandSpec(
            "compare",
            "compare.commands:compare",
            HelpSection.RESULTS,
            "Show how two runs differ: tests, step times, and inputs.",
        ),
    ],
)
