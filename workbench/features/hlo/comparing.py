"""What the compiler made of the same programs on two sides: figures, the first pass that differs, and spills."""

from pathlib import Path
from typing import NamedTuple

from workbench.features.hlo.fingerprint import fingerprint
from workbench.features.hlo.listing import dump_at, list_dumps
from workbench.features.hlo.model import AS_OPTIMISED, Dump, DumpComparison, DumpSet, Modules, Summary
from workbench.features.hlo.pairing import pair_modules
from workbench.features.hlo.parting import find_parting
from workbench.features.hlo.registers import read_registers, spill_changes
from workbench.features.hlo.service import modules_like
from workbench.features.hlo.summary import summarise


class _Side(NamedTuple):
    dumps: list[Dump]
    summary: Summary
    fingerprint: int
    length: int


def compare_dumps(a: Path, b: Path, module: str = "") -> DumpComparison | None:
    """Compare two dump folders, or their modules whose names hold `module`. Return None if none pair up."""
    return compare_sets(*(DumpSet(str(each), each, modules_like(list_dumps(each), module)) for each in (a, b)))


def compare_sets(a: DumpSet, b: DumpSet) -> DumpComparison | None:
    sides_a, sides_b = _optimised(a.modules), _optimised(b.modules)
    pairing = pair_modules(*({name: side.dumps for name, side in sides.items()} for sides in (sides_a, sides_b)))
    pairs = [(sides_a[old], sides_b[new]) for old, new in pairing.pairs]
    if not pairs:
        return None
    pairs.sort(key=lambda pair: (pair[0].fingerprint == pair[1].fingerprint, -pair[0].length))
    differing = sum(old.fingerprint != new.fingerprint for old, new in pairs)
    parting = find_parting(pairs[0][0].dumps, pairs[0][1].dumps) if differing else None
    registers_a, registers_b = read_registers(a.place), read_registers(b.place)
    knows_spills = bool(registers_a and registers_b)
    return DumpComparison(
        a=[old.summary for old, _ in pairs],
        b=[new.summary for _, new in pairs],
        first_pass=(parting.pass_b or parting.pass_a) if parting else None,
        parting=parting,
        spills=spill_changes(registers_a, registers_b) if knows_spills else [],
        knows_spills=knows_spills,
        differing=differing,
        only_a=pairing.only_old,
        only_b=pairing.only_new,
    )


def _optimised(modules: Modules) -> dict[str, _Side]:
    sides = {}
    for name, dumps in modules.items():
        if (optimised := dump_at(dumps, AS_OPTIMISED)) and (summary := summarise(dumps)):
            text = optimised.text()
            sides[name] = _Side(dumps, summary, fingerprint(text), len(text))
    return sides
