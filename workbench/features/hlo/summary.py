"""An optimised module in a few figures, from its dumps alone."""

import re
from collections import Counter

from workbench.features.hlo.listing import dump_at
from workbench.features.hlo.model import AS_OPTIMISED, BUFFER_ASSIGNMENT, Dump, Memory, Summary

_FUSION = re.compile(r" fusion\(.*?, kind=(\w+)")
_CUSTOM_CALL = re.compile(r' custom-call\(.*?, custom_call_target="([^"]*)"')
# An asynchronous pair counts once.
_COLLECTIVE = re.compile(
    r" (all-gather|all-reduce|(?:ragged-)?all-to-all|collective-(?:broadcast|permute)|reduce-scatter)(?:-start)?\("
)
_ALLOCATION = re.compile(
    r"^allocation \d+: size (?P<size>\d+)(?P<traits>.*):\n(?P<first_value> value: .*)?", re.MULTILINE
)
# XLA's number for the host's memory, as a layout has it.
_ON_HOST = re.compile(r"S\(5\)")
_TARGET = re.compile(rf"\.(gfx[0-9a-f]+|sm_[\d.]+a?|cpu)[\w:+-]*_{AS_OPTIMISED}")
_JAX_SHARE_OF_GPU = 0.75


def summarise(dumps: list[Dump]) -> Summary | None:
    """Return the figures of one module, or None if its compilation never ended."""
    optimised = dump_at(dumps, AS_OPTIMISED)
    if optimised is None:
        return None
    text = optimised.text()
    fusions = [f"{kind} fusion" for kind in _FUSION.findall(text)]
    custom_calls = _CUSTOM_CALL.findall(text)
    collectives = _COLLECTIVE.findall(text)
    target = _TARGET.search(optimised.path.name)
    memory = _memory(dumps)
    return Summary(
        name=optimised.module,
        target=target[1] if target else "",
        memory=memory,
        fits=memory.total <= memory.limit if memory and memory.limit else None,
        fusions=len(fusions),
        custom_calls=len(custom_calls),
        collectives=len(collectives),
        kinds=dict(Counter([*fusions, *custom_calls, *collectives])),
    )


def family_of(kind: str) -> str:
    """Return the field of a summary that counts this entry of its `kinds`."""
    if kind.endswith(" fusion"):
        return "fusions"
    return "collectives" if _COLLECTIVE.fullmatch(f" {kind}(") else "custom_calls"


def _memory(dumps: list[Dump]) -> Memory | None:
    """Add the allocations up as `Compiled.memory_analysis()` does."""
    assignment = dump_at(dumps, BUFFER_ASSIGNMENT)
    if assignment is None:
        return None
    arguments = outputs = aliased = temporaries = 0
    for found in _ALLOCATION.finditer(assignment.text()):
        if _ON_HOST.search(found["first_value"] or ""):
            continue
        size = int(found["size"])
        is_argument = ", parameter " in found["traits"]
        is_output = ", maybe-live-out" in found["traits"]
        arguments += size if is_argument else 0
        outputs += size if is_output else 0
        aliased += size if is_argument and is_output else 0
        temporaries += size if ", preallocated-temp" in found["traits"] else 0
    return Memory(arguments, outputs, aliased, temporaries, arguments + outputs - aliased + temporaries, _limit(dumps))


def _limit(dumps: list[Dump]) -> int | None:
    description = dump_at(dumps, "gpu_target_config.pbtxt")
    found = description and re.search(r"device_memory_size: (\d+)", description.text())
    return int(int(found[1]) * _JAX_SHARE_OF_GPU) if found else None
