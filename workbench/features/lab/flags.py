"""XLA's flags: those of XLA_FLAGS, and those that a dump records."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from workbench.base.errors import BadInput
from workbench.base.typed_files import read_typed_text

DISABLE = "--xla_disable_hlo_passes"
# These name files or devices of the machine that made the dump, or only say what is logged.
_NOT_REPLAYED = re.compile(
    r"xla_(gpu_)?dump_.*|.*_(dir|file|path|to|from|filename)|.*logging|.*_device_count|.*cache.*"
)
_FIELD = re.compile(r'^(\w+):? (?:\{\s*key: "(.*)"\s*value: "(.*)"\s*\}|"(.*)"|([^{\s]+))$', re.MULTILINE)


def name_of(flag: str) -> str:
    return flag.partition("=")[0]


def split_flags(text: str) -> list[str]:
    """Return the flags in a value of XLA_FLAGS, which may also be the path of a file that holds them."""
    if text.strip() and not text.strip().startswith("-"):
        text = read_typed_text(Path(text.strip()))
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInput(f"XLA_FLAGS: {error}.", "Close the quote.") from None


def laid_over(flags: Iterable[str], *later: str) -> list[str]:
    """Return the flags, each name once with its last value. Passes that are switched off add up."""
    by_name: dict[str, str] = {}
    for flag in (*flags, *later):
        name, _, value = flag.partition("=")
        if name == DISABLE and name in by_name:
            passes = dict.fromkeys([*by_name[name].partition("=")[2].split(","), *value.split(",")])
            flag = f"{name}={','.join(filter(None, passes))}"
        by_name[name] = flag
    return list(by_name.values())


def flags_of_dump(debug_options: str) -> list[str]:
    """Return the flags for a dump's .debug_options, which has the options that differ from XLA's defaults."""
    values: dict[str, list[str]] = {}
    for name, key, value, text, word in _FIELD.findall(debug_options):
        if not _NOT_REPLAYED.fullmatch(name):
            values.setdefault(name, []).append(f"{key}={value}".removesuffix("=") if key else text or word)
    return [f"--{name}={','.join(parts)}" for name, parts in values.items()]
