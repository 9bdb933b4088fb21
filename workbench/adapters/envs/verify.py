"""Comparing what is installed with the wheels themselves. A version says nothing, since a swap can keep it."""

import re
import zipfile
import zlib
from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import Environment, Installed
from workbench.adapters.wheels.metadata import Wheel, open_wheel
from workbench.base.errors import BadInput

ROCM_PACKAGE = re.compile(r"jax-rocm.*")
# An installer moves or rewrites these.
_NOT_INSTALLED_AS_IS = re.compile(r"[^/]+\.(data|dist-info)/|.*/$")


class Damage(msgspec.Struct):
    package: str
    wheel: str | None
    problem: str

    def __str__(self) -> str:
        return f"{Path(self.wheel).name if self.wheel else self.package}: {self.problem}"


def find_damage(environment: Environment, *, quickly: bool = False) -> list[Damage]:
    """Done `quickly`, it reads only the packages whose files have been written to since they were installed."""
    state, present = environment.state, environment.packages()
    found = []
    for wheel in state.wheels:
        installed = present.get(wheel.name.package)
        if quickly and installed and environment.stamp(installed) == state.stamps.get(wheel.sha256):
            continue
        if problem := difference(wheel, installed):
            found.append(Damage(wheel.name.package, wheel.file, problem))
    ours = {wheel.name.package for wheel in state.wheels}
    strays = [name for name in present if ROCM_PACKAGE.match(name) and name not in ours and ours]
    return found + [Damage(name, None, "another ROCm plugin, which JAX would load too") for name in strays]


def difference(wheel: Wheel, installed: Installed | None) -> str | None:
    if installed is None:
        return "it is not installed"
    if installed.version != str(wheel.name.version):
        return f"version {installed.version} is installed in its place"
    try:
        members = installed_members(wheel)
    except BadInput:
        return "the wheel itself is no longer stored whole"
    changed = [member.filename for member in members if not _is_same(installed.info.parent / member.filename, member)]
    more = f" and {len(changed) - 1:,} more" if len(changed) > 1 else ""
    return f"the installed files differ from it: {changed[0]}{more}" if changed else None


def installed_members(wheel: Wheel) -> list[zipfile.ZipInfo]:
    with open_wheel(wheel.file) as archive:
        return [member for member in archive.infolist() if not _NOT_INSTALLED_AS_IS.match(member.filename)]


def _is_same(path: Path, member: zipfile.ZipInfo) -> bool:
    checksum = 0
    try:
        with path.open("rb", buffering=0) as file:
            while chunk := file.read(1 << 20):
                checksum = zlib.crc32(chunk, checksum)
            return (file.tell(), checksum) == (member.file_size, member.CRC)
    except OSError:
        return False
