"""The variables that steer JAX, XLA and ROCm. A study keeps those that it began with, whichever shell resumes it."""

import os

from workbench.adapters.host.variables import repeatable, steering_variables


def current_variables() -> dict[str, str]:
    """Return this process's variables that can change a result, without its secrets and its place on the machine."""
    return repeatable(steering_variables(os.environ))


def set_variables(variables: dict[str, str]) -> None:
    """Make these the only such variables of this process."""
    for name in current_variables():
        del os.environ[name]
    os.environ.update(repeatable(variables))
