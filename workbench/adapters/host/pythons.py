"""Finding a Python by version or path."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import msgspec

from workbench.adapters.host.tools import base_python, download, uv_program
from workbench.base.errors import BadInput, suggest
from workbench.base.process import output_of
from workbench.base.settings import Home

_VERSION = re.compile(r"(?:python)?(?P<minor>3\.\d+)(?P<patch>\.\d+)?(?P<free_threaded>t|-ft)?")
_PRINT_VERSION = (
    "import sys, sysconfig; print('%d.%d' % sys.version_info[:2] + "
    "('-ft' if sysconfig.get_config_var('Py_GIL_DISABLED') else ''))"
)


class Python(msgspec.Struct, frozen=True):
    """`version` is spelled as build.py wants it: 3.12 or 3.13-ft. `path` is empty when this machine has none."""

    path: str
    version: str

    @property
    def abi(self) -> str:
        return "cp" + self.version.replace(".", "").replace("-ft", "t")


def own_python() -> Python:
    """Return the Python that the workbench itself runs on."""
    threading = "-ft" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
    return Python(base_python(), f"{sys.version_info.major}.{sys.version_info.minor}{threading}")


def python_at(place: str) -> Python:
    """Return the Python that `place` means: an interpreter's path, an environment's folder, or a name on the PATH."""
    path = os.path.join(place, "bin/python") if os.path.isdir(place) else shutil.which(place) or place
    version = output_of([path, "-I", "-S", "-c", _PRINT_VERSION]) or ""
    if not _VERSION.fullmatch(version):
        fix = "Give the path of one, or for --python a version like 3.12."
        raise BadInput(f"{place} is not a Python that runs.", fix)
    return Python(path, version)


def python_among(pythons: dict[str, str], wanted: str) -> Python:
    """Return one of an image's Pythons: the `wanted` version, or else the workbench's own version, or the newest."""
    if wanted:
        found = _VERSION.fullmatch(wanted)
        if not found:
            raise BadInput(f"In a container, --python is a version, not '{wanted}'.", suggest(wanted, pythons))
        version = _build_py_version(found)
    elif own_python().version in pythons:
        version = own_python().version
    else:
        version = next(reversed(pythons), "3.12")
    return Python(pythons.get(version, ""), version)


def find_python(home: Home, wanted: str) -> Python:
    """Return the Python that --python means, by its version or its place. With neither, the workbench's own."""
    if not wanted:
        return own_python()
    found = _VERSION.fullmatch(wanted)
    if not found:
        return python_at(wanted)
    version = _build_py_version(found)
    if version == own_python().version and not found["patch"]:
        return own_python()
    fetched = download(home, "python", version)
    if fetched.is_here:
        return Python(f"{fetched.folder}/bin/python", version)
    minor = found["minor"]
    patch = found["patch"] or ""
    suffix = "t" if found["free_threaded"] else ""
    return Python(_find_with_uv(f"{minor}{patch}{suffix}") or _find_in_pyenv(minor, patch, suffix), version)


def _build_py_version(found: re.Match[str]) -> str:
    return f"{found['minor']}-ft" if found["free_threaded"] else found["minor"]


def _find_with_uv(version: str) -> str | None:
    return output_of([uv_program(), "python", "find", "--no-project", "--system", "--no-python-downloads", version])


def _find_in_pyenv(minor: str, patch: str, suffix: str) -> str:
    """Return the path of a Python of pyenv's, or "". Its shims hide every version but the selected one from uv."""
    versions = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    folders = list(versions.glob(f"{minor}{patch or '.*'}{suffix}"))
    if not suffix:
        folders = [folder for folder in folders if not folder.name.endswith("t")]
    if not folders:
        return ""
    newest = max(folders, key=lambda folder: [int(number) for number in re.findall(r"\d+", folder.name)])
    return str(newest / "bin/python")
