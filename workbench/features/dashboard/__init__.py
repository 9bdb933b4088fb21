"""The overview: the next run, the runs so far, the environments and the machine."""

from workbench.engine.features import Feature, PageSpec

FEATURE = Feature(
    "dashboard",
    pages=[
        PageSpec("home", "dashboard.screens.home:HomeScreen", key="0", shows_run=True),
        PageSpec("runs", "dashboard.screens.runs:RunsScreen", key="4", shows_run=True),
    ],
)
