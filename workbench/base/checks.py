"""The result of one check."""

import msgspec

from workbench.base.vocabulary import Level

# Two fixes that are commands of ours, so that the app can carry them out.
FETCH_TOOLS = "workbench doctor --fix"
FREE_SPACE = "workbench gc"


class Check(msgspec.Struct, frozen=True):
    """What one check found. `id` is stable for scripts, and `fix` is the next step for the user."""

    id: str
    level: Level
    message: str
    fix: str = ""
    # The fix as KEY=VALUE, where it is a change to the recipe. An empty value means the default.
    change: str = ""

    @property
    def can_be_fixed_for_user(self) -> bool:
        return self.level != Level.OK and (bool(self.change) or self.fix.startswith((FETCH_TOOLS, FREE_SPACE)))


def ok(check_id: str, message: str) -> Check:
    return Check(check_id, Level.OK, message)


def warning(check_id: str, message: str, fix: str = "", change: str = "") -> Check:
    return Check(check_id, Level.WARNING, message, fix, change)


def error(check_id: str, message: str, fix: str, change: str = "") -> Check:
    return Check(check_id, Level.ERROR, message, fix, change)


def problems_in(checks: list[Check]) -> list[Check]:
    """Return the errors, and then the warnings."""
    return [check for level in (Level.ERROR, Level.WARNING) for check in checks if check.level == level]


def first_fixable(checks: list[Check]) -> Check | None:
    return next((check for check in problems_in(checks) if check.can_be_fixed_for_user), None)
