"""Keeping the traceback of an error that nobody expected."""

import os
import time

from workbench.base.errors import WorkbenchError, from_os_error
from workbench.base.redaction import without_secrets
from workbench.base.settings import Home

# A longer log is renamed to debug.old, and a new one begins.
_LARGEST_BYTES = 2_000_000


def explained(error: BaseException) -> WorkbenchError:
    """Return any failure in words. An unexpected one is written to the debug log, which its message then names."""
    if isinstance(error, WorkbenchError):
        return error
    if isinstance(error, OSError):
        return from_os_error(error)
    message = without_secrets(f"The workbench itself failed: {error!r}")
    try:
        path = _write_traceback(error)
    except (OSError, WorkbenchError):
        return WorkbenchError(message, "Please report this. The debug log could not be written.")
    return WorkbenchError(message, f"Please report this, with its traceback from {path}")


def _write_traceback(error: BaseException) -> str:
    """Append the traceback to the debug log, and return that file's path."""
    # Every command imports this file, and hardly any has such an error.
    import traceback

    path = Home().debug_log
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.exists() and path.stat().st_size > _LARGEST_BYTES:
        path.replace(path.with_suffix(".old"))
    heading = f"── {time.strftime('%Y-%m-%d %H:%M:%S')}, process {os.getpid()} on {os.uname().nodename} ──"
    details = "".join(traceback.format_exception(error))
    path.touch(mode=0o600)
    with path.open("a", encoding="utf-8", errors="backslashreplace") as log:
        log.write(without_secrets(f"{heading}\n{details}\n"))
    return str(path)
