"""Reading one shared library of a wheel."""

import mmap
import re
from typing import IO, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile

# Text that is in XLA's plugin only with lld linked in, and only with ROCm's maths bitcode embedded.
_LINKER_SIGN = b"ld.lld (in-process)"
_BITCODE_SIGN = b"__ocmlpriv_"
# The toolchain links in a few objects of its own, and they may bring their debug info.
_TOOLCHAIN_SOURCE = re.compile(rb"glibc|libgcc|sysdeps/|/csu\b")
_MORE_THAN_A_TOOLCHAINS = 1 << 20


class Library(NamedTuple):
    fatbin: bytes
    needs: list[str]
    has_debug_info: bool
    gpu_compilers: list[str]
    has_linker: bool
    has_bitcode: bool


def read_library(file: IO[bytes]) -> Library | None:
    """Return what the library holds, or None when the file is not one."""
    try:
        elf = ELFFile(file)
        dynamic = elf.get_section_by_name(".dynamic")
        tags = dynamic.iter_tags("DT_NEEDED") if isinstance(dynamic, DynamicSection) else []
        stamps = _section(elf, ".comment").decode(errors="replace").split("\0")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return Library(
                fatbin=_section(elf, ".hip_fatbin"),
                needs=[tag.needed for tag in tags],  # type: ignore[attr-defined]
                has_debug_info=_has_own_debug_info(elf),
                gpu_compilers=[stamp for stamp in stamps if stamp.startswith("AMD clang")],
                has_linker=content.find(_LINKER_SIGN) >= 0,
                has_bitcode=content.find(_BITCODE_SIGN) >= 0,
            )
    except (ELFError, DWARFError):
        return None


def _section(elf: ELFFile, name: str) -> bytes:
    section = elf.get_section_by_name(name)
    return bytes(section.data()) if section else b""


def _has_own_debug_info(elf: ELFFile) -> bool:
    section = elf.get_section_by_name(".debug_info") or elf.get_section_by_name(".zdebug_info")
    if section is None:
        return False
    # Reading the units of a real debug build would take minutes.
    if section["sh_size"] > _MORE_THAN_A_TOOLCHAINS:
        return True
    for unit in elf.get_dwarf_info(follow_links=False).iter_CUs():
        attributes = unit.get_top_DIE().attributes
        place = b"/".join(attributes[key].value for key in ("DW_AT_comp_dir", "DW_AT_name") if key in attributes)
        if not _TOOLCHAIN_SOURCE.search(place):
            return True
    return False
