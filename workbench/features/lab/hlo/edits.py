"""The ways to make a module smaller. Each returns a new module that is still valid HLO."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from workbench.features.lab.hlo import shapes
from workbench.features.lab.hlo.graph import Computation, Instruction, Module, unused_name
from workbench.features.lab.hlo.loops import carry_more, counting_instructions, loop_around
from workbench.features.lab.hlo.tidying import tidy

_BRANCHES = ("true_computation", "false_computation", "branch_computations")
# A constant with more text than this may hold a model's data, so it is worth replacing.
_LONGEST_KEPT_CONSTANT = 80
_SOURCES_LOOKED_AT = 12
_STAND_INS_TRIED = 3


class Place(NamedTuple):
    """An instruction, by its computation's name and its own."""

    computation: str
    name: str

    def is_in(self, module: Module) -> bool:
        computation = module.computations.get(self.computation)
        return computation is not None and self.name in computation.instructions


def inline(parent: Computation, call: Instruction, callee: Computation, arguments: Sequence[str]) -> None:
    """Put a copy of the callee's instructions in place of `call`."""
    names = {parameter.name: argument for parameter, argument in zip(callee.parameters, arguments, strict=True)}
    for name in callee.needed_for([callee.root]):
        if name not in names:
            is_taken = name in parent.instructions
            names[name] = unused_name(name.partition(".")[0], parent.instructions) if is_taken else name
            operands = tuple(names[operand] for operand in callee[name].operands)
            parent.put(replace(callee[name], name=names[name], operands=operands))
    parent.redirect({call.name: names[callee.root]})
    del parent.instructions[call.name]


def is_plain_call(instruction: Instruction) -> bool:
    """False for the body of a shard_map, whose shapes are those of one device."""
    return instruction.opcode == "call" and "manual_computation" not in instruction.attributes["to_apply"]


def places_that_open(module: Module, opcode: str) -> list[Place]:
    """Return the calls, loops or conditionals, those in inner computations first."""
    places = []
    for computation in module.reachable():
        found = [each for each in computation if each.opcode == opcode and (opcode != "call" or is_plain_call(each))]
        places += [Place(computation.name, each.name) for each in found]
    return places


def opened(module: Module, places: Iterable[Place], branch: int = 0) -> Module:
    """Return the module with calls inlined, with one round in place of a loop, or one branch for a conditional."""
    module = module.copy()
    for place in places:
        parent = module.computations[place.computation]
        instruction = parent[place.name]
        if instruction.opcode == "conditional":
            branches = instruction.callees(*_BRANCHES)
            taken = min(branch, len(branches) - 1)
            inline(parent, instruction, module.computations[branches[taken]], [instruction.operands[1 + taken]])
        else:
            callee = instruction.callees("to_apply", "body", "calls")[0]
            inline(parent, instruction, module.computations[callee], instruction.operands)
    return tidy(module)


def _leads_to_entry(module: Module, computation: Computation) -> bool:
    """Return whether values can be passed between the entry and this computation, through loops alone."""
    if computation is module.entry:
        return True
    around = loop_around(module, computation)
    return around is not None and _leads_to_entry(module, around[0])


def open_computations(module: Module) -> list[str]:
    """Return the entry and the loop bodies, whose values can be made outputs. Outer ones come first."""
    return [each.name for each in reversed(module.reachable()) if _leads_to_entry(module, each)]


def _new_input(module: Module, computation: Computation, shape: str) -> str:
    """Return a value in the computation that comes from a new parameter of the module."""
    around = loop_around(module, computation)
    if around is None:
        return computation.add_parameter(shape)
    start = _new_input(module, around[0], shape)
    return carry_more(module, computation, [start], None)[0][0]


def with_outputs(module: Module, computation_name: str, names: list[str]) -> Module:
    """Return the module with just these values as its outputs. From a loop's body, those of the last round."""
    module = module.copy()
    computation = module.computations[computation_name]
    while around := loop_around(module, computation):
        starts = [_new_input(module, around[0], computation[name].shape) for name in names]
        names = carry_more(module, computation, starts, names)[1]
        computation = around[0]
    computation.root = names[0] if len(names) == 1 else computation.add_tuple(names)
    return tidy(module)


def outputs_of(module: Module) -> list[str]:
    root = module.entry[module.entry.root]
    return list(dict.fromkeys(root.operands)) if root.opcode == "tuple" else [root.name]


def peeled_outputs(module: Module, output: str) -> list[list[str]]:
    """Return the lists of outputs in which one of this output's operands takes its place."""
    entry = module.entry
    source = entry[output]
    if source.opcode == "get-tuple-element":
        source = entry[source.operands[0]]
    idle = ("parameter", "constant")
    operands = [
        name for name in source.operands if entry[name].opcode not in idle and shapes.is_array(entry[name].shape)
    ]
    outputs = outputs_of(module)
    return [
        list(dict.fromkeys(operand if name == output else name for name in outputs))
        for operand in dict.fromkeys(operands)
    ]


