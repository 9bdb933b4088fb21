"""The values that a form offers for a key."""

from typing import NamedTuple


class Suggestion(NamedTuple):
    # As it would be typed.
    value: str
    note: str = ""
