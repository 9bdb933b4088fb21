"""Commands that take the terminal over."""

import sys

from workbench.base.errors import BadInput


def need_terminal(instead: str) -> None:
    """Refuse to go on without a terminal, and name the command to use `instead`."""
    if not sys.stdin.isatty() or not sys.stdout.isatty():
        raise BadInput("This needs a terminal.", f"Without one, use: {instead}")
