"""A module that also says which of its instructions first made a NaN or an infinity.

Each value has a level: 0 if it is finite, 1 with an infinity, 2 with a NaN. An instruction is a maker if its result's
level is above those of all its operands. Every computation passes the number of its first maker up to its caller.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from workbench.features.lab.hlo import shapes
from workbench.features.lab.hlo.edits import is_plain_call
from workbench.features.lab.hlo.graph import NAME, Computation, Instruction, Module
from workbench.features.lab.hlo.rewriting import unsharded, without_notes

# These give the very numbers that they get, all of them.
_REARRANGES = re.compile(r"broadcast|copy|negate|abs|opt-barrier|reshape|reverse|transpose")
# These never give a number that is worse than one that they get.
_HARMLESS = re.compile(
    r"parameter|constant|iota|tuple|get-tuple-element|(dynamic-(update-)?)?slice|concatenate|pad|gather|select|clamp"
    r"|m(ax|in)imum|tanh|logistic|erf|sign|floor|ceil|round.*|sort|topk|real|imag|all-gather|all-to-all"
)
_BRANCHES = ("to_apply", "true_computation", "false_computation", "branch_computations")
_NUMBER = "s32[]"


class Suspect(NamedTuple):
    instruction: Instruction
    is_in_loop: bool


class Probe:
    """`module` has one more output, which comes first: the number of a suspect, counted from 1, or else 0."""

    def __init__(self, original: Module) -> None:
        self._original = original
        self.module = unsharded(original) or without_notes(original)
        self.suspects: list[Suspect] = []
        self._larger = Computation("larger_level")
        operands = [self._larger.add_parameter(_NUMBER), self._larger.add_parameter(_NUMBER)]
        self._larger.root = self._larger.add(_NUMBER, "maximum", *operands)
        self.module.computations[self._larger.name] = self._larger
        entry = self.module.entry
        number = self._watch(entry, entry.name, is_in_loop=False)
        root = entry[entry.root]
        entry.root = entry.add_tuple([number, *(root.operands if root.opcode == "tuple" else [root.name])])
        for computation in self.module.computations.values():
            computation.prune()

    def _watch(self, computation: Computation, original_name: str, *, is_in_loop: bool) -> str:
        """Add the tests to a computation, and return the instruction that has the number of its first maker."""
        levels: dict[str, str | None] = {}
        first = computation.add(_NUMBER, "constant", literal="0")
        zero = first
        for instruction in computation:
            if instruction.opcode == "while":
                number = self._watch_loop(computation, instruction, zero)
            elif instruction.opcode == "conditional" or is_plain_call(instruction):
                number = self._watch_callees(computation, instruction, is_in_loop)
            elif made := self._is_maker(computation, instruction, levels):
                self.suspects.append(Suspect(self._original.computations[original_name][instruction.name], is_in_loop))
                own = computation.add(_NUMBER, "constant", literal=str(len(self.suspects)))
                number = computation.add(_NUMBER, "select", made, own, zero)
            else:
                continue
            first = _earlier(computation, first, number)
        return first

    def _is_maker(self, computation: Computation, instruction: Instruction, levels: dict[str, str | None]) -> str:
        """Return the instruction that tells whether this one is a maker, or "" if it can't be one."""
        if _HARMLESS.fullmatch(instruction.opcode) or _REARRANGES.fullmatch(instruction.opcode):
            return ""
        operands = list(instruction.operands)
        if instruction.target == "xla.sdy.LocalToGlobalShape":
            operands = _inputs_of_shard_map(computation, instruction)
        elif re.search(r"xla\.sdy\.|Sharding|SPMD", instruction.target + instruction.attributes.get("to_apply", "")):
            return ""
        if (level := self._level(computation, instruction.name, levels)) is None:
            return ""
        given = self._highest(computation, [self._level(computation, name, levels) for name in operands])
        given = given or computation.add(_NUMBER, "constant", literal="0")
        return computation.add("pred[]", "compare", level, given, direction="GT")

    def _highest(self, computation: Computation, levels: list[str | None]) -> str | None:
        highest = None
        for level in filter(None, dict.fromkeys(levels)):
            highest = computation.add(_NUMBER, "maximum", highest, level) if highest else level
        return highest

    def _level(self, computation: Computation, name: str, levels: dict[str, str | None]) -> str | None:
        """Return the instruction with the level of a value, or None if the value can only be finite."""
        value = computation[name]
        if name in levels:
            return levels[name]
        if _REARRANGES.fullmatch(value.opcode) and shapes.is_float(computation[value.operands[0]].shape):
            level = self._level(computation, value.operands[0], levels)
        elif shapes.is_tuple(value.shape):
            parts = [computation.add_element(name, index) for index in range(len(shapes.elements(value.shape)))]
            level = self._highest(computation, [self._level(computation, part, levels) for part in parts])
        elif not shapes.is_float(value.shape) or self._is_known_finite(computation, value):
            level = None
        else:
            level = self._measure(computation, value)
        levels[name] = level
        return level

    def _is_known_finite(self, computation: Computation, value: Instruction) -> bool:
        if value.opcode == "constant":
            return not re.search("inf|nan", value.literal)
        return value.opcode == "parameter" and computation is self.module.entry

    def _measure(self, computation: Computation, value: Instruction) -> str:
        lengths = shapes.sizes(value.shape)
        truths, numbers = shapes.array_of("pred", lengths), shapes.array_of("s32", lengths)
        is_nan = computation.add(truths, "compare", value.name, value.name, direction="NE")
        is_not_finite = computation.add(truths, "not", computation.add(truths, "is-finite", value.name))
        each = computation.add(
            numbers, "add", *(computation.add(numbers, "convert", x) for x in (is_nan, is_not_finite))
        )
        zero = computation.add(_NUMBER, "constant", literal="0")
        axes = shapes.braces(range(len(lengths)))
        return computation.add(_NUMBER, "reduce", each, zero, dimensions=axes, to_apply=self._larger.name)

    def _watch_callees(self, parent: Computation, call: Instruction, is_in_loop: bool) -> str:
        """Have a call or each branch of a conditional return its first maker beside its result."""

        def watched(found: re.Match[str]) -> str:
            callee = self.module.add_copy(found[0])
            number = self._watch(callee, found[0], is_in_loop=is_in_loop)
            callee.root = callee.add_tuple([callee.root, number])
            return callee.name

        callees = {key: NAME.sub(watched, value) for key, value in call.attributes.items() if key in _BRANCHES}
        both = parent.add(shapes.tuple_of([call.shape, _NUMBER]), call.opcode, *parent[call.name].operands, **callees)
        return _split(parent, call, both)

    def _watch_loop(self, parent: Computation, loop: Instruction, zero: str) -> str:
        """Have the loop carry its first maker beside its state."""
        shape = shapes.tuple_of([loop.shape, _NUMBER])
        condition, body = (self.module.add_copy(loop.attributes[key]) for key in ("condition", "body"))
        number = self._watch(body, loop.attributes["body"], is_in_loop=True)
        _split(condition, condition.parameters[0], condition.add(shape, "parameter", literal="0"))
        so_far = _split(body, body.parameters[0], body.add(shape, "parameter", literal="0"))
        body.root = body.add_tuple([body.root, _earlier(body, so_far, number)])
        start = parent.add_tuple([loop.operands[0], zero])
        return _split(parent, loop, parent.add(shape, "while", start, condition=condition.name, body=body.name))


def _inputs_of_shard_map(computation: Computation, end: Instruction) -> list[str]:
    """Shardy allows no test between a shard_map's start and its end, so it counts as one instruction."""
    start = end
    while start.target != "xla.sdy.GlobalToLocalShape" and start.operands:
        start = computation[start.operands[0]]
    return list(start.operands)


def _split(computation: Computation, old: Instruction, pair: str) -> str:
    """Make `old` the first element of `pair`, and return the second."""
    computation.put(replace(old, opcode="get-tuple-element", operands=(pair,), attributes={"index": "0"}, literal=""))
    return computation.add_element(pair, 1)


def _earlier(computation: Computation, first: str, second: str) -> str:
    zero = computation.add(_NUMBER, "constant", literal="0")
    has_one = computation.add("pred[]", "compare", first, zero, direction="NE")
    return computation.add(_NUMBER, "select", has_one, first, second)
