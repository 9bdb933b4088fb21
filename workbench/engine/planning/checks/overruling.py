"""Stopping a run whose checks fail, unless the user overrules them."""

from collections.abc import Iterable

from workbench.base.checks import Check, warning
from workbench.base.errors import BadInput, NotReady, suggest
from workbench.base.vocabulary import Level
from workbench.engine.features import installed_features
from workbench.engine.records.plan import Plan

# The checks that can be errors, and so can be overruled.
_OVERRULABLE = (
    "gpu", "gpu-masks", "gfx-targets", "gfx-supported", "variables", "shm",
    "rocm", "rocm-headers", "rocm-bitcode", "rocm-lld", "rocblas-kernels", "rocm-version",
    "python", "compiler", "bazel", "patchelf", "wheel-tool", "disk", "memory", "paths", "wheel-set", "wheel-targets",
    "platform-tag", "debugger", "offline", "rocm-libraries",
)  # fmt: skip


def overrulable_checks() -> list[str]:
    return [*_OVERRULABLE, *(check for feature in installed_features() for check in feature.checks)]


def overruled(checks: Iterable[Check], skipped: list[str]) -> list[Check]:
    """The checks, worst first, with each skipped error lowered to a warning."""
    checks = list(dict.fromkeys(checks))
    known = {*overrulable_checks(), *(check.id for check in checks if check.level != Level.ERROR)}
    for name in skipped:
        if name not in known:
            raise BadInput(
                f"There is no check '{name}' to skip.",
                suggest(name, overrulable_checks(), "'workbench plan' lists them."),
            )
    lowered = [
        warning(check.id, f"Overruled: {check.message}", check.fix)
        if check.id in skipped and check.level == Level.ERROR
        else check
        for check in checks
    ]
    return sorted(lowered, key=lambda check: list(Level).index(check.level))


class ChecksFailed(NotReady):
    def __init__(self, checks: list[Check]) -> None:
        errors = [check for check in checks if check.level == Level.ERROR]
        listing = "".join(f"\n  {check.id}: {check.message}\n    fix: {check.fix}" for check in errors)
        flags = " ".join(
            dict.fromkeys(f"--skip-check {check.id}" for check in errors if check.id in overrulable_checks())
        )
        super().__init__(f"This machine is not ready:{listing}", f"To go on all the same: {flags}" if flags else "")
        self.checks = checks


def refuse_unless_ready(plan: Plan) -> None:
    if plan.errors:
        raise ChecksFailed(plan.checks)
