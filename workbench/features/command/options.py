"""The recipe keys for a command of the user's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.base.redaction import note_secrets
from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import Group, ListKey, NumberKey, Options, TextKey


class CommandKey(ListKey):
    """All that follows `--`. A program's arguments are passed on exactly, spaces and empty ones too."""

    HAS_OPTION = False

    def parse(self, typed: Any, base: Path) -> list[str]:
        if isinstance(typed, list | tuple):
            words = [word if isinstance(word, str) and "\0" not in word else self._one_word(word) for word in typed]
        else:
            words = self._shell_words(typed)
        note_secrets(words)
        return words

    def as_flags(self, value: list[str]) -> list[str]:
        return [self.flag, *value]


class CommandOptions(Options):
    GROUP = Group.WORKLOAD

    command = CommandKey(
        42,
        "COMMAND",
        "A command to run in place of the tests.",
        label="Command",
        flag="--",
        is_free_text=True,
        holds_arguments=True,
        selects_workload=True,
    )
    command_dir = TextKey(
        43,
        "DIR",
        "Where the command runs. By default where it was given.",
        label="In folder",
        read=readers.path,
        is_personal=True,
    )
    command_timeout = NumberKey[int | None](
        44, "SECONDS", "The command's time limit. By default it has none.", label="Time limit", default=None
    )

    @classmethod
    def implied_values(cls, given: Mapping[str, Any], base: Path) -> dict[str, Any]:
        """A command runs where it was given."""
        return {"command_dir": str(base)} if given.get("command") and not given.get("command_dir") else {}
