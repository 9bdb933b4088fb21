"""What a compiled step holds: its largest buffers, and its collectives."""

import math
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from workbench.features.lab.hlo.shapes import ARRAY, numbers_in, without_layout
from workbench.features.maxtext.fit.model import Buffer, Collectives

_BUFFERS_KEPT = 12
# Smaller ones are counters and the pointers of tuples.
_SMALLEST_BUFFER = 1024
_VALUE = re.compile(r" value: <\d+ ([^\s{]+)[^>]*> \(size=(\d+),offset=(\d+)\): (\w+\[.*)")
_OP_NAME = re.compile(r'^ *(?:ROOT )?%?([\w.-]+) = .*?metadata=\{[^}]*?op_name="([^"]*)"', re.MULTILINE)
# The end of an asynchronous one has the same result as a plain one, whereas its start also lists the operands.
_COLLECTIVE = re.compile(
    r" = (.*?) (all-gather|all-reduce|(?:ragged-)?all-to-all|collective-broadcast|collective-permute|reduce-scatter)"
    r"(?:-done)?\("
)
# The scopes that JAX and Flax add, which say nothing of the model.
_PLUMBING = re.compile(r"jit\(.*\)|while|body|cond|closed_call|checkpoint|shard_map|.*\.(wrapped_fn|scan_fn|body_fn)")


class _Value(NamedTuple):
    instruction: str
    bytes: int
    offset: int
    shape: str


def largest_buffers(assignment: str, module: str) -> list[Buffer]:
    """Return the largest buffers in XLA's buffer assignment, with those of one shape and origin together."""
    op_names = dict(_OP_NAME.findall(module))
    counts: Counter[tuple[int, str, str]] = Counter()
    for allocation in assignment.split("\nallocation ")[1:]:
        values = [_Value(name, int(size), int(at), shape) for name, size, at, shape in _VALUE.findall(allocation)]
        is_argument = ", parameter " in allocation.partition("\n")[0]
        # Of the values that share a buffer, an argument names it best, and otherwise the one deepest in the model.
        values.sort(key=lambda value: op_names.get(value.instruction, "").count("/"), reverse=not is_argument)
        for value in _without_overlaps(values):
            origin = _origin(op_names.get(value.instruction, "")) or value.instruction
            counts[value.bytes, without_layout(value.shape), origin] += 1
    buffers = [Buffer(size * count, shape, origin, count) for (size, shape, origin), count in counts.items()]
    return sorted(buffers, key=lambda buffer: -buffer.bytes)[:_BUFFERS_KEPT]


def _without_overlaps(values: list[_Value]) -> list[_Value]:
    """XLA uses the same bytes again and again. Only their largest user counts, so that no byte is listed twice."""
    chosen: list[_Value] = []
    for value in sorted(values, key=lambda value: -value.bytes):
        end = value.offset + value.bytes
        overlaps = any(other.offset < end and value.offset < other.offset + other.bytes for other in chosen)
        if value.bytes >= _SMALLEST_BUFFER and not overlaps:
            chosen.append(value)
    return chosen


def _origin(op_name: str) -> str:
    """Return an op_name in short, such as "backward: decoder/layers/mlp/wi_0/dot_general"."""
    if "/" not in op_name:
        # An argument, such as state.params[\'decoder\'][\'kernel\'].
        return ".".join(re.findall(r"\w+", op_name))
    scopes = [scope for scope in op_name.split("/") if not _PLUMBING.fullmatch(scope) and "jvp(" not in scope]
    direction = "backward: " if "transpose(" in op_name else ""
    return direction + "/".join(dict.fromkeys(scopes))


def collectives(module: str) -> list[Collectives]:
    """Return each kind of collective in an optimised module, those with the most bytes first."""
    sizes = defaultdict(list)
    for shape, kind in _COLLECTIVE.findall(module):
        sizes[kind].append(_bytes_of(shape))
    kinds = [Collectives(kind, len(found), sum(found), max(found)) for kind, found in sizes.items()]
    return sorted(kinds, key=lambda kind: -kind.bytes)


def _bytes_of(shape: str) -> int:
    bits = 0
    for array in ARRAY.finditer(shape):
        # The first number in a type's name is its width, as in bf16 and f8e4m3fn. A pred takes a byte.
        width = (numbers_in(array["type"]) or [8])[0]
        bits += width * math.prod(numbers_in(array["sizes"]))
    return bits // 8
