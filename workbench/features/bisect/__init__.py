"""Finding the JAX or XLA commit that broke something, or fixed it."""

from workbench.engine.features import CommandSpec, Feature, HelpSection, PageSpec
from workbench.features.bisect.options import BisectOptions

FEATURE = Feature(
    "bisect",
    options=[BisectOptions],
    commands=[
        CommandSpec(
            "bisect",
            "bisect.commands:bisect",
            HelpSection.STUDIES,
            "Find the JAX or XLA commit that broke something, or fixed it.",
        ),
        CommandSpec(
            "bisection", "bisect.commands:bisection", HelpSection.STUDIES, "List the bisections, or show or steer one."
        ),
    ],
    studies=["bisect.model:BisectionFolder"],
    pages=[
        PageSpec("bisect", "bisect.screens:BisectScreen", key="7"),
        PageSpec("bisection", "bisect.screens:BisectionScreen"),
    ],
)
