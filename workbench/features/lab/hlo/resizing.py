"""Making a module's arrays smaller, while all shapes go on fitting together.

Axes that must change together form a group. The output of a pad or a slice is as much shorter as its input, so all
axes of a group lose the same number of elements. An axis of an operation that is not known here never changes.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from workbench.features.lab.hlo import shapes
from workbench.features.lab.hlo.graph import Computation, Instruction, Module

_SAME_AXES = re.compile(
    r"abs|a?(sine?|cos(ine)?|tan)h?|add|all-reduce|and|atan2|cbrt|ceil|clamp|compare|complex|convert|copy|divide|erf"
    r"|count-leading-zeros|exponential.*|floor|imag|is-finite|log.*|m(ax|in)imum|multiply|negate|not|opt-barrier|or"
    r"|popcnt|power|real|reduce-precision|remainder|reverse|round.*|r?sqrt|select|shift.*|sign|sort|subtract|xor"
)
_FREE = ("parameter", "iota")


class Axis(NamedTuple):
    """One axis of one of the arrays that an instruction gives."""

    computation: str
    instruction: str
    array: int
    position: int


# An instruction's axes, by array.
Axes = list[list[Axis]]
_FIXED = Axis("", "", 0, 0)


class Groups:
    """The groups of a module's axes. Each is known by one of its members."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._leaders = {_FIXED: _FIXED}
        self._sizes: dict[Axis, int] = {}
        # The axes that a reshape merges, and those that it splits them into. Their products stay equal.
        self._reshaped: list[tuple[list[Axis], list[Axis]]] = []
        for computation, instruction in module.instructions():
            self._link_instruction(computation, instruction)

    def _axes(self, computation: Computation, name: str) -> Axes:
        axes = []
        for array, found in enumerate(shapes.ARRAY.finditer(computation[name].shape)):
            lengths = shapes.numbers_in(found["sizes"])
            axes.append([Axis(computation.name, name, array, position) for position in range(len(lengths))])
            self._sizes.update(zip(axes[-1], lengths, strict=True))
        return axes

    def _leader(self, axis: Axis) -> Axis:
        while (above := self._leaders.setdefault(axis, axis)) != axis:
            self._leaders[axis] = self._leaders[above]
            axis = above
        return axis

    def _link(self, pairs: Iterable[tuple[Axis, Axis]]) -> None:
        for one, other in pairs:
            first, second = sorted([self._leader(one), self._leader(other)])
            self._leaders[second] = first

    def _link_arrays(self, one: Axes, other: Axes) -> None:
        for first, second in zip(one, other, strict=False):
            self._link(zip(first, second, strict=False))

    def _link_instruction(self, computation: Computation, instruction: Instruction) -> None:
        result = self._axes(computation, instruction.name)
        operands = [self._axes(computation, name) for name in instruction.operands]
        arrays = [array for operand in operands for array in operand]
        opcode = instruction.opcode
        if opcode == "tuple" or (opcode in ("opt-barrier", "all-reduce", "copy") and len(result) > 1):
            self._link_arrays(result, arrays)
        elif _SAME_AXES.fullmatch(opcode) or instruction.target == "Sharding":
            for array in [*result[1:], *arrays]:
                self._link_arrays(result, [array])
        elif opcode == "get-tuple-element":
            before = shapes.elements(computation[instruction.operands[0]].shape)[: instruction.index]
            self._link_arrays(result, arrays[len(shapes.ARRAY.findall(" ".join(before))) :])
        elif opcode in ("while", "call"):
            self._link_callees(instruction, result, operands)
        elif opcode == "reshape":
            self._link_reshape(arrays[0], result[0])
        elif rule := _RULES.get(opcode):
            self._link(rule(instruction, result, arrays, self._sizes))
        elif opcode not in _FREE:
            self._fix(computation, instruction)

    def _fix(self, computation: Computation, instruction: Instruction) -> None:
        names = [(computation, name) for name in (instruction.name, *instruction.operands)]
        for callee in map(self._module.computations.__getitem__, instruction.callees()):
            names += [(callee, name) for name in (callee.root, *(each.name for each in callee.parameters))]
        self._link((axis, _FIXED) for place in names for array in self._axes(*place) for axis in array)

    def _link_callees(self, instruction: Instruction, result: Axes, operands: list[Axes]) -> None:
        for callee in map(self._module.computations.__getitem__, instruction.callees()):
            for parameter, operand in zip(callee.parameters, operands, strict=True):
                self._link_arrays(self._axes(callee, parameter.name), operand)
            if callee.name != instruction.attributes.get("condition"):
                self._link_arrays(self._axes(callee, callee.root), result)
        if instruction.opcode == "while":
            self._link_arrays(result, operands[0])

    def _link_reshape(self, old: list[Axis], new: list[Axis]) -> None:
        old, new = ([axis for axis in axes if self._sizes[axis] != 1] for axes in (old, new))
        if not all(self._sizes[axis] for axis in old):
            self._link((axis, _FIXED) for axis in (*old, *new))
            return
        while old and new:
            left, right = [old.pop(0)], [new.pop(0)]
            while (difference := self._product(left, {}) - self._product(right, {})) != 0:
                if difference > 0:
                    right.append(new.pop(0))
                else:
                    left.append(old.pop(0))
            if len(left) == len(right) == 1:
                self._link([(left[0], right[0])])
            else:
                self._reshaped.append((left, right))

    def _size(self, axis: Axis, losses: dict[Axis, int]) -> int:
        return self._sizes[axis] - losses.get(self._leader(axis), 0)

    def _product(self, axes: list[Axis], losses: dict[Axis, int]) -> int:
        return math.prod(self._size(axis, losses) for axis in axes)

    def size_of(self, axis: Axis) -> int:
        return self._sizes[axis]

    def shortest_axes(self) -> list[Axis]:
        """Return the shortest axis of each group that can change. The longest of them comes first."""
        shortest: dict[Axis, Axis] = {}
        for axis in sorted(self._sizes, key=self._sizes.__getitem__):
            shortest.setdefault(self._leader(axis), axis)
        shortest.pop(_FIXED, None)
        return list(reversed(shortest.values()))

    def resized(self, axis: Axis, size: int) -> Module | None:
        """Return the module in which the axis has this size, or None if the other shapes can't follow."""
        losses = {self._leader(axis): self._sizes[axis] - size}
        while unequal := [pair for pair in self._reshaped if len({self._product(side, losses) for side in pair}) > 1]:
            if not self._balance(*unequal[0], losses):
                return None
        if any(self._size(each, losses) < min(old, 1) for each, old in self._sizes.items()):
            return None
        module = self._module.copy()
        for computation, instruction in module.instructions():
            lengths = [
                [self._size(each, losses) for each in array] for array in self._axes(computation, instruction.name)
            ]
            computation.put(_with_sizes(instruction, lengths))
        return module if all(_fits(*each) for each in module.instructions()) else None

    def _balance(self, one: list[Axis], other: list[Axis], losses: dict[Axis, int]) -> bool:
        """Shorten an axis on the larger side of a reshape, so that both sides hold as much. Return whether one can."""
        smaller, larger = sorted((one, other), key=lambda side: self._product(side, losses))
        wanted, product = self._product(smaller, losses), self._product(larger, losses)
        for axis in sorted(larger, key=self._sizes.__getitem__, reverse=True):
            leader = self._leader(axis)
            if wanted > 0 and leader != _FIXED and leader not in losses and self._sizes[axis] * wanted % product == 0:
                losses[leader] = self._sizes[axis] - self._sizes[axis] * wanted // product
                return True
        return False


