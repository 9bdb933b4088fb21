"""The entry point of every detached process: `python -m workbench.worker MODULE:FUNCTION ARGUMENT...`."""

import pkgutil
import sys

from workbench.base.debug_log import explained
from workbench.base.redaction import without_secrets
from workbench.registry import install_features


def run_target(target: str, arguments: list[str]) -> int | None:
    install_features()
    try:
        exit_code: int | None = pkgutil.resolve_name(target)(*arguments)
    except Exception as failure:
        # Python's own traceback would put secrets into the worker's log.
        error = explained(failure)
        print(without_secrets(str(error)), file=sys.stderr)
        return error.exit_code
    return exit_code


if __name__ == "__main__":
    sys.exit(run_target(sys.argv[1], sys.argv[2:]))
