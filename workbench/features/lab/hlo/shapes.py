"""HLO's shapes, such as `f32[8,16]{1,0}` and `(s32[], bf16[4]{0})`, which are kept as text."""

import math
import re
from collections.abc import Iterable

ARRAY = re.compile(r"(?P<type>[a-z]\w*)\[(?P<sizes>[\d,]*)\](?P<layout>\{[^}]*\})?")
_STRING_OR_SIGN = re.compile(r'"(?:[^"\\]|\\.)*"|[(\[{}\]),]')


def split_list(text: str) -> list[str]:
    """Split at the commas that are in no brackets and no string."""
    parts = []
    depth = start = 0
    for found in _STRING_OR_SIGN.finditer(text):
        sign = found[0]
        depth += (sign in "([{") - (sign in ")]}")
        if sign == "," and depth == 0:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    last = text[start:].strip()
    return [*parts, last] if last else parts


def end_of_brackets(text: str, start: int) -> int:
    """Return the place just after the bracket that closes the one at `start`."""
    depth = 0
    for found in _STRING_OR_SIGN.finditer(text, start):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if depth == 0:
            return found.end()
    raise ValueError(f"A bracket is not closed in: {text[:100]}")


def is_tuple(shape: str) -> bool:
    return shape.startswith("(")


def is_array(shape: str) -> bool:
    """False for tuples, tokens and arrays of a size that is known only at run time."""
    return ARRAY.fullmatch(shape) is not None and not shape.startswith("token")


def elements(shape: str) -> list[str]:
    return split_list(shape[1:-1])


def tuple_of(shapes: Iterable[str]) -> str:
    return f"({', '.join(shapes)})"


def element_type(shape: str) -> str:
    return shape.partition("[")[0]


def is_float(shape: str) -> bool:
    return is_array(shape) and shape.startswith(("f", "bf"))


def numbers_in(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d+", text)]


def sizes(shape: str) -> list[int]:
    """Return an array's size along each axis."""
    found = ARRAY.fullmatch(shape)
    return numbers_in(found["sizes"]) if found else []


def element_count(shape: str) -> int:
    """Return how many numbers it holds, in all arrays of a tuple."""
    return sum(math.prod(numbers_in(found["sizes"])) for found in ARRAY.finditer(shape))


def array_of(kind: str, lengths: Iterable[int]) -> str:
    return f"{kind}[{','.join(map(str, lengths))}]"


def braces(numbers: Iterable[int]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"


def without_layout(shape: str) -> str:
    return ARRAY.sub(r"\g<type>[\g<sizes>]", shape)
