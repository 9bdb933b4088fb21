"""Finding the gfx targets in a library's .hip_fatbin section, which is a row of clang's offload bundles."""

import re
import struct
import zlib
from collections.abc import Iterator

import zstandard

_BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED_MAGIC = b"CCOB"
_EITHER_MAGIC = re.compile(_BUNDLE_MAGIC + b"|" + _COMPRESSED_MAGIC)
# A compressed bundle has its magic, the format's version and the method. Its header grew with each version.
_VERSION_AND_METHOD = struct.Struct("<HH")
_HEADER_SIZES = {1: 20, 2: 24, 3: 32}
_ZLIB_METHOD = 0
# A bundle has its magic, a count, and then for each entry the code's offset and size, the name's size, and the name.
_COUNT_SIZE = 8
_ENTRY_HEADER = struct.Struct("<QQQ")
# The list of entries is within this many bytes of a bundle's start.
_LISTING_LIMIT = 1 << 16
_TARGET = re.compile(rb"amdgcn-amd-amdhsa-[a-z]*-(gfx[0-9a-f]{3,4}\b|gfx[0-9-]+generic)")


def targets_in(fatbin: bytes) -> set[str]:
    """Return the targets that the section's bundles hold code for."""
    targets = set()
    for magic in _EITHER_MAGIC.finditer(fatbin):
        bundle = memoryview(fatbin)[magic.start() :]
        is_compressed = magic[0] == _COMPRESSED_MAGIC
        listing = _decompress_start(bundle) if is_compressed else bytes(bundle[:_LISTING_LIMIT])
        for name in _names_of_entries_with_code(listing):
            if target := _TARGET.search(name):
                targets.add(target[1].decode())
    return targets


def _decompress_start(bundle: memoryview) -> bytes:
    try:
        version, method = _VERSION_AND_METHOD.unpack_from(bundle, len(_COMPRESSED_MAGIC))
        body = bundle[_HEADER_SIZES[version] :]
        if method == _ZLIB_METHOD:
            return zlib.decompressobj().decompress(body[: 1 << 20], _LISTING_LIMIT)
        return zstandard.ZstdDecompressor(max_window_size=1 << 31).stream_reader(body).read(_LISTING_LIMIT)
    except (KeyError, struct.error, zlib.error, zstandard.ZstdError):
        # The magic's four letters can turn up by chance inside compressed data.
        return b""


def _names_of_entries_with_code(listing: bytes) -> Iterator[bytes]:
    if not listing.startswith(_BUNDLE_MAGIC):
        return
    position = len(_BUNDLE_MAGIC)
    count = int.from_bytes(listing[position : position + _COUNT_SIZE], "little")
    position += _COUNT_SIZE
    for _ in range(count):
        if position + _ENTRY_HEADER.size > len(listing):
            return
        _code_offset, code_size, name_size = _ENTRY_HEADER.unpack_from(listing, position)
        position += _ENTRY_HEADER.size
        if code_size:
            yield listing[position : position + name_size]
        position += name_size
