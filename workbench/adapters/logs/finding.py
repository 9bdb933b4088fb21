"""One cause of a failure, as a run's record stores it and `explain` prints it."""

from collections.abc import Sequence

import msgspec

from workbench.adapters.logs.rules import Settings

# The id of a failure that no rule knows.
UNKNOWN = "first-error"


class Finding(msgspec.Struct, frozen=True):
    """`line` counts from 1 in the log. `fix` is only a suggestion unless it is `confirmed`."""

    id: str
    line: int | None
    cause: str
    fix: str
    text: str = ""
    confirmed: bool = True
    # The processes that showed it, as their launcher names them. `line` is the first one's.
    ranks: list[str] = []
    # Where the fix is a setting, what to repeat the run with.
    settings: Settings = {}


def settings_to_try(findings: Sequence[Finding]) -> Settings:
    """Return the settings that may cure the likeliest cause. Those for its consequences would not."""
    return findings[0].settings if findings else {}
