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
    """Return each check once, worst first, with the skipped errors lowered to warnings."""
    checks = list(dict.fromkeys(checks))
    overrulable = overrulable_checks()
    harmless = [check.id for check in checks if check.level != Level.ERROR]
    for name in skipped:
        if name not in overrulable and name not in harmless:
            fix = suggest(name, overrulable, "'workbench plan' lists them.")
            raise BadInput(f"There is no check '{name}' to skip.", fix)
    lowered = [_lowered(check) if check.id in skipped else check for check in checks]
    return sorted(lowered, key=lambda check: list(Level).index(check.level))


def _lowered(check: Check) -> Check:
    if check.level != Level.ERROR:
        return check
    return warning(check.id, f"Overruled: {check.message}", check.fix, check.change)


class ChecksFailed(NotReady):
    def __init__(self, checks: list[Check]) -> None:
        errors = [check for check in checks if check.level == Level.ERROR]
        listing = "".join(f"\n  {check.id}: {check.message}\n    fix: {check.fix}" for check in errors)
        skippable = dict.fromkeys(check.id for check in errors if check.id in overrulable_checks())
        flags = " ".join(f"--skip-check {name}" for name in skippable)
        super().__init__(f"This machine is not ready:{listing}", f"To go on all the same: {flags}" if flags else "")
        self.checks = checks


def refuse_unless_ready(plan: Plan) -> None:
    if plan.errors:
        raise ChecksFailed(plan.checks)
