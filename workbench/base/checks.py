"""The result of one check."""

from collections.abc import Iterable

import msgspec

from workbench.base.errors import BadInput, suggest

# The checks that can be errors, and so can be overruled.
OVERRULABLE = (
    "gpu", "gpu-masks", "gfx-targets", "gfx-supported", "variables", "shm",
    "rocm", "rocm-headers", "rocm-bitcode", "rocm-lld", "rocblas-kernels", "rocm-version",
    "python", "compiler", "bazel", "patchelf", "wheel-tool", "disk", "memory", "paths", "wheel-set", "wheel-targets",
    "platform-tag", "maxtext", "debugger", "slurm", "offline", "rocm-libraries",
)  # fmt: skip


class Check(msgspec.Struct, frozen=True):
    id: str
    level: str
    message: str
    fix: str = ""


def ok(check_id: str, message: str) -> Check:
    return Check(check_id, "ok", message)


def warning(check_id: str, message: str, fix: str = "") -> Check:
    return Check(check_id, "warning", message, fix)


def error(check_id: str, message: str, fix: str) -> Check:
    return Check(check_id, "error", message, fix)


def overruled(checks: Iterable[Check], skipped: list[str]) -> list[Check]:
    """The checks, worst first, with each skipped error lowered to a warning."""
    checks = list(dict.fromkeys(checks))
    known = {*OVERRULABLE, *(check.id for check in checks if check.level != "error")}
    for name in skipped:
        if name not in known:
            raise BadInput(
                f"There is no check '{name}' to skip.", suggest(name, OVERRULABLE, "'workbench plan' lists them.")
            )
    lowered = [
        warning(check.id, f"Overruled: {check.message}", check.fix)
        if check.id in skipped and check.level == "error"
        else check
        for check in checks
    ]
    return sorted(lowered, key=lambda check: ("error", "warning", "ok").index(check.level))
