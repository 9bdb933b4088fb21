"""The part of a plan that says which MaxText is installed."""

from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import Environment
from workbench.base.process import Step

# The scripts that run in an environment, without the workbench.
INSIDE = Path(__file__).with_name("inside")


class ChosenMaxText(msgspec.Struct):
    """It comes from a release's `wheel`, or else from the plan's resolved source."""

    title: str
    requirements: list[str]
    wheel: str = ""
    # The JAX that its requirements were locked for.
    locked_jax: str = ""


class MaxTextPlan(msgspec.Struct):
    maxtext: ChosenMaxText | None = None
    # Tries Transformer Engine, for a training that needs it.
    transformer_engine: Step | None = None


def checkout_in(environment: Environment) -> Path:
    """Return the folder that holds a MaxText from source."""
    return environment.folder / "maxtext"
