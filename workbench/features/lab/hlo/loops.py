"""Changing what a while loop carries, which is the only way into its body and out of it."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.features.lab.hlo import shapes
from workbench.features.lab.hlo.graph import Computation, Instruction, Module


def loop_around(module: Module, body: Computation) -> tuple[Computation, Instruction] | None:
    """Return the loop that alone has this body, and the computation that holds that loop."""
    callers = module.callers(body.name)
    if len(callers) != 1:
        return None
    loop = callers[0][1]
    is_its_body = loop.opcode == "while" and loop.attributes["body"] == body.name
    return callers[0] if is_its_body and shapes.is_tuple(loop.shape) else None


def used_elements(computation: Computation, name: str, among: Sequence[str] | None = None) -> set[int]:
    """Return the elements of a tuple that are used, or with `among` those that these instructions use."""
    everything = set(range(len(shapes.elements(computation[name].shape))))
    users = [computation[each] for each in among] if among is not None else list(computation)
    users = [user for user in users if name in user.operands]
    if name == computation.root or any(user.opcode != "get-tuple-element" for user in users):
        return everything
    return {user.index for user in users}


def _with_their_sources(body: Computation, wanted: set[int]) -> set[int]:
    """Return these carried elements, and all others that they are computed from in later rounds."""
    root = body[body.root]
    while True:
        results = [root.operands[index] for index in wanted] if root.opcode == "tuple" else [root.name]
        more = wanted | used_elements(body, body.parameters[0].name, body.needed_for(results))
        if more == wanted:
            return wanted
        wanted = more


def _read_by_condition(module: Module, loop: Instruction) -> set[int]:
    condition = module.computations[loop.attributes["condition"]]
    return used_elements(condition, condition.parameters[0].name)


def counting_instructions(module: Module, body: Computation) -> set[str]:
    """Return the instructions of a body that decide when its loop ends."""
    around = loop_around(module, body)
    root = body[body.root]
    if around is None or root.opcode != "tuple":
        return set()
    counters = _with_their_sources(body, _read_by_condition(module, around[1]))
    return set(body.needed_for(root.operands[index] for index in counters))


def is_counted(module: Module, loop: Instruction) -> bool:
    """Return whether the loop compares one integer with a constant, as that of a scan does."""
    condition = module.computations[loop.attributes["condition"]]
    test = condition[condition.root]
    if test.opcode != "compare" or test.attributes.get("direction") != "LT":
        return False
    counter, limit = (condition[name] for name in test.operands)
    if counter.opcode != "get-tuple-element" or limit.opcode != "constant" or shapes.is_float(limit.shape):
        return False
    body = module.computations[loop.attributes["body"]]
    root = body[body.root]
    step = body[root.operands[counter.index]] if root.opcode == "tuple" else root
    return step.opcode == "add" and any(body[name].opcode == "constant" for name in step.operands)


def drop_unused_carries(module: Module, parent: Computation, loop: Instruction) -> bool:
    """Stop carrying what neither the condition nor any later instruction needs. Return whether there was any."""
    body = module.computations[loop.attributes["body"]]
    if not shapes.is_tuple(loop.shape) or body[body.root].opcode != "tuple":
        return False
    needed = _with_their_sources(body, used_elements(parent, loop.name) | _read_by_condition(module, loop))
    if len(needed) == len(shapes.elements(loop.shape)) or not needed:
        return False
    _carry(module, parent, loop, sorted(needed))
    return True


def carry_more(module: Module, body: Computation, starts: list[str], results: list[str] | None) -> list[list[str]]:
    """Carry more values, which begin as `starts`. Each round makes them `results`, or with None leaves them alone.

    Return their names inside the body, and their names after the loop.
    """
    around = loop_around(module, body)
    assert around is not None
    parent, loop = around
    return _carry(module, parent, loop, range(len(shapes.elements(loop.shape))), starts, results)


def _carry(
    module: Module,
    parent: Computation,
    loop: Instruction,
    kept: Sequence[int],
    starts: Sequence[str] = (),
    results: list[str] | None = None,
) -> list[list[str]]:
    """Put a loop in its place that carries the `kept` elements and then the `starts`."""
    first = parent.add_tuple([*(parent.add_element(loop.operands[0], index) for index in kept), *starts])
    shape = parent[first].shape
    condition, body = (_own_callee(module, loop, key) for key in ("condition", "body"))
    _take_new_state(condition, shape, kept)
    inside = _take_new_state(body, shape, kept)
    body.root = body.add_tuple([*(body.add_element(body.root, index) for index in kept), *(results or inside)])
    new_loop = parent.add(shape, "while", first, condition=condition.name, body=body.name)
    return [inside, _rebuild_old_state(parent, loop, new_loop, kept)]


def _own_callee(module: Module, loop: Instruction, key: str) -> Computation:
    name = loop.attributes[key]
    return module.add_copy(name) if len(module.callers(name)) > 1 else module.computations[name]


def _take_new_state(computation: Computation, shape: str, kept: Sequence[int]) -> list[str]:
    old = computation.parameters[0]
    return _rebuild_old_state(computation, old, computation.add(shape, "parameter", literal="0"), kept)


def _rebuild_old_state(computation: Computation, old: Instruction, new: str, kept: Sequence[int]) -> list[str]:
    """Make `old` a tuple of the elements of `new`, and return the names of the elements that it did not have."""
    names = [computation.add_element(new, index) for index in range(len(shapes.elements(computation[new].shape)))]
    by_old_index = dict(zip(kept, names, strict=False))
    # Nothing reads an element that was dropped, so any name will do for it until the tuple is seen through.
    operands = tuple(by_old_index.get(index, new) for index in range(len(shapes.elements(old.shape))))
    computation.put(replace(old, opcode="tuple", operands=operands, attributes={}, literal=""))
    return names[len(kept) :]
