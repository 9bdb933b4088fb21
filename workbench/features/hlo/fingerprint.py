"""Telling whether two HLO texts are the same program, however its instructions are named and listed."""

import re

from workbench.features.hlo.numbering import essential_lines

_INSTRUCTION = re.compile(r"\s+(?P<root>ROOT )?%?(?P<name>[\w.-]+) = (?P<definition>.*)")
_COMPUTATION = re.compile(r"(?P<entry>ENTRY )?%?(?P<name>[\w.-]+) .*\{$")
# A word that may name an operand or a computation. An opcode, a type or an attribute is followed by a sign.
_REFERENCE = re.compile(r"%[\w.-]+|(?<=[ (={])[A-Za-z_][\w.-]*+(?![(\[=])")
# Some releases print each operand's shape in front of its name.
_OPERAND_SHAPE = re.compile(r"(?<=[( ])[a-z]\w*\[[\d,]*\](?:\{[^{}]*\})? (?=%)")
# The instructions whose place in a schedule matters.
_LAUNCHED = re.compile(r" (?:fusion|custom-call|while|conditional|call|copy|all-[a-z-]+|[a-z-]+-(?:start|done))\(")
_ALIASES = re.compile(r"input_output_alias=\{.*?\) \}")


def instruction_count(text: str) -> int:
    """Return a figure that is equal for texts with one fingerprint, and is far quicker to find."""
    return text.count("\n  ")


def fingerprint(text: str) -> int:
    """Return a hash of the graph, for use within this process. Order counts once it is a schedule."""
    lines = essential_lines(text)
    header = lines[0] if lines else ""
    is_scheduled = "is_scheduled=true" in header
    # XLA prints everything before its uses, so each name can give way to the hash of what it stands for.
    hashes: dict[str, str] = {}
    computation = entry = ""
    members: list[str] = []
    schedule: list[str] = []
    for line in lines:
        if found := _INSTRUCTION.match(line):
            definition = _OPERAND_SHAPE.sub("", found["definition"])
            definition = _REFERENCE.sub(lambda name: hashes.get(name[0].lstrip("%"), name[0]), definition)
            hashes[found["name"]] = str(hash(definition))
            members.append(hashes[found["name"]] + (found["root"] or ""))
            if is_scheduled and _LAUNCHED.search(definition):
                schedule.append(members[-1])
        elif found := _COMPUTATION.match(line):
            computation, members, schedule = found["name"], [], []
            entry = computation if found["entry"] else entry
        elif line.startswith("}"):
            hashes[computation] = str(hash((*sorted(members), *schedule)))
    return hash((hashes.get(entry or computation, text), *_ALIASES.findall(header)))
