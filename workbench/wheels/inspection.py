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

from workbench.errors import BadInput
from workbench.wheels.metadata import open_wheel, parse_name

_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED = b"CCOB"
_TARGET = re.compile(rb"amdgcn-amd-amdhsa-[a-z]*-(gfx[0-9a-f]{3,4}\b|gfx[0-9-]+generic)")
# A compressed bundle's header grew with each version of the format.
_HEADER_SIZES = {1: 20, 2: 24, 3: 32}
_LISTING_LIMIT = 1 << 16


class Inspection(msgspec.Struct, frozen=True):
    name: str
    version: str
    targets: list[str]
    needs: list[str]
    debug_info: bool

    def lines(self) -> list[str]:
        return [
            f"Targets: {', '.join(self.targets) or 'none, since it holds no GPU code'}",
            f"Needs: {', '.join(self.needs) or 'no libraries'}",
            f"Debug info: {'yes' if self.debug_info else 'no'}",
        ]


def inspect_wheel(path: Path) -> Inspection:
    from elftools.common.exceptions import ELFError

    name = parse_name(path)
    targets: set[str] = set()
    needs: set[str] = set()
    debug_info = False
    with open_wheel(path) as wheel:
        libraries = [member for member in wheel.namelist() if re.search(r"\.so(\.\d+)*$", member)]
        for member in libraries:
            with tempfile.TemporaryFile() as copy:
                try:
                    with wheel.open(member) as packed:
                        shutil.copyfileobj(packed, copy, 1 << 20)
                    fatbin, needed, has_debug_info = _read_library(copy)
                except ELFError:
                    continue
                except (zipfile.BadZipFile, zlib.error, EOFError) as error:
                    raise BadInput(f"{path} is damaged at {member}: {error}.", "Get the file again.") from None
            targets.update(targets_in(fatbin))
            needs.update(needed)
            debug_info |= has_debug_info
    outside = needs - {Path(member).name for member in libraries}
    return Inspection(name.package, str(name.version), sorted(targets), sorted(outside), debug_info)


def _read_library(file: IO[bytes]) -> tuple[bytes, list[str], bool]:
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile

    elf = ELFFile(file)
    fatbin, dynamic = elf.get_section_by_name(".hip_fatbin"), elf.get_section_by_name(".dynamic")
    tags = dynamic.iter_tags("DT_NEEDED") if isinstance(dynamic, DynamicSection) else []
    has_debug_info = any(elf.get_section_by_name(section) for section in (".debug_info", ".zdebug_info"))
    return fatbin.data() if fatbin else b"", [tag.needed for tag in tags], has_debug_info  # type: ignore[attr-defined]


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
