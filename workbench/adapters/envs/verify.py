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
# The members of a wheel that an installer moves or rewrites, and its folders.
_NOT_INSTALLED_AS_IS = re.compile(r"[^/]+\.(data|dist-info)/|.*/$")


class Damage(msgspec.Struct):
    package: str
    wheel: str | None
    problem: str

    def __str__(self) -> str:
        name = Path(self.wheel).name if self.wheel else self.package
        return f"{name}: {self.problem}"


def find_damage(environment: Environment, *, quickly: bool = False) -> list[Damage]:
    """Return each way in which an environment differs from the wheels that it should have.

    With `quickly`, only the packages whose files have been written to since their install are read.
    """
    state = environment.state
    if not state.wheels:
        return []
    packages = environment.packages()
    damage = []
    for wheel in state.wheels:
        installed = packages.get(wheel.name.package)
        if quickly and installed and environment.stamp(installed) == state.stamps.get(wheel.sha256):
            continue
        if problem := difference(wheel, installed):
            damage.append(Damage(wheel.name.package, wheel.file, problem))
    ours = {wheel.name.package for wheel in state.wheels} | set(state.kept)
    for name in packages:
        if ROCM_PACKAGE.match(name) and name not in ours:
            damage.append(Damage(name, None, "another ROCm plugin, which JAX would load too"))
    return damage


def difference(wheel: Wheel, installed: Installed | None) -> str | None:
    """Return how the installed package differs from its wheel, or None when it is the same."""
    if installed is None:
        return "it is not installed"
    if installed.version != str(wheel.name.version):
        return f"version {installed.version} is installed in its place"
    try:
        members = installed_members(wheel)
    except BadInput:
        return "the wheel itself is no longer stored whole"
    site_packages = installed.site_packages
    changed = [member.filename for member in members if not _is_same(site_packages / member.filename, member)]
    if not changed:
        return None
    others = f" and {len(changed) - 1:,} more" if len(changed) > 1 else ""
    return f"the installed files differ from it: {changed[0]}{others}"


def installed_members(wheel: Wheel) -> list[zipfile.ZipInfo]:
    """Return the wheel's files that an installer copies unchanged into site-packages."""
    with open_wheel(wheel.file) as archive:
        return [member for member in archive.infolist() if not _NOT_INSTALLED_AS_IS.match(member.filename)]


def _is_same(path: Path, member: zipfile.ZipInfo) -> bool:
    checksum = 0
    try:
        with path.open("rb", buffering=0) as file:
            while chunk := file.read(1 << 20):
                checksum = zlib.crc32(chunk, checksum)
            return file.tell() == member.file_size and checksum == member.CRC
    except OSError:
        return False
