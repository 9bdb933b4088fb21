"""What a compiled step holds: its largest buffers, and its collectives."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from workbench.features.lab.first_nan import source_of
from workbench.features.lab.hlo.shapes import ARRAY, numbers_in, without_layout
from workbench.features.maxtext.fit.model import Buffer, Collectives

_BUFFERS_KEPT = 12
# Smaller ones are counters and the pointers of tuples.
_SMALLEST_BUFFER = 1024
_VALUE = re.compile(r" value: <\d+ ([^\s{]+)[^>]*> \(size=(\d+),offset=(\d+)\): (\w+\[.*)")
_METADATA = re.compile(r"^ *(?:ROOT )?%?([\w.-]+) = .*?metadata=\{(.*?op_name=\"([^\"]*)\"[^}]*)\}", re.MULTILINE)
_SOURCE_TABLE = re.compile(r"^(FileNames|FileLocations|StackFrames)\n((?:\d+ .*\n)*)", re.MULTILINE)
# The end of an asynchronous one has the same result as a plain one, whereas its start also lists the operands.
_COLLECTIVE = re.compile(
    r" = (.*?) (all-gather|all-reduce|(?:ragged-)?all-to-all|collective-broadcast|collective-permute|reduce-scatter)"
    r"(?:-done)?\("
)
# The scopes that JAX and Flax add, which say nothing of the model.
_PLUMBING = re.compile(
    r"jit\(.*|.*jvp\(.*|while|body|cond|closed_call|checkpoint|rematted_computation|shard_map|.*\.\w+_fn|.*\._\w+"
)
# What comes before the name of a weight, in the model or among the optimiser's moments.
_BEFORE_A_WEIGHT = re.compile(r"state\.(.*\.)?(model|params|mu|nu)\.")


class _Value(NamedTuple):
    instruction: str
    bytes: int
    offset: int
    shape: str


class _Origins:
    """Says where in the model an instruction of a module comes from."""

    def __init__(self, module: str) -> None:
        self._metadata: dict[str, tuple[str, str]] = {
            name: (text, op_name) for name, text, op_name in _METADATA.findall(module)
        }
        self._tables = {
            title: dict(row.split(" ", 1) for row in rows.splitlines()) for title, rows in _SOURCE_TABLE.findall(module)
        }

    def depth(self, instruction: str) -> int:
        return self._metadata.get(instruction, ("", ""))[1].count("/")

    def of(self, instruction: str, *, is_argument: bool) -> str:
        """Return words such as "backward mlp/dot_general, linears.py:95"."""
        metadata, op_name = self._metadata.get(instruction, ("", ""))
        if "/" in op_name:
            source = source_of(metadata, self._tables)
            return f"{_operation(op_name)}, {posixpath.basename(source)}" if source else _operation(op_name)
        if "[" not in op_name:
            return instruction
        # An argument is named like state.params[\'decoder\'][\'kernel\'].
        name = _BEFORE_A_WEIGHT.sub("", ".".join(re.findall(r"\w+", op_name)).removesuffix(".value"))
        return f"{'argument' if is_argument else 'copy of'} {name}"


def _operation(op_name: str) -> str:
    """Return an operation with the innermost part of the model that it is in."""
    direction = "backward " if "transpose(" in op_name else ""
    if op_name.endswith("while/body/dynamic_update_slice"):
        return f"{direction}stack of a scan's results"
    # A fusion lists all of its operations between colons.
    scopes = [scope.strip("()") for scope in op_name.partition(":")[0].split("/") if not _PLUMBING.fullmatch(scope)]
    return direction + "/".join(scopes[-2:])


def largest_buffers(assignment: str, module: str) -> list[Buffer]:
    """Return the largest buffers in XLA's buffer assignment, with those of one shape and origin together."""
    origins = _Origins(module)
    counts: Counter[tuple[int, str, str]] = Counter()
    for allocation in assignment.split("\nallocation ")[1:]:
        values = [_Value(name, int(size), int(at), shape) for name, size, at, shape in _VALUE.findall(allocation)]
        is_argument = ", parameter " in allocation.partition("\n")[0]
        # Of the values that share a buffer, an argument names it best, and otherwise the one deepest in the model.
        values.sort(key=lambda value: origins.depth(value.instruction), reverse=not is_argument)
        for value in _without_overlaps(values):
            origin = origins.of(value.instruction, is_argument=is_argument)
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
