"""The environment that the user asks for."""

from typing import NamedTuple


class EnvRequest(NamedTuple):
    """`env` names an environment of ours, and `into` a Python of the user's."""

    env: str = ""
    into: str = ""
    python: str = ""
    is_in_container: bool = False
    # Begins the name of the default environment, so that each backend has its own.
    purpose: str = ""
