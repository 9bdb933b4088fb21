"""What a wheel's name and metadata say."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from workbench.base.errors import BadInput
from workbench.base.vocabulary import Origin, WheelKind

# Every run record holds wheels, and listing runs should not wait for these to be imported.
if TYPE_CHECKING:
    from zipfile import ZipFile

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
        """Which of JAX's wheels this is, or None for any other package."""
        found = re.fullmatch(r"(jax|jaxlib)|.+-(plugin|pjrt)", self.package)
        return WheelKind(found[1] or found[2]) if found else None

    def runs_on(self, abi: str) -> bool:
        return bool(self.abis & {"none", "abi3", abi})


def parse_name(path: str | Path) -> WheelName:
    from packaging.utils import InvalidWheelFilename, parse_wheel_filename

    try:
        package, version, _build, tags = parse_wheel_filename(Path(path).name)
    except InvalidWheelFilename:
        raise BadInput(f"{Path(path).name} is not a wheel's name.", "Give a .whl file under its own name.") from None
    return WheelName(package, version, frozenset(tag.abi for tag in tags))


def open_wheel(path: str | Path) -> "ZipFile":
    import zipfile

    try:
        return zipfile.ZipFile(path)
    except (OSError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, or no zip file"
        raise BadInput(f"Can't read the wheel {path}: {reason}.", "Check the path, or get the file again.") from None


def dist_info(wheel: "ZipFile", file: str) -> str:
    """Return the path of METADATA or RECORD inside the wheel."""
    for name in wheel.namelist():
        if re.fullmatch(rf"[^/]+\.dist-info/{file}", name):
            return name
    raise BadInput(f"{wheel.filename} has no {file}, so it is no wheel.", "Build or download it again.")


def declared_requirements(metadata: str) -> list[str]:
    """Return the Requires-Dist fields of a METADATA file."""
    from packaging.metadata import parse_email

    fields, _unparsed = parse_email(metadata)
    # A long field may be folded over several lines.
    return ["".join(field.splitlines()) for field in fields.get("requires_dist", [])]


def requirements(path: str | Path, python_version: str) -> list["Requirement"]:
    """Return what the wheel needs on that Python, without extras."""
    with open_wheel(path) as wheel:
        metadata = wheel.read(dist_info(wheel, "METADATA")).decode(errors="replace")
    return applicable(declared_requirements(metadata), python_version)


def applicable(lines: list[str], python_version: str) -> list["Requirement"]:
    """Parse requirements, and return those whose markers hold on that Python without extras."""
    from packaging.requirements import InvalidRequirement, Requirement

    version = python_version.removesuffix("-ft")
    environment = {"python_version": version, "python_full_version": f"{version}.0", "extra": ""}
    try:
        parsed = [Requirement(line.strip()) for line in lines]
    except InvalidRequirement as error:
        raise BadInput(f"A requirement can't be read: {error}", "Correct it where it is declared.") from None
    return [need for need in parsed if need.marker is None or need.marker.evaluate(environment)]


def mismatches(files: list[str], python_version: str) -> list[str]:
    """Describe where the wheels of one set do not meet each other's requirements."""
    names = [parse_name(file) for file in files]
    problems = []
    for file in files:
        for requirement in requirements(file, python_version):
            if instead := _what_the_set_has_instead(requirement, names):
                problems.append(f"{Path(file).name} needs {requirement}, but the set has {instead}")
    return problems


def _what_the_set_has_instead(requirement: "Requirement", wheels: list[WheelName]) -> str | None:
    """Return the version, or the other pjrt package, that a set has in place of what is required, if it has one."""
    from packaging.utils import canonicalize_name

    package = canonicalize_name(requirement.name)
    for wheel in wheels:
        if wheel.package == package and not requirement.specifier.contains(wheel.version, prereleases=True):
            return str(wheel.version)
        if wheel.package != package and wheel.kind == WheelKind.PJRT and package.endswith("-pjrt"):
            return wheel.package
    return None
