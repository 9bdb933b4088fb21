"""The part of a plan that says which MaxText is installed."""

from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import Environment


class ChosenMaxText(msgspec.Struct):
    """It comes from a release's `wheel`, or else from the plan's resolved source."""

    title: str
    requirements: list[str]
    wheel: str = ""
    # The JAX that its requirements were locked for.
    locked_jax: str = ""


class MaxTextPlan(msgspec.Struct):
    maxtext: ChosenMaxText | None = None


def checkout_in(environment: Environment) -> Path:
    """Return the folder that holds a MaxText from source."""
    return environment.folder / "maxtext"
