"""What a wheel's name and metadata say."""

import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from workbench.base.errors import BadInput
from workbench.base.vocabulary import Origin, WheelKind

# Every run record holds wheels, and listing runs should not wait for packaging to be imported.
if TYPE_CHECKING:
    from packaging.requirements import Requirement
    from packaging.version import Version


class Wheel(msgspec.Struct, frozen=True):
    """A wheel in the store, as a run or an environment uses it."""

    kind: WheelKind
    file: str
    sha256: str
    origin: Origin
    key: str

    @property
    def name(self) -> "WheelName":
        return parse_name(self.file)


class WheelName(NamedTuple):
    package: str
    version: "Version"
    abis: frozenset[str]

    @property
    def kind(self) -> WheelKind | None:
        found = re.fullmatch(r"(jax|jaxlib)|.+-(plugin|pjrt)", self.package)
        return WheelKind(found[1] or found[2]) if found else None

    def runs_on(self, abi: str) -> bool:
        return bool(self.abis & {"none", "abi3", abi})


def parse_name(path: str | Path) -> WheelName:
    from packaging.utils import InvalidWheelFilename, parse_wheel_filename

    try:
        package, version, _, tags = parse_wheel_filename(Path(path).name)
    except InvalidWheelFilename:
        raise BadInput(f"{Path(path).name} is not a wheel's name.", "Give a .whl file under its own name.") from None
    return WheelName(package, version, frozenset(tag.abi for tag in tags))


def open_wheel(path: str | Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (OSError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, or no zip file"
        raise BadInput(f"Can't read the wheel {path}: {reason}.", "Check the path, or get the file again.") from None


def dist_info(wheel: zipfile.ZipFile, file: str) -> str:
    """The path of METADATA or RECORD inside the wheel."""
    for name in wheel.namelist():
        if re.fullmatch(rf"[^/]+\.dist-info/{file}", name):
            return name
    raise BadInput(f"{wheel.filename} has no {file}, so it is no wheel.", "Build or download it again.")


def requirements(path: str | Path, python_version: str) -> list["Requirement"]:
    """What the wheel needs on that Python, without extras."""
    with open_wheel(path) as wheel:
        headers = wheel.read(dist_info(wheel, "METADATA")).decode(errors="replace").partition("\n\n")[0]
    return applicable(re.findall(r"^Requires-Dist: (.*)", headers, re.MULTILINE), python_version)


def applicable(lines: list[str], python_version: str) -> list["Requirement"]:
    from packaging.requirements import InvalidRequirement, Requirement

    number = python_version.removesuffix("-ft")
    environment = {"python_version": number, "python_full_version": f"{number}.0", "extra": ""}
    try:
        parsed = [Requirement(line.strip()) for line in lines]
    except InvalidRequirement as error:
        raise BadInput(f"A requirement can't be read: {error}", "Correct it where it is declared.") from None
    return [wanted for wanted in parsed if wanted.marker is None or wanted.marker.evaluate(environment)]


def mismatches(files: list[str], python_version: str) -> list[str]:
    """Where the wheels of one set do not meet each other's requirements."""
    from packaging.utils import canonicalize_name

    versions = {name.package: name.version for name in map(parse_name, files)}
    plugins = {name.kind: name.package for name in map(parse_name, files)}
    problems = []
    for file in files:
        for wanted in requirements(file, python_version):
            package = canonicalize_name(wanted.name)
            if package in versions and not wanted.specifier.contains(versions[package], prereleases=True):
                problems.append(f"{Path(file).name} needs {wanted}, but the set has {versions[package]}")
            elif package.endswith("-pjrt") and plugins.get(WheelKind.PJRT, package) != package:
                problems.append(f"{Path(file).name} needs {wanted}, but the set has {plugins[WheelKind.PJRT]}")
    return problems
