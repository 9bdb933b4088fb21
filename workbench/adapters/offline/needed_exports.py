"""Reading which of ROCm's libraries and symbols a plugin links to."""

import re
from collections.abc import Iterable
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection
from elftools.elf.sections import SymbolTableSection

from workbench.adapters.host.rocm import is_rocm_library
from workbench.base.errors import FailureKind, WorkbenchError

# A C function of ROCm's, or a C++ name in one of its namespaces.
_ROCM_SYMBOL = re.compile(r"(__|_Z[A-Z]*[0-9]+)?(hip|hsa_|roc|rsmi_|amd|drm[A-Z]|numa_|nccl|rccl|miopen)")


def needed_exports(libraries: Iterable[Path]) -> dict[str, dict[str, str]]:
    """Return what ROCm's libraries must export for `libraries` to load: by library, each symbol with its version."""
    exports: dict[str, dict[str, str]] = {}
    for path in libraries:
        try:
            with path.open("rb") as file:
                _add_needs(ELFFile(file), exports)
        except ELFError as error:
            message = f"The plugin is damaged: {path.name} is not a whole shared library ({error})."
            fix = "Build or download that wheel again."
            raise WorkbenchError(message, fix, kind=FailureKind.SMOKE, step="plugin") from None
    return exports


def _add_needs(elf: ELFFile, exports: dict[str, dict[str, str]]) -> None:
    """Add the ROCm libraries and symbols that one shared library needs to `exports`."""
    dynamic = elf.get_section_by_name(".dynamic")
    symbols = elf.get_section_by_name(".dynsym")
    if not isinstance(dynamic, DynamicSection) or not isinstance(symbols, SymbolTableSection):
        raise ELFError("it has no dynamic section")
    needed = [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")]  # type: ignore[attr-defined]
    rocm_libraries = [library for library in needed if is_rocm_library(library)]
    for library in rocm_libraries:
        exports.setdefault(library, {})
    for index, symbol in enumerate(symbols.iter_symbols()):
        if symbol["st_shndx"] != "SHN_UNDEF":
            continue
        library, version = _version_of(elf, index)
        if library in rocm_libraries:
            exports[library][symbol.name] = version
        elif rocm_libraries and not version and _ROCM_SYMBOL.match(symbol.name):
            # The loader takes a symbol that has no version from any library.
            exports[rocm_libraries[0]].setdefault(symbol.name, "")


def _version_of(elf: ELFFile, symbol_index: int) -> tuple[str, str]:
    """Return the library and the version that an undefined symbol asks for. Both are empty when it names none."""
    indexes = elf.get_section_by_name(".gnu.version")
    needs = elf.get_section_by_name(".gnu.version_r")
    if not isinstance(indexes, GNUVerSymSection) or not isinstance(needs, GNUVerNeedSection):
        return "", ""
    version_index = indexes.get_symbol(symbol_index)["ndx"]
    # A symbol without a version has a word for its index, such as VER_NDX_GLOBAL.
    found = needs.get_version(version_index) if isinstance(version_index, int) else None
    if found is None:
        return "", ""
    library, version = found
    return library.name or "", version.name
