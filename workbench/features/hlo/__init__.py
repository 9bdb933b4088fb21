"""Reading and comparing a run's HLO dumps."""

from workbench.engine.features import ActionSpec, CommandSpec, Feature, HelpSection, PageSpec, RunHas

FEATURE = Feature(
    "hlo",
    commands=[
        CommandSpec(
            "hlo", "hlo.commands:hlo", HelpSection.DEBUG, "List or print a run's HLO dumps, or diff two runs' dumps."
        ),
    ],
    pages=[PageSpec("dumps", "hlo.screens:DumpsScreen")],
    actions=[
        ActionSpec(
            id="dumps",
            key="H",
            target="hlo.screens:browse_dumps",
            help="Browse the HLO dumps",
            pages=["home", "runs", "run"],
            label="HLO",
            when=RunHas.DUMPS,
        )
    ],
)
