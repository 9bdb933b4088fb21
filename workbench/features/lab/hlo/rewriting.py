"""Rewriting a whole module: without its notes, without its sharding, for the interpreter, or for strangers."""

import re
import zlib
from collections import Counter
from dataclasses import replace

from workbench.features.lab.hlo import shapes
from workbench.features.lab.hlo.edits import inline
from workbench.features.lab.hlo.graph import CALLING, NAME, Computation, Instruction, Module
from workbench.features.lab.hlo.tidying import tidy

_NOTES = ("metadata", "control-predecessors", "origin", "statistics")
# The other attributes of a header describe the parameters and outputs, and any edit makes them false.
_LASTING_HEADER = ("num_partitions", "replica_count", "frontend_attributes")
_ONLY_SHARDS = ("Sharding", "xla.sdy.FuncResultSharding")
_PER_DEVICE = re.compile(
    r"all-.*|ragged-all-to-all|collective-.*|reduce-scatter.*|partition-id|replica-id|send|recv|.*ToLocalShape|SPMD.*"
)
_ALIAS = re.compile(r"\{(\d*)\}: \((\d+), \{\}")
_NARROW_FLOAT = re.compile(r"\b(?:bf16|f16)\[")


def without_notes(module: Module) -> Module:
    """Return a copy that can be edited: without source locations, and without a header that lists its inputs."""
    module = module.copy()
    module.header = {key: value for key, value in module.header.items() if key in _LASTING_HEADER}
    for computation, instruction in module.instructions():
        computation.put(instruction.without_attributes(*_NOTES))
    return module


def donated_inputs(module: Module) -> list[str]:
    """Return the parameters whose memory an output takes over."""
    parameters = module.entry.parameters
    return [parameters[int(number)].name for _, number in _ALIAS.findall(module.header.get("input_output_alias", ""))]


def with_donations(module: Module, donated: list[str]) -> Module:
    """Return a copy in which each output takes over the memory of one of these parameters, if one has its shape."""
    root = module.entry[module.entry.root]
    outputs = dict(enumerate(shapes.elements(root.shape))) if shapes.is_tuple(root.shape) else {"": root.shape}
    free = [parameter for parameter in module.entry.parameters if parameter.name in donated]
    aliases = []
    for index, shape in outputs.items():
        if parameter := next((each for each in free if each.shape == shape), None):
            free.remove(parameter)
            aliases.append(f"{{{index}}}: ({parameter.literal}, {{}}, may-alias)")
    header = {"input_output_alias": f"{{ {', '.join(aliases)} }}"} if aliases else {}
    return replace(module, header=module.header | header)


def works_per_device(module: Module) -> bool:
    """Return whether the module says itself what each device does, as a shard_map does."""
    return any(_PER_DEVICE.fullmatch(each.target or each.opcode) for _, each in module.instructions())


def unsharded(module: Module) -> Module | None:
    """Return the same computation for one device, or None if there is none."""
    if works_per_device(module):
        return None
    module = without_notes(module)
    module.header = {}
    for computation in module.computations.values():
        markers = [each for each in computation if each.target in _ONLY_SHARDS]
        computation.redirect({marker.name: marker.operands[0] for marker in markers})
        for instruction in computation:
            is_shardys = "sdy" in instruction.attributes.get("frontend_attributes", "")
            dropped = ["sharding", "frontend_attributes"] if is_shardys else ["sharding"]
            computation.put(instruction.without_attributes(*dropped))
        computation.prune()
    return module


def for_interpreter(module: Module) -> Module | None:
    """Return the same computation in the operations that StableHLO's interpreter knows, with the same parameters.

    It would add bf16 numbers up in bf16, as no backend does, so narrow floats are widened.
    """
    plain = unsharded(module)
    if plain is None:
        return None
    for computation in plain.reachable():
        for instruction in computation:
            _undo_optimisation(plain, computation, computation[instruction.name])
        computation.prune()
    depends_on_bits = any(
        each.opcode == "bitcast-convert" and _NARROW_FLOAT.search(each.shape + parent[each.operands[0]].shape)
        for parent, each in plain.instructions()
    )
    for computation, instruction in plain.instructions():
        shape = instruction.shape if depends_on_bits else _NARROW_FLOAT.sub("f32[", instruction.shape)
        computation.put(replace(instruction, shape=shapes.without_layout(shape)).without_attributes("backend_config"))
    return plain


