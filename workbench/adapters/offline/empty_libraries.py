"""Empty stand-ins for the ROCm libraries that a plugin links to, so that it loads without ROCm.

Only ROCm's own libraries and symbols are stood in for. A wheel that lacks anything else must still fail to load.
"""

import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

from workbench.adapters.envs.environment import Environment
from workbench.adapters.host.rocm import Rocm
from workbench.base.errors import NotReady
from workbench.base.process import capture
from workbench.base.storage import digest, locked, remove_tree
from workbench.base.vocabulary import PLUGIN_KINDS

FOLDER_NAME = "empty-rocm-libraries"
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
            # pyelftools takes 55 ms to import, and every plan loads this module.
            from workbench.adapters.offline.needed_exports import needed_exports

            exports = needed_exports(plugin_libraries(environment))
            remove_tree(folder)
            folder.mkdir()
            if rocm is None or rocm.missing_libraries(exports):
                write_libraries(exports, folder)
            stamp.write_text(identity)
        return sorted(path.name for path in folder.glob("lib*"))


def plugin_libraries(environment: Environment) -> list[Path]:
    packages = environment.packages()
    libraries = []
    for wheel in environment.state.wheels:
        if wheel.kind in PLUGIN_KINDS and (package := packages.get(wheel.name.package)):
            libraries += [file for file in package.files() if file.suffix == ".so"]
    return libraries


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
