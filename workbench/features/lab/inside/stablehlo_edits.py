"""Making a StableHLO module smaller, for a fault that is gone once the module has become HLO."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jax._src.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir, passmanager
from replay import main_function

# The regions of any other operation, such as a reduction, can't use values from outside.
_CONTROL_FLOW = ("stablehlo.while", "stablehlo.if", "stablehlo.case")
_SPARED = "lab.spared"


def edited(text: str, edit: str, position: int) -> str | None:
    """Return the module after one edit, or None if it has no such position.

    "beginning" keeps main's first operations, with all that they compute for later ones. "result" makes one
    operation's results the outputs. "output" keeps one output. "input" and "zero" cut one operation out.
    """
    with make_ir_context(), ir.Location.unknown():
        module = ir.Module.parse(text)
        main = main_function(module)
        # What is unused from the start may be the very cause, so it only goes by an edit of its own.
        for operation in _operations(module.body):
            if operation.results and not _is_used(operation):
                operation.attributes[_SPARED] = ir.UnitAttr.get()
        if not (_cut(module, main, position, edit) if edit in ("input", "zero") else _end(main, position, edit)):
            return None
        _remove_unused(module.body)
        _drop_unused_arguments(main)
        passmanager.PassManager.parse("builtin.module(symbol-dce)").run(module.operation)
        return str(module)


def _blocks_in(operation: Any) -> list[Any]:
    is_open = operation.name in (*_CONTROL_FLOW, "func.func")
    return [block for region in operation.regions for block in region.blocks] if is_open else []


def _operations(block: Any) -> Iterator[Any]:
    """Yield each operation after those that it holds."""
    for view in block.operations:
        for inner in _blocks_in(view.operation):
            yield from _operations(inner)
        yield view.operation


def _remove_unused(block: Any) -> None:
    for operation in reversed([view.operation for view in block.operations]):
        if _SPARED in operation.attributes:
            del operation.attributes[_SPARED]
        elif operation.results and not _is_used(operation):
            operation.erase()
            continue
        for inner in _blocks_in(operation):
            _remove_unused(inner)


def _is_used(operation: Any) -> bool:
    return any(list(result.uses) for result in operation.results)


def _end(main: Any, position: int, edit: str) -> bool:
    """Give main other outputs, and remove all that comes after them."""
    block = main.regions[0].blocks[0]
    *operations, end = [view.operation for view in block.operations]
    working = [each for each in operations if each.name != "stablehlo.constant"]
    if position >= len(end.operands if edit == "output" else working):
        return False
    if edit == "output":
        outputs = [end.operands[len(end.operands) - 1 - position]]
        end.erase()
    else:
        kept = working[: position + 1] if edit == "beginning" else [working[position]]
        outputs = _erase_and_find_loose_ends([*operations[operations.index(kept[-1]) + 1 :], end], kept)
    with ir.InsertionPoint(block):
        ir.Operation.create("func.return", operands=outputs)
    if "res_attrs" in main.attributes:
        del main.attributes["res_attrs"]
    return True


def _erase_and_find_loose_ends(erased: list[Any], kept: list[Any]) -> list[Any]:
    """Return the results of the `kept` operations that the `erased` ones used."""
    results = [result for operation in kept for result in operation.results]
    uses_before = [len(list(result.uses)) for result in results]
    for operation in reversed(erased):
        operation.erase()
    return [result for result, uses in zip(results, uses_before, strict=True) if len(list(result.uses)) < uses]


def _cut(module: Any, main: Any, position: int, edit: str) -> bool:
    """Put inputs in place of one of main's operations, or zeros in place of any other. They count from the end."""
    candidates = [each for each in _operations(module.body) if each.results and each.name != "stablehlo.constant"]
    block = main.regions[0].blocks[0]
    candidates = [each for each in candidates if (each.parent == main.operation) == (edit == "input")]
    if position >= len(candidates):
        return False
    operation = candidates[-1 - position]
    for result in operation.results:
        stand_in = (
            block.add_argument(result.type, ir.Location.unknown()) if edit == "input" else _zero(result, operation)
        )
        result.replace_all_uses_with(stand_in)
    operation.erase()
    return True


def _zero(like: Any, before: Any) -> Any:
    element = ir.RankedTensorType(like.type).element_type
    number = ir.IntegerAttr.get(element, 0) if str(element)[0] in "iu" else ir.FloatAttr.get(element, 0)
    attributes = {"value": ir.DenseElementsAttr.get_splat(like.type, number)}
    with ir.InsertionPoint(before):
        return ir.Operation.create("stablehlo.constant", results=[like.type], attributes=attributes).results[0]


def _drop_unused_arguments(main: Any) -> None:
    """Remove them, and make main's type say what it takes and returns now."""
    block = main.regions[0].blocks[0]
    notes = list(main.attributes["arg_attrs"]) if "arg_attrs" in main.attributes else []
    notes += [ir.DictAttr.get({})] * (len(block.arguments) - len(notes))
    for index in reversed(range(len(block.arguments))):
        if not list(block.arguments[index].uses):
            block.erase_argument(index)
            del notes[index]
    results = [value.type for value in list(block.operations)[-1].operands]
    signature = ir.FunctionType.get([argument.type for argument in block.arguments], results)
    main.attributes["function_type"] = ir.TypeAttr.get(signature)
    main.attributes["arg_attrs"] = ir.ArrayAttr.get(notes)
