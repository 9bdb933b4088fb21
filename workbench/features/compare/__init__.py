"""What differs between two runs."""

from workbench.engine.features import ANY_RUN_PAGE, ActionSpec, CommandSpec, Feature, HelpSection, RunHas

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
    actions=[
        ActionSpec(
            id="compare",
            key="equals_sign",
            target="compare.screens:compare",
            help="Compare with the last good run, or with the marked one",
            pages=[ANY_RUN_PAGE],
            label="Compare",
            when=RunHas.ENDED,
        ),
    ],
)
