"""How the variables of a repeated run differ from those of the shell that repeats it."""

import os
from collections.abc import Iterator, Mapping

from workbench.adapters.host.variables import is_placement, repeatable, steering_variables
from workbench.base.checks import Check, ok, warning


def check_repeated_variables(recorded: Mapping[str, str]) -> Iterator[Check]:
    """Say which variables are set again, and warn where this shell makes the repeat inexact."""
    repeated = repeatable(recorded)
    here = steering_variables(os.environ)
    if repeated:
        yield ok("repeated-variables", f"Set as in the earlier run: {', '.join(repeated)}.")
    if replaced := [name for name, value in repeated.items() if here.get(name, value) != value]:
        message = f"This shell's value is not used for {', '.join(replaced)}, since a repeat keeps the earlier one."
        yield warning("repeated-variables", message, "To change it, start a new run")
    if added := [name for name in here if name not in recorded and not is_placement(name)]:
        message = f"This shell sets {', '.join(added)}, which the earlier run did not have."
        yield warning("repeated-variables", message, f"For an exact repeat: unset {' '.join(added)}")
    if secret := [name for name in recorded if name not in (*repeated, *here) and not is_placement(name)]:
        message = f"The earlier run had {', '.join(secret)}. Secrets are not stored, so this run does not."
        yield warning("repeated-variables", message, f"export {secret[0]}=…")
