"""Empty stand-ins for the ROCm libraries that a plugin links to, so that it loads without ROCm.

Only ROCm's own libraries and symbols are stood in for. A wheel that lacks anything else must still fail to load.
"""

import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection
from elftools.elf.sections import SymbolTableSection

from workbench.adapters.envs.environment import Environment
from workbench.adapters.host.rocm import Rocm, is_rocm_library
from workbench.base.errors import FailureKind, NotReady, WorkbenchError
from workbench.base.process import capture
from workbench.base.storage import digest, locked, remove_tree
from workbench.base.vocabulary import PLUGIN_KINDS

FOLDER_NAME = "empty-rocm-libraries"
# A C function of ROCm's, or a C++ name in one of its namespaces.
_ROCM_SYMBOL = re.compile(r"(__|_Z[A-Z]*[0-9]+)?(hip|hsa_|roc|rsmi_|amd|drm[A-Z]|numa_|nccl|rccl|miopen)")
_HIP_ERROR_NO_DEVICE = 100

# By library, its symbols, each with its version or "".
Exports = dict[str, dict[str, str]]


def find_c_compiler() -> str | None:
    return shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")


def libraries_folder(environment: Environment) -> Path:
    return environment.folder / FOLDER_NAME


def without_empty_libraries(library_path: str) -> str:
    """Return a search path without the stand-ins, which a command inherits inside an offline shell."""
    return ":".join(folder for folder in library_path.split(":") if Path(folder).name != FOLDER_NAME)


def provide_libraries(environment: Environment, rocm: Rocm | None) -> list[str]:
    """Make the libraries that the installed plugin needs, and return their names.

    A ROCm that has them all is used as it is. Real and empty ones are never mixed, since the real ones call each other.
    """
    folder = libraries_folder(environment)
    stamp = folder / "made-for"
    wheels = [wheel.sha256 for wheel in environment.state.wheels]
    identity = digest(wheels, rocm.fingerprint() if rocm else "")
    with locked(folder.with_suffix(".lock")):
        if not stamp.exists() or stamp.read_text() != identity:
            exports = needed_exports(_plugin_libraries(environment))
            remove_tree(folder)
            folder.mkdir()
            if rocm is None or rocm.missing_libraries(exports):
                write_libraries(exports, folder)
            stamp.write_text(identity)
        return sorted(path.name for path in folder.glob("lib*"))


def _plugin_libraries(environment: Environment) -> list[Path]:
    packages = environment.packages()
    libraries = []
    for wheel in environment.state.wheels:
        if wheel.kind in PLUGIN_KINDS and (package := packages.get(wheel.name.package)):
            libraries += [file for file in package.files() if file.suffix == ".so"]
    return libraries


def needed_exports(libraries: Iterable[Path]) -> Exports:
    """Return what ROCm's libraries must export for `libraries` to load."""
    exports: Exports = {}
    for path in libraries:
        try:
            with path.open("rb") as file:
                _add_needs(ELFFile(file), exports)
        except ELFError as error:
            message = f"The plugin is damaged: {path.name} is not a whole shared library ({error})."
            fix = "Build or download that wheel again."
            raise WorkbenchError(message, fix, kind=FailureKind.SMOKE, step="plugin") from None
    return exports


def _add_needs(elf: ELFFile, exports: Exports) -> None:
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


def write_libraries(exports: Exports, folder: Path) -> None:
    """Compile one library for each name. Each function says that there is no device."""
    compiler = find_c_compiler()
    if compiler is None:
        raise NotReady("Without ROCm, loading the plugin needs a C compiler.", "sudo apt install gcc")
    for library, symbols in exports.items():
        _compile_library(compiler, library, symbols, folder)


def _compile_library(compiler: str, library: str, symbols: dict[str, str], folder: Path) -> None:
    source = "".join(f"int {name}(void) {{ return {_HIP_ERROR_NO_DEVICE}; }}\n" for name in symbols)
    # Without a C library, it also loads inside a container that has an older one.
    argv = [compiler, "-shared", "-fPIC", "-nostdlib", "-xc", "-", f"-Wl,-soname,{library}"]
    argv += ["-o", str(folder / Path(library).name)]
    with tempfile.NamedTemporaryFile("w") as script:
        if versions := _version_script(symbols):
            script.write(versions)
            script.flush()
            argv.append(f"-Wl,--version-script={script.name}")
        done = capture(argv, feed=source.encode())
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()[-500:]
        raise NotReady(f"{compiler} could not make an empty {library}: {reason}", "Check that it can link a library.")


def _version_script(symbols: dict[str, str]) -> str:
    """Return the linker script that gives each symbol its version, or "" when none has one."""
    names_by_version = defaultdict(list)
    for name, version in symbols.items():
        if version:
            names_by_version[version].append(name)
    return "".join(f"{version} {{ global: {'; '.join(names)}; }};\n" for version, names in names_by_version.items())
