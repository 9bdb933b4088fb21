"""MaxText's recipe keys."""

import re
from pathlib import Path

from workbench.base.errors import BadInput
from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import Group, ListKey, Options, TextKey

# As `maxtext`, the newest release that takes the run's JAX.
AUTO = "auto"


def _setting(_key: str, text: str, _base: Path) -> str:
    if not re.match(r"\w[\w.]*=", text):
        raise BadInput(f"'{text}' is no MaxText setting.", "Write it as key=value.")
    return text


class MaxTextOptions(Options):
    GROUP = Group.WORKLOAD

    maxtext = TextKey(
        45,
        "SOURCE",
        "Train with MaxText: a release, 'auto', a checkout's path or REPO@REF.",
        label="MaxText",
        read=readers.source,
        selects_workload=True,
    )
    maxtext_option = ListKey(
        46,
        "KEY=VALUE",
        "A MaxText setting, on top of a short local run.",
        label="Settings",
        read=_setting,
        is_free_text=True,
        holds_arguments=True,
    )
