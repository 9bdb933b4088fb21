"""The ROCm that the user asks for."""

from typing import NamedTuple


class RocmRequest(NamedTuple):
    """`rocm` is a folder, a tarball or pip:VERSION. The other two say where pip finds that version."""

    rocm: str
    index_url: str = ""
    find_links: str = ""

    @property
    def is_sdk(self) -> bool:
        return self.rocm.startswith("pip:")