Pairs = Iterator[tuple[Axis, Axis]]
Sizes = dict[Axis, int]


def _numbers(instruction: Instruction, key: str) -> list[int]:
    return shapes.numbers_in(instruction.attributes.get(key, ""))


def _others(axes: list[Axis], positions: list[int]) -> list[Axis]:
    return [axis for axis in axes if axis.position not in positions]


def _broadcast(instruction: Instruction, result: Axes, arrays: Axes, _sizes: Sizes) -> Pairs:
    yield from zip(arrays[0], (result[0][position] for position in _numbers(instruction, "dimensions")), strict=True)


def _transpose(instruction: Instruction, result: Axes, arrays: Axes, _sizes: Sizes) -> Pairs:
    yield from zip(result[0], (arrays[0][position] for position in _numbers(instruction, "dimensions")), strict=True)


def _reduce(instruction: Instruction, result: Axes, arrays: Axes, _sizes: Sizes) -> Pairs:
    for output, operand in zip(result, arrays, strict=False):
        yield from zip(output, _others(operand, _numbers(instruction, "dimensions")), strict=True)
        yield from zip(operand, arrays[0], strict=True)


def _dot(instruction: Instruction, result: Axes, arrays: Axes, _sizes: Sizes) -> Pairs:
    shared, free = [], []
    for side, axes in zip(("lhs", "rhs"), arrays, strict=False):
        positions = _numbers(instruction, f"{side}_batch_dims") + _numbers(instruction, f"{side}_contracting_dims")
        shared.append([axes[position] for position in positions])
        free += _others(axes, positions)
    yield from zip(*shared, strict=True)
    yield from zip(result[0], shared[0][: len(_numbers(instruction, "lhs_batch_dims"))] + free, strict=True)


