"""A module as computations and instructions, and its text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from workbench.features.lab.hlo import shapes

# The attributes that name other computations.
CALLING = (
    "to_apply", "calls", "condition", "body", "select", "scatter",
    "true_computation", "false_computation", "branch_computations", "called_computations",
)  # fmt: skip
NAME = re.compile(r"[\w.-]+")
_INSTRUCTION = re.compile(r"\s+(?P<root>ROOT )?%?(?P<name>[\w.-]+) = ")
_COMPUTATION = re.compile(r"(?P<entry>ENTRY )?%?(?P<name>[\w.-]+) .*\{$|(?P<bare>[\w.-]+) \{$")
_OPCODE = re.compile(r" (?P<opcode>[a-z][\w-]*)\(")
_TABLE = re.compile(r"^(FileNames|FileLocations|StackFrames)\n((?:\d+ .*\n)*)", re.MULTILINE)
_COMMENT = re.compile(r"/\*index=\d+\*/")


@dataclass(frozen=True)
class Instruction:
    name: str
    shape: str
    opcode: str
    operands: tuple[str, ...] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)
    # A constant's value, or a parameter's number.
    literal: str = ""

    def callees(self, *keys: str) -> list[str]:
        """Return the computations that these attributes name, by default all that it calls."""
        if not self.attributes:
            return []
        return [name for key in keys or CALLING for name in NAME.findall(self.attributes.get(key, ""))]

    def with_attributes(self, **changes: str) -> "Instruction":
        return replace(self, attributes={**self.attributes, **changes})

    def without_attributes(self, *keys: str) -> "Instruction":
        return replace(self, attributes={key: value for key, value in self.attributes.items() if key not in keys})

    @property
    def index(self) -> int:
        """The element that a get-tuple-element takes."""
        return int(self.attributes["index"])

    @property
    def target(self) -> str:
        """What a custom call calls."""
        return self.attributes.get("custom_call_target", "").strip('"')

    def __str__(self) -> str:
        attributes = "".join(f", {key}={value}" for key, value in self.attributes.items())
        return f"{self.name} = {self.shape} {self.opcode}({self.literal or ', '.join(self.operands)}){attributes}"


@dataclass
class Computation:
    """Each instruction comes after its operands, once `prune` has been called."""

    name: str
    instructions: dict[str, Instruction] = field(default_factory=dict)
    root: str = ""

    def __iter__(self) -> Iterator[Instruction]:
        """Instructions may be added or replaced meanwhile."""
        return iter(list(self.instructions.values()))

    def __getitem__(self, name: str) -> Instruction:
        return self.instructions[name]

    def copy(self, name: str = "") -> "Computation":
        return Computation(name or self.name, dict(self.instructions), self.root)

    def put(self, instruction: Instruction) -> str:
        """Add the instruction, or replace the one of its name. Return that name."""
        self.instructions[instruction.name] = instruction
        return instruction.name

    def add(self, shape: str, opcode: str, *operands: str, literal: str = "", **attributes: str) -> str:
        name = unused_name(opcode, self.instructions)
        return self.put(Instruction(name, shape, opcode, operands, attributes, literal))

    def add_tuple(self, names: Iterable[str]) -> str:
        names = list(names)
        return self.add(shapes.tuple_of(self[name].shape for name in names), "tuple", *names)

    def add_element(self, name: str, index: int) -> str:
        return self.add(shapes.elements(self[name].shape)[index], "get-tuple-element", name, index=str(index))

    def add_parameter(self, shape: str, name: str = "") -> str:
        number = max((int(each.literal) for each in self.parameters), default=-1) + 1
        name = name or unused_name("input", self.instructions)
        return self.put(Instruction(name, shape, "parameter", literal=str(number)))

    @property
    def parameters(self) -> list[Instruction]:
        return sorted((each for each in self if each.opcode == "parameter"), key=lambda each: int(each.literal))

    def users(self) -> dict[str, list[Instruction]]:
        users: dict[str, list[Instruction]] = {name: [] for name in self.instructions}
        for instruction in self:
            for operand in instruction.operands:
                users[operand].append(instruction)
        return users

    def redirect(self, stand_ins: Mapping[str, str]) -> None:
        """Make all that uses one of these instructions use its stand-in."""

        def final(name: str) -> str:
            while name in stand_ins:
                name = stand_ins[name]
            return name

        for instruction in self:
            if any(operand in stand_ins for operand in instruction.operands):
                self.put(replace(instruction, operands=tuple(map(final, instruction.operands))))
        self.root = final(self.root)

    def needed_for(self, names: Iterable[str]) -> list[str]:
        """Return these instructions and all that they are computed from, each after its operands."""
        done: dict[str, None] = {}
        pending = [(name, False) for name in reversed(list(names))]
        while pending:
            name, has_operands = pending.pop()
            if has_operands:
                done[name] = None
            elif name not in done:
                pending.append((name, True))
                pending += [(operand, False) for operand in reversed(self[name].operands)]
        return list(done)

    def prune(self, *, keeps_parameters: bool = True) -> None:
        """Drop what the root does not need, and put the rest in order."""
        kept = [each.name for each in self.parameters] if keeps_parameters else []
        self.instructions = {name: self[name] for name in self.needed_for([*kept, self.root])}


@dataclass
class Module:
    name: str
    header: dict[str, str]
    computations: dict[str, Computation]
    entry_name: str
    # The tables that an instruction's stack_frame_id leads into, each row by its number. They are never printed.
    locations: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def entry(self) -> Computation:
        return self.computations[self.entry_name]

    def copy(self) -> "Module":
        computations = {name: computation.copy() for name, computation in self.computations.items()}
        return Module(self.name, dict(self.header), computations, self.entry_name, self.locations)

    def instructions(self) -> Iterator[tuple[Computation, Instruction]]:
        for computation in list(self.computations.values()):
            for instruction in computation:
                yield computation, instruction

    def __len__(self) -> int:
        return sum(len(computation.instructions) for computation in self.computations.values())

    def callers(self, name: str) -> list[tuple[Computation, Instruction]]:
        return [(parent, each) for parent, each in self.instructions() if name in each.callees()]

    def add_copy(self, name: str) -> Computation:
        """Add a copy of a computation, which can then be changed for one caller alone."""
        copy = self.computations[name].copy(unused_name(name.partition(".")[0], self.computations))
        self.computations[copy.name] = copy
        return copy

    def reachable(self) -> list[Computation]:
        """Return the computations that the entry needs, each after those that it calls."""
        found: dict[str, Computation] = {}

        def visit(computation: Computation) -> None:
            for instruction in computation:
                for callee in instruction.callees():
                    if callee not in found:
                        visit(self.computations[callee])
            found[computation.name] = computation

        visit(self.entry)
        return list(found.values())

    def __str__(self) -> str:
        lines = [", ".join([f"HloModule {self.name}", *(f"{key}={value}" for key, value in self.header.items())])]
        for computation in self.reachable():
            lines += ["", f"{'ENTRY ' * (computation is self.entry)}{computation.name} {{"]
            lines += [f"  {'ROOT ' * (each.name == computation.root)}{each}" for each in computation]
            lines.append("}")
        return "\n".join(lines) + "\n"


def unused_name(stem: str, taken: Mapping[str, object]) -> str:
    return next(name for number in count(len(taken)) if (name := f"{stem}.{number}") not in taken)


def parse_module(text: str) -> Module:
    """Read HLO as XLA prints it, with one instruction on each line. Raise ValueError for anything else."""
    tables = {name: dict(re.findall(r"(\d+) (.*)", rows)) for name, rows in _TABLE.findall(text)}
    module = Module("module", {}, {}, "", tables)
    computation = None
    for line in _COMMENT.sub("", text).splitlines():
        if line.startswith("HloModule "):
            module.name, *attributes = shapes.split_list(line.removeprefix("HloModule "))
            module.header = _attributes(attributes)
        elif computation is not None and (found := _INSTRUCTION.match(line)):
            name = computation.put(_parse_instruction(found["name"], line[found.end() :]))
            if found["root"]:
                computation.root = name
        elif found := _COMPUTATION.match(line):
            computation = Computation(found["name"] or found["bare"])
            module.computations[computation.name] = computation
            if found["entry"]:
                module.entry_name = computation.name
    if not module.entry_name or not all(each.root for each in module.computations.values()):
        raise ValueError("It has no ENTRY, or a computation has no ROOT.")
    return module


def _parse_instruction(name: str, text: str) -> Instruction:
    end_of_shape = shapes.end_of_brackets(text, 0) if shapes.is_tuple(text) else 0
    found = _OPCODE.search(text, end_of_shape)
    if found is None:
        raise ValueError(f"{name} has no opcode.")
    end = shapes.end_of_brackets(text, found.end() - 1)
    inside = text[found.end() : end - 1]
    attributes = _attributes(shapes.split_list(text[end:].lstrip(", ")))
    for key in attributes.keys() & CALLING:
        attributes[key] = attributes[key].replace("%", "")
    shape = text[: found.start()]
    if found["opcode"] in ("constant", "parameter"):
        return Instruction(name, shape, found["opcode"], (), attributes, inside)
    # An operand's shape may stand before its name.
    operands = tuple(part.split()[-1].lstrip("%") for part in shapes.split_list(inside))
    return Instruction(name, shape, found["opcode"], operands, attributes)


def _attributes(parts: list[str]) -> dict[str, str]:
    return {key: value for key, _, value in (part.partition("=") for part in parts)}
