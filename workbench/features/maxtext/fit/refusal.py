"""Why MaxText refuses its settings, without the hundreds of names that it lists."""

import re

from workbench.base.errors import BadInput, suggest

_LONGEST_REASON = 400
_UNKNOWN_SETTING = re.compile(r"ValueError: '(?P<typed>[^']*)' not in (?P<choices>'.*)")
_UNKNOWN_VALUE = re.compile(r"(?P<key>\S+) Input should be (?P<choices>'.*?) \[\S+ input_value='(?P<typed>[^']*)'")
_MISSING_SETTING = re.compile(r"KeyError: '(?P<key>\w+)'$")
_ABOUT_THE_MESH = re.compile(r"(?i)parallelism|devices|mesh|slices")


class Refusal(BadInput):
    says_all = True


def refusal_error(exception: str, topology: str) -> Refusal:
    """`exception` is the type and the message of what MaxText raised."""
    reason = " ".join(exception.split())
    if found := _UNKNOWN_SETTING.match(reason):
        fix = _nearest(found, "Its base.yml lists them.")
        return Refusal(f"MaxText refuses these settings. It has none named '{found['typed']}'.", fix)
    if found := _UNKNOWN_VALUE.search(reason):
        fix = _nearest(found, "The run's log lists the choices.")
        return Refusal(f"MaxText refuses these settings. {found['key']} can't be '{found['typed']}'.", fix)
    if found := _MISSING_SETTING.match(reason):
        fix = "A config gets MaxText's defaults from the line: base_config: base.yml"
        return Refusal(f"MaxText refuses these settings. They lack '{found['key']}'.", fix)
    fix = f"Correct them, or --topology, which is {topology}." if _ABOUT_THE_MESH.search(reason) else "Correct them."
    return Refusal(f"MaxText refuses these settings. {reason[:_LONGEST_REASON]}", fix)


def _nearest(found: re.Match[str], otherwise: str) -> str:
    return suggest(found["typed"], re.findall(r"'([^']*)'", found["choices"]), otherwise)