def _same_steps(old: list[Axis], new: list[Axis], is_plain: Iterable[bool]) -> Pairs:
    """Link the axes along which an operation takes plain steps of one element, and fix the others."""
    for before, after, plain in zip(old, new, is_plain, strict=False):
        yield from [(before, after)] if plain else [(before, _FIXED), (after, _FIXED)]


def _pad(instruction: Instruction, result: Axes, arrays: Axes, _sizes: Sizes) -> Pairs:
    paddings = instruction.attributes.get("padding", "").split("x")
    yield from _same_steps(arrays[0], result[0], (padding.split("_")[2:] in ([], ["0"]) for padding in paddings))


def _plain_window_axes(instruction: Instruction, count: int) -> list[bool]:
    steps = re.findall(r"(?:stride|lhs_dilate)=([\dx]+)", instruction.attributes.get("window", ""))
    return [all(step.split("x")[position] == "1" for step in steps) for position in range(count)]


def _reduce_window(instruction: Instruction, result: Axes, arrays: Axes, _sizes: Sizes) -> Pairs:
    for output, operand in zip(result, arrays, strict=False):
        yield from _same_steps(operand, output, _plain_window_axes(instruction, len(output)))
        yield from zip(operand, arrays[0], strict=True)


def _convolution(instruction: Instruction, result: Axes, arrays: Axes, _sizes: Sizes) -> Pairs:
    labels = re.split(r"_|->", instruction.attributes["dim_labels"])
    image, kernel, output = (dict(zip(*side, strict=True)) for side in zip(labels, [*arrays, *result], strict=True))
    places = sorted(label for label in kernel if label.isdecimal())
    is_plain = _plain_window_axes(instruction, len(places))
    yield from _same_steps([image[place] for place in places], [output[place] for place in places], is_plain)
    yield from ((kernel[place], _FIXED) for place in places)
    is_ungrouped = not {"feature_group_count", "batch_group_count"} & instruction.attributes.keys()
    ours, theirs = [image["b"], image["f"], kernel["o"]], [output["b"], kernel["i"], output["f"]]
    yield from _same_steps(ours, theirs, [is_ungrouped] * 3)


def _large_parts(whole: list[Axis], part: list[Axis], sizes: Sizes) -> Pairs:
    """A part that is most of the whole shrinks with it. A small one has a size of its own."""
    yield from ((one, other) for one, other in zip(whole, part, strict=True) if 2 * sizes[other] > sizes[one])


def _slice(instruction: Instruction, result: Axes, arrays: Axes, sizes: Sizes) -> Pairs:
    yield from _large_parts(arrays[0], result[0], sizes)
    for axis, bounds in zip(result[0], _slice_bounds(instruction), strict=False):
        if bounds[2:] not in ([], [1]):
            yield axis, _FIXED


def _dynamic_update_slice(_instruction: Instruction, result: Axes, arrays: Axes, sizes: Sizes) -> Pairs:
    yield from zip(result[0], arrays[0], strict=True)
    yield from _large_parts(arrays[0], arrays[1], sizes)


def _concatenate(instruction: Instruction, result: Axes, arrays: Axes, sizes: Sizes) -> Pairs:
    (joined,) = _numbers(instruction, "dimensions")
    for operand in arrays:
        yield from zip(_others(operand, [joined]), _others(result[0], [joined]), strict=True)
    yield result[0][joined], max((operand[joined] for operand in arrays), key=sizes.__getitem__)


