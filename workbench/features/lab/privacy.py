"""Taking the user's names and paths out of a module, and saying what is still in it."""

import re
from itertools import count

from workbench.base.text import counted
from workbench.features.lab.hlo.rewriting import anonymous
from workbench.features.lab.programs import Program

_STRING = r'"(?:[^"\\]|\\.)*"'
# A location may hold other locations, three deep in what JAX writes.
_LOCATION = rf" ?loc\((?:{_STRING}|[^()]|\((?:{_STRING}|[^()]|\([^()]*\))*\))*\)"
_SCOPES = re.compile(rf"^#loc.*\n|{_LOCATION}|jax\.(?:result|arg)_info = {_STRING}(?:, )?", re.MULTILINE)


def anonymous_forms(program: Program) -> list[Program]:
    """Return forms of the module without names. The first reads best, and the last keeps its inputs' numbers."""
    if program.is_stablehlo or program.graph is None:
        return [Program(_anonymous_stablehlo(program.text), None, is_stablehlo=True)]
    return [Program.of(anonymous(program.graph, keeps_inputs=keeps)) for keeps in (False, True)]


def _anonymous_stablehlo(text: str) -> str:
    text = _SCOPES.sub("", text).replace(", }", "}")
    own_names = re.findall(rf"(?:module|func\.func(?: \w+)?) @({_STRING}|[\w.$-]+)", text)
    numbers = count(1)
    names = {name: f"f{next(numbers)}" for name in own_names if name != "main"}
    return re.sub(rf"@({_STRING}|[\w.$-]+)", lambda found: f"@{names.get(found[1], found[1])}", text)


def what_remains(program: Program, flags: list[str]) -> list[str]:
    """Return what a reader of the module could still learn of the user's program."""
    text = program.text
    remains = ["its operations, and the shapes and types of its arrays"]
    if constants := len(re.findall(r"\bconstant[( ]", text)):
        remains.append(f"the value of {counted(constants, 'constant')}")
    targets = re.findall(r'custom_call_target="(.*?)"|custom_call @([\w.$-]+)', text)
    if names := sorted({hlo or stablehlo for hlo, stablehlo in targets}):
        remains.append(f"the custom calls {', '.join(names)}, with their settings")
    if "sharding" in text:
        remains.append("its shardings, with the names of the mesh's axes")
    if "frontend_attributes" in text:
        remains.append("its frontend attributes")
    if re.search(r"metadata=|loc\(", text):
        remains.append("scopes and source locations")
    if flags:
        remains.append("XLA's flags, as they are shown above")
    return remains
