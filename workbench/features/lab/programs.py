"""A module to replay, and what can be told of it from its text."""

import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from workbench.features.lab.hlo import shapes
from workbench.features.lab.hlo.graph import Computation, Instruction, Module
from workbench.features.lab.hlo.loops import is_counted

_STABLEHLO_OPERATION = re.compile(r"^\s*%[^=\n]+ = ", re.MULTILINE)


class Precision(NamedTuple):
    """Shares of a number: how far a result may be off, and by how much inputs are nudged to see how it moves."""

    tolerance: float
    nudge: float


# The coarsest type in a module decides. GPUs may multiply f32 with ten bits of precision.
_PRECISIONS = {
    r"f[468]e\d\w*": Precision(0.25, 0.1),
    "bf16": Precision(0.05, 0.008),
    "f16": Precision(0.01, 0.001),
    "f32|c64": Precision(0.002, 0.0001),
}
_FINEST = Precision(1e-9, 1e-12)


@dataclass(frozen=True)
class Program:
    text: str
    # For StableHLO, the same as HLO, or None if XLA can't convert it.
    graph: Module | None
    is_stablehlo: bool = False

    @classmethod
    def of(cls, graph: Module) -> "Program":
        return cls(str(graph), graph)

    @property
    def suffix(self) -> str:
        return ".mlir" if self.is_stablehlo else ".hlo"

    @property
    def size(self) -> int:
        """Its instructions, in all computations."""
        if self.graph and not self.is_stablehlo:
            return len(self.graph)
        return len(_STABLEHLO_OPERATION.findall(self.text))

    @property
    def inputs(self) -> list[tuple[str, str]]:
        """Each parameter's name, which seeds its numbers, and its type. Without them, they are arg0, arg1 and so on."""
        parameters = self.graph.entry.parameters if self.graph else []
        if not all(shapes.is_array(parameter.shape) for parameter in parameters):
            return []
        return [(parameter.name, shapes.element_type(parameter.shape)) for parameter in parameters]

    @property
    def replicas(self) -> int:
        found = re.search(r"(?:replica_count=|num_replicas = )(\d+)", self.text)
        return int(found[1]) if found else 1

    @property
    def partitions(self) -> int:
        found = re.search(r"num_partitions ?= ?(\d+)", self.text)
        return int(found[1]) if found else 1

    @property
    def precision(self) -> Precision:
        for types, precision in _PRECISIONS.items():
            if re.search(rf"\b(?:{types})\[|[x<](?:{types})>", self.text, re.IGNORECASE):
                return precision
        return _FINEST

    @property
    def may_never_end(self) -> bool:
        """Whether it has a loop that ends when the data says so."""
        if self.graph is None:
            return "stablehlo.while" in self.text
        return any(each.opcode == "while" and not is_counted(self.graph, each) for _, each in self.graph.instructions())


def is_stablehlo(text: str) -> bool:
    return not re.search(r"^\s*(HloModule|ENTRY)\b", text, re.MULTILINE) and "func.func" in text


def with_stablehlos_inputs(graph: Module, stablehlo: str) -> Module:
    """Return converted StableHLO with what the conversion loses: its devices, and the names that seed its inputs."""
    graph = graph.copy()
    original = Program(stablehlo, None, is_stablehlo=True)
    counts = {"replica_count": original.replicas, "num_partitions": original.partitions}
    graph.header |= {key: str(count) for key, count in counts.items() if count > 1}
    entry = graph.entry
    names = {parameter.name: f"arg{parameter.literal}" for parameter in entry.parameters}
    names = {old: new for old, new in names.items() if old != new}
    for old, new in names.items():
        entry.put(replace(entry.instructions.pop(old), name=new))
    entry.redirect(names)
    entry.prune()
    return graph


def work_of(graph: Module) -> int:
    """Return about how many operations on single numbers the module does."""
    work: dict[str, int] = {}
    for computation in graph.reachable():
        work[computation.name] = sum(_work_of(graph, computation, each, work) for each in computation)
    return work[graph.entry_name]


def _work_of(graph: Module, computation: Computation, instruction: Instruction, work: dict[str, int]) -> int:
    if instruction.opcode in ("tuple", "get-tuple-element", "parameter"):
        return 0
    count = shapes.element_count(instruction.shape)
    operands = [computation[name].shape for name in instruction.operands]
    called = sum(work[callee] for callee in instruction.callees())
    if instruction.opcode == "while" and is_counted(graph, instruction):
        condition = graph.computations[instruction.attributes["condition"]]
        return called * int(condition[condition[condition.root].operands[1]].literal)
    if instruction.opcode in ("while", "call", "conditional", "fusion"):
        return called
    if instruction.opcode == "dot":
        axes = shapes.numbers_in(instruction.attributes.get("lhs_contracting_dims", ""))
        return count * math.prod(shapes.sizes(operands[0])[axis] for axis in axes)
    if instruction.opcode == "convolution":
        return count * shapes.element_count(operands[1]) // max(*shapes.sizes(operands[1]), 1)
    return max(count, *map(shapes.element_count, operands), 0) * (1 + called)
