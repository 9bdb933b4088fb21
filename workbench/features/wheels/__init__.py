"""Provides an environment: builds or downloads the wheels, installs them, and runs the smoke test."""

from workbench.engine.features import Feature, ProviderSpec
from workbench.features.wheels.options import WheelOptions

FEATURE = Feature(
    "wheels",
    options=[WheelOptions],
    providers=[
        ProviderSpec(
            "environment",
            planner="wheels.planning:WheelsPlanner",
            stages="wheels.stages:WheelsStages",
            words="wheels.report:steps_in_words",
        )
    ],
)
