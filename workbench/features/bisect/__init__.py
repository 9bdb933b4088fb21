"""Finding the JAX or XLA commit that broke something, or fixed it."""

from workbench.engine.features import ANY_RUN_PAGE, ActionSpec, CommandSpec, Feature, HelpSection, PageSpec, StudySpec
from workbench.features.bisect.options import BisectOptions

FEATURE = Feature(
    "bisect",
    options=[BisectOptions],
    commands=[
        CommandSpec(
            "bisect",
            "bisect.commands:bisect",
            HelpSection.STUDIES,
            "Find the commit or the release that broke something, or fixed it.",
        ),
        CommandSpec(
            "bisection", "bisect.commands:bisection", HelpSection.STUDIES, "List the bisections, or show or steer one."
        ),
    ],
    studies=[
        StudySpec(
            noun="bisection", folder="bisect.model:BisectionFolder", page="bisection", summary="bisect.report:summary"
        )
    ],
    actions=[
        ActionSpec(
            id="bisect_test",
            key="B",
            target="bisect.screens:bisect_test",
            help="Find the commit that broke this test, or the first failed one",
            pages=[ANY_RUN_PAGE],
            label="Bisect",
            is_about_test=True,
            in_footer=False,
        ),
    ],
    pages=[
        PageSpec("bisect", "bisect.screens:BisectScreen", key="7"),
        PageSpec("bisection", "bisect.screens:BisectionScreen"),
    ],
)
