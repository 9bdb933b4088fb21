"""The result of one check."""

import msgspec

from workbench.base.vocabulary import Level


class Check(msgspec.Struct, frozen=True):
    """What one check found. `id` is stable for scripts, and `fix` is the next step for the user."""

    id: str
    level: Level
    message: str
    fix: str = ""


def ok(check_id: str, message: str) -> Check:
    return Check(check_id, Level.OK, message)


def warning(check_id: str, message: str, fix: str = "") -> Check:
    return Check(check_id, Level.WARNING, message, fix)


def error(check_id: str, message: str, fix: str) -> Check:
    return Check(check_id, Level.ERROR, message, fix)
