"""The headers and libraries of ROCm that building one XLA commit needs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from workbench.adapters.upstream.bzlmod import Read

_BUILD_TEMPLATES = ("third_party/gpus/rocm/BUILD.tpl", "third_party/tsl/third_party/gpus/rocm/BUILD.tpl")
# Where XLA includes ROCm's headers, and how.
ROCM_SOURCE_FOLDERS = (
    "xla/stream_executor/rocm",
    "xla/stream_executor/gpu",
    "xla/backends/profiler/gpu",
    "xla/backends/gpu/collectives",
)
INCLUDE_PATTERN = r'^#include "rocm/include/[^"/]+/'


class RocmParts(NamedTuple):
    """`headers` are folders under include/, and `libraries` are patterns under lib/."""

    headers: list[str]
    libraries: list[str]


# By the folder of its headers, the library of each part that every XLA since JAX 0.5 needs.
_USUAL_LIBRARIES = {
    "hip": "libamdhip64.so*",
    "hipblaslt": "libhipblaslt.so*",
    "miopen": "libMIOpen.so*",
    "rccl": "librccl.so*",
    "rocblas": "librocblas.so*",
}
# These are assumed for a pin whose source only Bazel downloads.
USUAL_PARTS = RocmParts(sorted([*_USUAL_LIBRARIES, "hipblas"]), sorted(_USUAL_LIBRARIES.values()))


def read_rocm_parts(read: Read, include_lines: Iterable[str]) -> RocmParts | None:
    """Return what a commit needs, from its BUILD.tpl and its lines that match INCLUDE_PATTERN.

    The template also describes parts that nothing uses and that a ROCm may lack, so the includes narrow it.
    """
    template = _read_template(read)
    if template is None:
        return None
    # Each line is: #include "rocm/include/FOLDER/...
    headers = {line.split("/")[2] for line in include_lines}
    if not headers:
        headers = _header_folders(template)
    linked = re.findall(r'interface_library = "%\{rocm_root\}/lib/(lib[^"/]+)"', template)
    libraries = {f"{name}*" for name in linked}
    for folder, library in _libraries_by_header_folder(template).items():
        if folder in headers:
            libraries.add(library)
    return RocmParts(sorted(headers), sorted(libraries))


def _read_template(read: Read) -> str | None:
    """Return the commit's BUILD.tpl for ROCm, without comments."""
    for path in _BUILD_TEMPLATES:
        if template := read(path):
            return re.sub(r"#.*", "", template)
    return None


def _libraries_by_header_folder(template: str) -> dict[str, str]:
    # Some templates name a part's library only through a variable, so the usual ones are the start.
    libraries = dict(_USUAL_LIBRARIES)
    for rule in re.split(r"(?m)^\w+\(", template):
        # In older templates, a part's own library comes first in the rule that has its headers.
        if first_library := re.search(r'"%\{rocm_root\}/lib/(lib[^"/]+)"', rule):
            for folder in _header_folders(rule):
                libraries[folder] = first_library[1]
    return libraries


def _header_folders(text: str) -> set[str]:
    """Return the folders under ROCm's include/ that a part of the template takes headers from."""
    return set(re.findall(r'"%\{rocm_root\}/include/([\w-]+)/\*', text))
