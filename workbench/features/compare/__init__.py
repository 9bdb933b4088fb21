"""What differs between two runs."""

from workbench.engine.features import ActionSpec, CommandSpec, Feature, HelpSection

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
            target="compare.screens:compare_with_last",
            help="Compare with the last comparable run",
            pages=["run"],
        ),
        ActionSpec(
            id="compare",
            key="equals_sign",
            target="compare.screens:compare_with_marked",
            help="Compare this run with the marked one",
            pages=["runs"],
            label="Compare",
        ),
    ],
)
