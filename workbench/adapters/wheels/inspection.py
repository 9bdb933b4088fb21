"""What is really inside a wheel: its gfx targets, the libraries it needs, and its debug info."""

import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec

from workbench.adapters.wheels.metadata import open_wheel, parse_name
from workbench.base.errors import BadInput
from workbench.base.storage import Stored, load, save

_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED = b"CCOB"
_TARGET = re.compile(rb"amdgcn-amd-amdhsa-[a-z]*-(gfx[0-9a-f]{3,4}\b|gfx[0-9-]+generic)")
# A compressed bundle's header grew with each version of the format.
_HEADER_SIZES = {1: 20, 2: 24, 3: 32}
_LISTING_LIMIT = 1 << 16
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

    def lines(self) -> list[str]:
        lines = [
            f"Targets: {', '.join(self.targets) or 'none, since it holds no GPU code'}",
            *(f"GPU compiler: {stamp}" for stamp in self.gpu_compilers),
            f"Needs: {', '.join(self.needs) or 'no libraries'}",
            f"Debug info: {'yes' if self.debug_info else 'no'}",
        ]
        parts = {"a linker": self.has_linker, "the device bitcode": self.has_bitcode}
        if built_in := [part for part, has in parts.items() if has]:
            lines.append(f"Built in: {' and '.join(built_in)}")
        return lines


class _KeptInspection(Stored, kw_only=True):
    inspection: Inspection


def kept_inspection(store_folder: Path) -> Inspection | None:
    """Return what an earlier run found in the wheel of this folder."""
    kept = load(store_folder / _KEPT_FILE, _KeptInspection)
    return kept.inspection if kept else None


def inspect_stored_wheel(path: Path) -> Inspection:
    """Unpacking half a gigabyte takes seconds, so the answer is kept beside the wheel."""
    if (inspection := kept_inspection(path.parent)) is None:
        inspection = inspect_wheel(path)
        save(path.with_name(_KEPT_FILE), _KeptInspection(inspection=inspection))
    return inspection


def pjrt_among(wheels: list[Inspection]) -> Inspection | None:
    return next((wheel for wheel in wheels if wheel.name.endswith("-pjrt")), None)


def inspect_wheel(path: Path) -> Inspection:
    from workbench.adapters.wheels.libraries import read_library

    name = parse_name(path)
    libraries = []
    with open_wheel(path) as wheel:
        members = [member for member in wheel.namelist() if re.search(r"\.so(\.\d+)*$", member)]
        for member in members:
            with tempfile.TemporaryFile() as copy:
                _unpack(wheel, member, copy)
                if library := read_library(copy):
                    libraries.append(library)
    needs = {needed for library in libraries for needed in library.needs}
    return Inspection(
        name=name.package,
        version=str(name.version),
        targets=sorted({target for library in libraries for target in targets_in(library.fatbin)}),
        needs=sorted(needs - {Path(member).name for member in members}),
        debug_info=any(library.has_debug_info for library in libraries),
        gpu_compilers=sorted({stamp for library in libraries for stamp in library.gpu_compilers}),
        has_linker=any(library.has_linker for library in libraries),
        has_bitcode=any(library.has_bitcode for library in libraries),
    )


def _unpack(wheel: zipfile.ZipFile, member: str, copy: IO[bytes]) -> None:
    try:
        with wheel.open(member) as packed:
            shutil.copyfileobj(packed, copy, 1 << 20)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise BadInput(f"{wheel.filename} is damaged at {member}: {error}.", "Get the file again.") from None
    copy.flush()


def targets_in(fatbin: bytes) -> set[str]:
    """The targets that the bundles in a .hip_fatbin section hold code for."""
    targets: set[str] = set()
    for start in re.finditer(re.escape(_BUNDLE) + b"|" + _COMPRESSED, fatbin):
        head = memoryview(fatbin)[start.start() :]
        listing = bytes(head[:_LISTING_LIMIT]) if start[0] == _BUNDLE else _decompressed_start(head)
        targets.update(found[1].decode() for entry in _entries(listing) if (found := _TARGET.search(entry)))
    return targets


def _decompressed_start(bundle: memoryview) -> bytes:
    import zstandard

    try:
        version, method = struct.unpack_from("<HH", bundle, len(_COMPRESSED))
        body = bundle[_HEADER_SIZES[version] :]
        if method == 0:
            return zlib.decompressobj().decompress(body[: 1 << 20], _LISTING_LIMIT)
        return zstandard.ZstdDecompressor(max_window_size=1 << 31).stream_reader(body).read(_LISTING_LIMIT)
    except (KeyError, struct.error, zlib.error, zstandard.ZstdError):
        # Four letters can turn up by chance inside compressed data.
        return b""


def _entries(listing: bytes) -> Iterator[bytes]:
    if not listing.startswith(_BUNDLE):
        return
    position = len(_BUNDLE) + 8
    for _ in range(int.from_bytes(listing[len(_BUNDLE) : position], "little")):
        if position + 24 > len(listing):
            return
        _, code_size, name_size = struct.unpack_from("<QQQ", listing, position)
        position += 24
        if code_size:
            yield listing[position : position + name_size]
        position += name_size