def computed_values(computation: Computation) -> list[str]:
    """Return the instructions that do work, in order."""
    idle = ("parameter", "constant", "tuple", "get-tuple-element")
    return [each.name for each in computation if each.opcode not in idle]


def live_after(computation: Computation, done: Sequence[str]) -> list[str]:
    """Return the arrays that the instructions in `done` have computed for later ones."""
    reached = set(done)
    for instruction in computation:
        if instruction.opcode == "get-tuple-element" and instruction.operands[0] in reached:
            reached.add(instruction.name)
    users = computation.users()
    needed = set(computation.needed_for(reached))
    live = []
    for instruction in computation:
        is_wanted = instruction.name == computation.root or any(u.name not in needed for u in users[instruction.name])
        if instruction.name in reached and is_wanted and shapes.is_array(instruction.shape):
            live.append(instruction.name)
    return live


def editable_places(module: Module) -> list[Place]:
    """Return the instructions that may be cut or skipped, those nearest to the outputs first."""
    callees = {module.entry_name}
    for _, instruction in module.instructions():
        if instruction.opcode in ("while", "conditional", "call"):
            callees.update(instruction.callees("body", "to_apply", *_BRANCHES))
    places = []
    for computation in reversed(module.reachable()):
        if computation.name in callees:
            # Without these a loop would never end.
            counting = counting_instructions(module, computation)
            names = [each.name for each in computation if each.name not in counting and each.opcode != "parameter"]
            places += [Place(computation.name, name) for name in reversed(names)]
    return places


def cut(module: Module, place: Place) -> Module | None:
    """Return the module with an input in place of the instruction, or with ones where no input can be passed in."""
    module = module.copy()
    computation = module.computations[place.computation]
    old = computation[place.name]
    if not _is_worth_cutting(module, computation, old):
        return None
    if computation is module.entry:
        computation.add_parameter(old.shape, old.name)
    elif _leads_to_entry(module, computation):
        computation.redirect({old.name: _new_input(module, computation, old.shape)})
    else:
        kind = shapes.element_type(old.shape)
        one = computation.add(f"{kind}[]", "constant", literal={"pred": "true", "c64": "(1, 0)"}.get(kind, "1"))
        computation.put(Instruction(old.name, old.shape, "broadcast", (one,), {"dimensions": "{}"}))
    return tidy(module)


def _is_worth_cutting(module: Module, computation: Computation, old: Instruction) -> bool:
    if not shapes.is_array(old.shape) or (computation is module.entry and old.name == computation.root):
        return False
    if old.opcode == "constant":
        return len(old.literal) > _LONGEST_KEPT_CONSTANT
    sources = [computation[name].opcode for name in old.operands]
    if old.opcode == "get-tuple-element":
        return sources != ["parameter"]
    return _leads_to_entry(module, computation) or sources != ["constant"]


def skipped(module: Module, place: Place) -> list[Module]:
    """Return the module with each value that can stand in for the instruction, such as an operand of its shape."""
    computation = module.computations[place.computation]
    old = computation[place.name]
    if computation is module.entry and old.name == computation.root:
        return []
    if old.name == computation.root and old.opcode == "tuple" and loop_around(module, computation):
        return _with_a_carry_unchanged(module, computation)
    results = []
    for name in _before_the_loop(computation, old) or _nearest_of_its_shape(computation, old):
        copy = module.copy()
        copy.computations[place.computation].redirect({old.name: name})
        results.append(tidy(copy))
    return results


def _nearest_of_its_shape(computation: Computation, instruction: Instruction) -> list[str]:
    """Return the nearest values of the instruction's shape that it is computed from."""
    shape = shapes.without_layout(instruction.shape)
    found = []
    sources = list(dict.fromkeys(instruction.operands))
    for name in islice(sources, _SOURCES_LOOKED_AT):
        if shapes.without_layout(computation[name].shape) == shape:
            found.append(name)
        else:
            sources += [operand for operand in dict.fromkeys(computation[name].operands) if operand not in sources]
    return found[:_STAND_INS_TRIED]


def _with_a_carry_unchanged(module: Module, body: Computation) -> list[Module]:
    """Return the module with each value that the loop changes passed on as it came."""
    counting = counting_instructions(module, body)
    results = []
    for index, name in enumerate(body[body.root].operands):
        if name not in counting and body[name].opcode != "get-tuple-element":
            copy = module.copy()
            new = copy.computations[body.name]
            operands = list(new[new.root].operands)
            operands[index] = new.add_element(new.parameters[0].name, index)
            new.put(replace(new[new.root], operands=tuple(operands)))
            results.append(tidy(copy))
    return results


def _before_the_loop(computation: Computation, element: Instruction) -> list[str]:
    """Return what a result of a loop or a barrier was when it went in."""
    if element.opcode != "get-tuple-element":
        return []
    source = computation[element.operands[0]]
    if source.opcode not in ("while", "opt-barrier") or computation[source.operands[0]].opcode != "tuple":
        return []
    return [computation[source.operands[0]].operands[element.index]]
