"""Reading a profile as a table of kernels, and comparing two."""

from workbench.engine.features import ActionSpec, CommandSpec, Feature, HelpSection, PageSpec, RunHas

FEATURE = Feature(
    "trace",
    commands=[
        CommandSpec(
            "trace", "trace.commands:trace", HelpSection.DEBUG, "Show a profile's kernels by time, or compare two."
        ),
    ],
    pages=[PageSpec("kernels", "trace.screens:KernelsScreen")],
    actions=[
        ActionSpec(
            id="kernels",
            key="at",
            target="trace.screens:show_kernels",
            help="Show the profile's kernels by time, or compare them with the marked run's",
            pages=["home", "runs", "run"],
            label="Kernels",
            when=RunHas.PROFILE,
        )
    ],
    run_notes=["trace.report:run_note"],
)
