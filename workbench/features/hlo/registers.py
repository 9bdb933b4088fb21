"""The registers that each kernel uses and spills, from the note in an AMD GPU's code object."""

import io
import re
from collections import defaultdict
from pathlib import Path

import msgspec
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection

from workbench.features.hlo.model import Registers, SpillChange

# Who wrote the note that describes the kernels, in MessagePack.
_NOTE_OWNER = "AMDGPU"


class _Kernel(msgspec.Struct, rename=lambda name: f".{name}"):
    name: str
    vgpr_count: int = 0
    sgpr_count: int = 0
    vgpr_spill_count: int = 0
    sgpr_spill_count: int = 0
    private_segment_fixed_size: int = 0


class _Metadata(msgspec.Struct, rename={"kernels": "amdhsa.kernels"}):
    kernels: list[_Kernel] = []


def read_registers(folder: Path) -> list[Registers]:
    """Return the kernels of all code objects under `folder`, those that spill most first."""
    kernels = {kernel for path in folder.rglob("*.hsaco") for kernel in kernels_in(path.read_bytes())}
    return sorted(kernels, key=lambda each: (-each.spills, -each.vector_registers, each.kernel))


def kernels_in(code_object: bytes) -> list[Registers]:
    """Return no kernels for a file that can't be read, as a compiler that was killed may leave."""
    try:
        sections = [each for each in ELFFile(io.BytesIO(code_object)).iter_sections() if isinstance(each, NoteSection)]
        notes = [note for each in sections for note in each.iter_notes() if note["n_name"] == _NOTE_OWNER]
        described = [msgspec.msgpack.decode(note["n_descdata"], type=_Metadata) for note in notes]
    except (ELFError, msgspec.DecodeError, ValueError, OverflowError):
        return []
    return [
        Registers(
            kernel=kernel.name,
            vector_registers=kernel.vgpr_count,
            scalar_registers=kernel.sgpr_count,
            vector_spills=kernel.vgpr_spill_count,
            scalar_spills=kernel.sgpr_spill_count,
            scratch_bytes=kernel.private_segment_fixed_size,
        )
        for metadata in described
        for kernel in metadata.kernels
    ]


def spill_changes(before: list[Registers], after: list[Registers]) -> list[SpillChange]:
    """Return the kernels whose spills changed, worst first. One that was only renumbered is no change."""
    old, new = _by_stem(before), _by_stem(after)
    changes = [change for stem in old | new for change in _changes_among_alike(old.get(stem, []), new.get(stem, []))]
    return sorted(changes, key=lambda change: (change.before or 0) - (change.after or 0))


def _changes_among_alike(old: list[Registers], new: list[Registers]) -> list[SpillChange]:
    gone = _unmatched_spillers(old, new)
    changes = []
    for kernel in _unmatched_spillers(new, old):
        if gone:
            earlier = next((each for each in gone if each.kernel == kernel.kernel), gone[0])
            gone.remove(earlier)
            changes.append(SpillChange(kernel.kernel, earlier.spills, kernel.spills))
        else:
            changes.append(SpillChange(kernel.kernel, 0 if old else None, kernel.spills))
    return changes + [SpillChange(kernel.kernel, kernel.spills, 0 if new else None) for kernel in gone]


def _unmatched_spillers(kernels: list[Registers], others: list[Registers]) -> list[Registers]:
    """Return the kernels that spill, less one for each of `others` that spills just as much."""
    left = [kernel for kernel in kernels if kernel.spills]
    for other in others:
        twins = [kernel for kernel in left if kernel.spills == other.spills]
        if twins:
            left.remove(next((twin for twin in twins if twin.kernel == other.kernel), twins[0]))
    return left


def _by_stem(kernels: list[Registers]) -> dict[str, list[Registers]]:
    by_stem = defaultdict(list)
    for kernel in kernels:
        by_stem[re.sub(r"(_+\d+)+$", "", kernel.kernel)].append(kernel)
    return dict(by_stem)
