"""Leaving out of HLO text what hides the program: the tables of source locations, and configs at their defaults."""

import json
import re

SOURCE_TABLES = re.compile(
    r"^(?:(?:FileNames|FunctionNames|FileLocations|StackFrames)\n(?:\d+ .*\n)*\n*)+", re.MULTILINE
)
_CONFIG = ', backend_config={"'
# XLA prints every field of a config. These are the names that its enums have for their first value.
_DEFAULT_NAME = re.compile(r"|0|DEFAULT|NONE|\w+_(?:DEFAULT|INVALID|UNSET|UNSPECIFIED)")
_JSON = json.JSONDecoder()


def folded(text: str) -> str:
    """Return the same program in fewer words. XLA can still parse it."""
    text = SOURCE_TABLES.sub(lambda tables: f"// {tables[0].count(chr(10)):,} lines of source locations\n\n", text)
    return "\n".join(map(without_defaults, text.split("\n")))


def without_defaults(line: str) -> str:
    """Return an instruction's line with only those fields of its backend_config that are set."""
    start = line.find(_CONFIG)
    if start < 0:
        return line
    try:
        config, end = _JSON.raw_decode(line, line.index("{", start))
        chosen = _set_fields(config)
    except (ValueError, RecursionError):
        return line
    words = f", backend_config={json.dumps(chosen, separators=(',', ':'), sort_keys=True)}" if chosen else ""
    return line[:start] + words + line[end:]


def _set_fields(value: object) -> object:
    """An object that loses all its fields stays, since having it at all can choose an emitter."""
    if isinstance(value, dict):
        return {name: _set_fields(inner) for name, inner in value.items() if not _is_default(inner)}
    if isinstance(value, list):
        return [_set_fields(inner) for inner in value]
    return value


def _is_default(value: object) -> bool:
    if isinstance(value, str):
        return _DEFAULT_NAME.fullmatch(value) is not None
    return value in (None, False, [])
