"""MaxText's recipe keys."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput
from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import Group, ListKey, Options, SwitchKey, TextKey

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
    maxtext_config = TextKey(
        240,
        "FILE",
        "Your own MaxText YAML, in place of the short local run's settings.",
        label="Own YAML",
        read=readers.path,
        selects_workload=True,
    )
    largest_batch = SwitchKey(
        241, "", "Offline: find the largest per_device_batch_size that fits.", label="Largest batch"
    )

    @classmethod
    def implied_values(cls, given: Mapping[str, Any], base: Path) -> dict[str, Any]:
        """The paths in a config start where it was given."""
        return {"command_dir": str(base)} if given.get("maxtext_config") and not given.get("command_dir") else {}

    @property
    def is_chosen(self) -> bool:
        return bool(self.maxtext or self.maxtext_config)
