"""Reading the shared libraries of a wheel."""

import mmap
import re
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import IO, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile

from workbench.adapters.wheels.fatbin import targets_in
from workbench.adapters.wheels.metadata import open_wheel
from workbench.base.errors import BadInput

_LIBRARY_SUFFIX = re.compile(r"\.so(\.\d+)*$")
# XLA's plugin has the first text only with lld linked in, and the second only with ROCm's maths bitcode embedded.
_LINKER_SIGN = b"ld.lld (in-process)"
_BITCODE_SIGN = b"__ocmlpriv_"
# The toolchain links in a few objects of its own, and they may bring up to this much debug info.
_TOOLCHAIN_SOURCE = re.compile(rb"glibc|libgcc|sysdeps/|/csu\b")
_MOST_TOOLCHAIN_DEBUG_BYTES = 1 << 20


class Library(NamedTuple):
    file_name: str
    targets: frozenset[str] = frozenset()
    needs: tuple[str, ...] = ()
    has_debug_info: bool = False
    gpu_compilers: tuple[str, ...] = ()
    has_linker: bool = False
    has_bitcode: bool = False


def read_libraries(wheel_file: Path) -> list[Library]:
    """Return what each shared library of the wheel holds. One that is no ELF file has only its name."""
    libraries = []
    with open_wheel(wheel_file) as wheel:
        members = [member for member in wheel.namelist() if _LIBRARY_SUFFIX.search(member)]
        for member in members:
            with tempfile.TemporaryFile() as copy:
                _unpack(wheel, member, copy)
                libraries.append(_read_library(Path(member).name, copy))
    return libraries


def _unpack(wheel: zipfile.ZipFile, member: str, copy: IO[bytes]) -> None:
    try:
        with wheel.open(member) as packed:
            shutil.copyfileobj(packed, copy, 1 << 20)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise BadInput(f"{wheel.filename} is damaged at {member}: {error}.", "Get the file again.") from None
    copy.flush()


def _read_library(file_name: str, file: IO[bytes]) -> Library:
    try:
        elf = ELFFile(file)
        compiler_stamps = _section(elf, ".comment").decode(errors="replace").split("\0")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return Library(
                file_name=file_name,
                targets=frozenset(targets_in(_section(elf, ".hip_fatbin"))),
                needs=_needed_libraries(elf),
                has_debug_info=_has_own_debug_info(elf),
                gpu_compilers=tuple(stamp for stamp in compiler_stamps if stamp.startswith("AMD clang")),
                has_linker=content.find(_LINKER_SIGN) >= 0,
                has_bitcode=content.find(_BITCODE_SIGN) >= 0,
            )
    except (ELFError, DWARFError):
        return Library(file_name)


def _needed_libraries(elf: ELFFile) -> tuple[str, ...]:
    dynamic = elf.get_section_by_name(".dynamic")
    if not isinstance(dynamic, DynamicSection):
        return ()
    return tuple(tag.needed for tag in dynamic.iter_tags("DT_NEEDED"))  # type: ignore[attr-defined]


def _section(elf: ELFFile, name: str) -> bytes:
    section = elf.get_section_by_name(name)
    return bytes(section.data()) if section else b""


def _has_own_debug_info(elf: ELFFile) -> bool:
    """Return whether the library has debug info beyond the toolchain's."""
    section = elf.get_section_by_name(".debug_info") or elf.get_section_by_name(".zdebug_info")
    if section is None:
        return False
    # Reading the units of a real debug build would take minutes.
    if section["sh_size"] > _MOST_TOOLCHAIN_DEBUG_BYTES:
        return True
    for unit in elf.get_dwarf_info(follow_links=False).iter_CUs():
        attributes = unit.get_top_DIE().attributes
        source_path = b"/".join(attributes[key].value for key in ("DW_AT_comp_dir", "DW_AT_name") if key in attributes)
        if not _TOOLCHAIN_SOURCE.search(source_path):
            return True
    return False