def _undo_optimisation(module: Module, computation: Computation, instruction: Instruction) -> None:
    if instruction.opcode == "fusion":
        inline(computation, instruction, module.computations[instruction.attributes["calls"]], instruction.operands)
    elif instruction.opcode == "copy":
        # A later bitcast reads the layout of its operand, so the copy can't just go.
        computation.put(Instruction(instruction.name, instruction.shape, "opt-barrier", instruction.operands))
    elif instruction.opcode == "bitcast":
        _spell_out_bitcast(computation, instruction)


def _major_to_minor(shape: str) -> list[int]:
    layout = shape.partition("{")[2].partition(":")[0]
    return shapes.numbers_in(layout)[::-1] or list(range(len(shapes.sizes(shape))))


def _spell_out_bitcast(computation: Computation, bitcast: Instruction) -> None:
    """Put the operand's axes in the order of its memory, reshape that, and put the axes in the result's order."""
    source = computation[bitcast.operands[0]]
    kind = shapes.element_type(source.shape)

    def in_memory(shape: str) -> str:
        return shapes.array_of(kind, [shapes.sizes(shape)[axis] for axis in _major_to_minor(shape)])

    order = shapes.braces(_major_to_minor(source.shape))
    stored = computation.add(in_memory(source.shape), "transpose", source.name, dimensions=order)
    reshaped = computation.add(in_memory(bitcast.shape), "reshape", stored)
    axes = _major_to_minor(bitcast.shape)
    back = {"dimensions": shapes.braces(axes.index(axis) for axis in range(len(axes)))}
    computation.put(Instruction(bitcast.name, bitcast.shape, "transpose", (reshaped,), back))


def anonymous(module: Module, *, keeps_inputs: bool) -> Module:
    """Return the module with nothing but opcodes for names, since JAX names things after the user's code.

    An input's numbers follow from its name. With `keeps_inputs`, its new name gives it the same ones.
    """
    aliases = {key: value for key, value in module.header.items() if key == "input_output_alias"}
    module = without_notes(module)
    if not aliases:
        module = tidy(module)
    # Shardy knows the body of a shard_map by its name.
    titles = {
        name: name if name.startswith("xla.sdy.") else f"computation.{number}"
        for number, name in enumerate(module.computations)
    }
    titles[module.entry_name] = "main"
    counts: Counter[str] = Counter()
    renamed = {}
    for computation in module.reachable():
        names = {}
        for instruction in computation:
            counts[instruction.opcode] += 1
            names[instruction.name] = f"{instruction.opcode}.{counts[instruction.opcode]}"
        if keeps_inputs and computation is module.entry:
            names |= {each.name: _seeded_name(each.name) for each in computation.parameters}
        title = titles[computation.name]
        renamed[title] = Computation(title, {}, names[computation.root])
        for instruction in computation:
            renamed[title].put(_renamed(instruction, names, titles))
    return Module("module", module.header | aliases, renamed, "main")


def _seeded_name(name: str) -> str:
    return name if re.fullmatch(r"seeded_\d+", name) else f"seeded_{zlib.crc32(name.encode())}"


def _renamed(instruction: Instruction, names: dict[str, str], titles: dict[str, str]) -> Instruction:
    attributes = dict(instruction.attributes)
    for key in attributes.keys() & CALLING:
        attributes[key] = NAME.sub(lambda found: titles[found[0]], attributes[key])
    operands = tuple(names[name] for name in instruction.operands)
    return replace(instruction, name=names[instruction.name], operands=operands, attributes=attributes)
