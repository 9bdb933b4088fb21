"""What is really inside a wheel: its gfx targets, the libraries it needs, and its debug info."""

from pathlib import Path

import msgspec

from workbench.adapters.wheels.metadata import parse_name
from workbench.base.storage import Stored, load, save

_KEPT_FILE = "inspection.json"


class Inspection(msgspec.Struct, frozen=True):
    name: str
    version: str
    targets: list[str]
    needs: list[str]
    debug_info: bool
    # The stamps of the compilers that made its GPU code.
    gpu_compilers: list[str]
    # Whether it has its own copy of what XLA would otherwise take from ROCm for every kernel.
    has_linker: bool
    has_bitcode: bool


class _KeptInspection(Stored, kw_only=True):
    inspection: Inspection


def kept_inspection(store_folder: Path) -> Inspection | None:
    """Return what an earlier run found in the wheel of this folder."""
    kept = load(store_folder / _KEPT_FILE, _KeptInspection)
    return kept.inspection if kept else None


def inspect_stored_wheel(path: Path) -> Inspection:
    """Return the inspection of a wheel in the store. Unpacking it takes seconds, so the answer is kept beside it."""
    if kept := kept_inspection(path.parent):
        return kept
    inspection = inspect_wheel(path)
    save(path.with_name(_KEPT_FILE), _KeptInspection(inspection=inspection))
    return inspection


def pjrt_among(wheels: list[Inspection]) -> Inspection | None:
    return next((wheel for wheel in wheels if wheel.name.endswith("-pjrt")), None)


def inspect_wheel(path: Path) -> Inspection:
    """Unpack the wheel's shared libraries, and return what they hold between them."""
    # pyelftools takes 55 ms to import, and most runs find a kept inspection.
    from workbench.adapters.wheels.libraries import read_libraries

    name = parse_name(path)
    libraries = read_libraries(path)
    needs = {needed for library in libraries for needed in library.needs}
    bundled = {library.file_name for library in libraries}
    return Inspection(
        name=name.package,
        version=str(name.version),
        targets=sorted({target for library in libraries for target in library.targets}),
        needs=sorted(needs - bundled),
        debug_info=any(library.has_debug_info for library in libraries),
        gpu_compilers=sorted({stamp for library in libraries for stamp in library.gpu_compilers}),
        has_linker=any(library.has_linker for library in libraries),
        has_bitcode=any(library.has_bitcode for library in libraries),
    )
