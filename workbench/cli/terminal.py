"""Commands that take the terminal over."""

import sys

from workbench.base.errors import BadInput


def need_terminal(instead: str) -> None:
    if not sys.stdin.isatty() or not sys.stdout.isatty():
        raise BadInput("This needs a terminal.", f"Without one, use: {instead}")
