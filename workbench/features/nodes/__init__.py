"""A command as several ranks on Slurm's nodes.

The run's worker starts a keeper for each rank with srun. A keeper checks its node, runs the command, and reports how it
ended. The worker's supervisor hears all keepers, and so knows which rank failed first and when the steps have stopped.
"""

from workbench.engine.features import ActionSpec, Feature, PageSpec, RunHas
from workbench.features.nodes.options import NodeOptions

FEATURE = Feature(
    "nodes",
    options=[NodeOptions],
    run_notes=["nodes.report:run_note"],
    pages=[PageSpec("ranks", "nodes.screens:RanksScreen", shows_run=True)],
    actions=[
        ActionSpec(
            id="ranks",
            key="semicolon",
            target="nodes.screens:show_ranks",
            help="Show each rank's state and log",
            pages=["home", "runs", "run"],
            label="Ranks",
            when=RunHas.RANKS,
        )
    ],
)