def _scatter(instruction: Instruction, result: Axes, arrays: Axes, sizes: Sizes) -> Pairs:
    if len(result) > 1 or "input_batching_dims" in instruction.attributes:
        yield from ((axis, _FIXED) for array in (*result, *arrays) for axis in array)
        return
    operand, indices, updates = arrays
    window = _numbers(instruction, "update_window_dims")
    yield from zip(result[0], operand, strict=True)
    yield from _indexed(instruction, indices, _others(updates, window))
    written = _others(operand, _numbers(instruction, "inserted_window_dims"))
    for whole, part in zip(written, (updates[position] for position in window), strict=True):
        yield from _same_steps([whole], [part], [sizes[whole] == sizes[part]])


def _indexed(instruction: Instruction, indices: list[Axis], rows: list[Axis]) -> Pairs:
    vector = _numbers(instruction, "index_vector_dim")
    yield from zip(_others(indices, vector), rows, strict=True)
    yield from ((axis, _FIXED) for axis in indices if axis.position in vector)


def _gather(instruction: Instruction, result: Axes, arrays: Axes, sizes: Sizes) -> Pairs:
    operand, indices = arrays
    offsets = _numbers(instruction, "offset_dims")
    batches = _numbers(instruction, "operand_batching_dims")
    yield from _indexed(instruction, indices, _others(result[0], offsets))
    for ours, theirs in zip(batches, _numbers(instruction, "start_indices_batching_dims"), strict=True):
        yield operand[ours], indices[theirs]
    read = _others(operand, _numbers(instruction, "collapsed_slice_dims") + batches)
    for whole, part in zip(read, (result[0][position] for position in offsets), strict=True):
        yield from _same_steps([whole], [part], [sizes[whole] == sizes[part]])


_RULES = {
    "broadcast": _broadcast,
    "concatenate": _concatenate,
    "convolution": _convolution,
    "dot": _dot,
    "dynamic-slice": _slice,
    "dynamic-update-slice": _dynamic_update_slice,
    "gather": _gather,
    "pad": _pad,
    "reduce": _reduce,
    "reduce-window": _reduce_window,
    "scatter": _scatter,
    "slice": _slice,
    "transpose": _transpose,
}


def _slice_bounds(instruction: Instruction) -> list[list[int]]:
    return [shapes.numbers_in(part) for part in re.findall(r"\[.*?\]", instruction.attributes.get("slice", ""))]


def _with_sizes(instruction: Instruction, arrays: list[list[int]]) -> Instruction:
    """Return the instruction with these sizes in its shape, and in the attributes that repeat them."""
    remaining = iter(arrays)
    shape = shapes.ARRAY.sub(
        lambda found: shapes.array_of(found["type"], next(remaining)) + (found["layout"] or ""), instruction.shape
    )
    new = replace(instruction, shape=shape)
    if new.opcode == "dynamic-slice":
        return new.with_attributes(dynamic_slice_sizes=shapes.braces(arrays[0]))
    if new.opcode == "gather":
        single = _numbers(new, "collapsed_slice_dims") + _numbers(new, "operand_batching_dims")
        lengths = iter(arrays[0][position] for position in _numbers(new, "offset_dims"))
        old = _numbers(new, "slice_sizes")
        taken = [size if position in single else next(lengths) for position, size in enumerate(old)]
        return new.with_attributes(slice_sizes=shapes.braces(taken))
    if new.opcode == "slice":
        ranges = []
        for bounds, old_size, size in zip(_slice_bounds(new), shapes.sizes(instruction.shape), arrays[0], strict=True):
            bounds[1] -= old_size - size
            ranges.append(f"[{':'.join(map(str, bounds))}]")
        return new.with_attributes(slice=f"{{{', '.join(ranges)}}}")
    return new


def _fits(computation: Computation, instruction: Instruction) -> bool:
    """Return whether the parts that an instruction takes or joins still fit the whole."""
    result = shapes.sizes(instruction.shape)
    operands = [shapes.sizes(computation[name].shape) for name in instruction.operands]
    if instruction.opcode == "concatenate":
        (joined,) = _numbers(instruction, "dimensions")
        return result[joined] == sum(operand[joined] for operand in operands)
    if instruction.opcode == "slice":
        part = [bounds[1] for bounds in _slice_bounds(instruction)]
    elif instruction.opcode in ("dynamic-slice", "dynamic-update-slice"):
        part = result if instruction.opcode == "dynamic-slice" else operands[1]
    else:
        return True
    return all(taken <= size for taken, size in zip(part, operands[0], strict=True))
