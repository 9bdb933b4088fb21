"""The recipe keys of an A/B. It shares `metric` with a bisection."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput, suggest
from workbench.engine.recipe.keys import KEYS, Key, ListKey, NumberKey, Options, SwitchKey, TextKey, keys_only_for

_COMMAND = "command"


def split_setting(setting: str) -> tuple[Key[Any], str]:
    """Return the key and the value of KEY=VALUE. The key may be spelt as its flag is."""
    typed, equals_sign, value = setting.partition("=")
    if not equals_sign:
        raise BadInput(f"'{setting}' is not KEY=VALUE.", "Write it like prebuilt_version=0.11.0, or xla_flag=--xla_…")
    name = typed.strip().lstrip("-").replace("-", "_").lower()
    keys = [KEYS[each] for each in keys_only_for("") if KEYS[each].FITS_ONE_LINE]
    for key in keys:
        if name in (key.name, key.flag.lstrip("-").replace("-", "_") or key.name):
            return key, value
    if name in KEYS:
        raise BadInput(f"{name} can't differ between the sides.", "Give it once, for both.")
    hint = suggest(name, [key.name for key in keys], "'workbench run --help' lists them.")
    if typed.isupper():
        hint = f"For a variable, write set_env={setting}"
    raise BadInput(f"There is no recipe key '{typed}'.", hint)


def takes_one_item(key: Key[Any]) -> bool:
    """Return whether each setting of this key gives one item of its list, as each of its flags does."""
    return isinstance(key, ListKey) and key.name != _COMMAND


def _setting(_key: str, text: str, base: Path) -> str:
    """Check a setting, and make its path absolute."""
    key, value = split_setting(text)
    parsed = key.parse([value] if takes_one_item(key) else value, base)
    if takes_one_item(key):
        return f"{key.name}={parsed[0] if len(parsed) == 1 else value}"
    return f"{key.name}={key.as_text(parsed)}"


def _percentage(key: str, text: str, _base: Path) -> str:
    number = text.removesuffix("%").strip()
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,6})?|\.[0-9]{1,6}", number):
        raise BadInput(f"{key} can't be '{text}'.", "Give a percentage below 100, such as 2 or 0.5.")
    return number


class PercentKey(TextKey):
    """A file may give it as a number with a fraction."""

    def parse(self, typed: Any, base: Path) -> str:
        return super().parse(str(typed) if isinstance(typed, float) else typed, base)


class SettingsKey(ListKey):
    """A lone string in a file or a form is split as a shell would, and each word is one setting."""

    def as_flags(self, value: list[str]) -> list[str]:
        return [word for setting in value for word in (self.flag, setting)]


class AbOptions(Options):
    ONLY_FOR = "ab"

    a = SettingsKey(
        201,
        "KEY=VALUE",
        "A recipe key for side A. With no --a and no --b, A is the recipe's base.",
        label="Side A",
        read=_setting,
        is_free_text=True,
    )
    b = SettingsKey(202, "KEY=VALUE", "A recipe key for side B.", label="Side B", read=_setting, is_free_text=True)
    higher_is_better = SwitchKey(203, "", "The metric is a rate, such as tokens a second.", label="Higher wins")
    pairs = NumberKey[int](
        204,
        "N",
        "The most pairs of processes to time. With 0, nothing is timed.",
        label="Most pairs",
        default=20,
        least=0,
    )
    same_within = PercentKey(
        205,
        "PERCENT",
        "A difference that is surely within this counts as none.",
        label="Same within %",
        default="2",
        read=_percentage,
    )
    timing_only = SwitchKey(206, "", "Make no profile and no HLO dumps.", label="Timing only")

    @property
    def metric(self) -> str:
        return str(KEYS["metric"].value_in(self.values))

    @classmethod
    def implied_values(cls, given: Mapping[str, Any], base: Path) -> dict[str, Any]:
        """A side's own command runs where it was given."""
        has_command = any(
            setting.startswith(("command=", "tool_arg=")) for side in "ab" for setting in given.get(side, [])
        )
        return {"command_dir": str(base)} if has_command and not given.get("command_dir") else {}
