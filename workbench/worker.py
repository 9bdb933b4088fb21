"""The entry point of every detached process: `python -m workbench.worker MODULE:FUNCTION ARGUMENT...`."""

import pkgutil
import sys

from workbench.registry import install_features


def run_target(target: str, arguments: list[str]) -> int | None:
    install_features()
    exit_code: int | None = pkgutil.resolve_name(target)(*arguments)
    return exit_code


if __name__ == "__main__":
    sys.exit(run_target(sys.argv[1], sys.argv[2:]))
