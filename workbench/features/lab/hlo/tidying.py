"""Removing what an edit has left without a use."""

from dataclasses import replace

from workbench.features.lab.hlo import shapes
from workbench.features.lab.hlo.graph import Computation, Instruction, Module
from workbench.features.lab.hlo.loops import drop_unused_carries, used_elements


def tidy(module: Module) -> Module:
    """Remove dead code, needless tuples, and what loops and barriers carry for nobody. Return the same module."""
    _prune(module)
    while _narrow_one(module):
        _prune(module)
    for number, parameter in enumerate(module.entry.parameters):
        module.entry.put(replace(parameter, literal=str(number)))
    return module


def _prune(module: Module) -> None:
    for computation in module.reachable():
        _see_through_tuples(computation)
        computation.prune(keeps_parameters=computation is not module.entry)
    module.computations = {computation.name: computation for computation in module.reachable()}


def _see_through_tuples(computation: Computation) -> None:
    stand_ins: dict[str, str] = {}
    for name in computation.needed_for([computation.root]):
        instruction = computation[name]
        if instruction.opcode == "get-tuple-element":
            source = computation[stand_ins.get(instruction.operands[0], instruction.operands[0])]
            if source.opcode == "tuple":
                element = source.operands[instruction.index]
                stand_ins[name] = stand_ins.get(element, element)
    computation.redirect(stand_ins)


def _narrow_one(module: Module) -> bool:
    for parent, instruction in module.instructions():
        if instruction.opcode == "while" and drop_unused_carries(module, parent, instruction):
            return True
        if instruction.opcode == "opt-barrier" and _narrow_barrier(parent, instruction):
            return True
    return False


def _narrow_barrier(parent: Computation, barrier: Instruction) -> bool:
    if not shapes.is_tuple(barrier.shape):
        return False
    count = len(shapes.elements(barrier.shape))
    used = sorted(used_elements(parent, barrier.name))
    if len(used) == count != 1 or not used:
        return False
    values = [parent.add_element(barrier.operands[0], index) for index in used]
    operand = values[0] if len(values) == 1 else parent.add_tuple(values)
    new = parent.add(parent[operand].shape, "opt-barrier", operand)
    results = [new] if len(values) == 1 else [parent.add_element(new, index) for index in range(len(used))]
    by_index = dict(zip(used, results, strict=True))
    operands = tuple(by_index.get(index, new) for index in range(count))
    parent.put(Instruction(barrier.name, barrier.shape, "tuple", operands))
    return True
