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

_VERSION = re.compile(r"(?:python)?(3\.\d+)(\.\d+)?(t|-ft)?")
_DESCRIBE = (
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
    threading = "-ft" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
    return Python(base_python(), f"{sys.version_info.major}.{sys.version_info.minor}{threading}")


def python_at(place: str) -> Python:
    """The Python at a path, in an environment's folder, or on the PATH."""
    path = os.path.join(place, "bin/python") if os.path.isdir(place) else shutil.which(place) or place
    version = output_of([path, "-I", "-S", "-c", _DESCRIBE]) or ""
    if not _VERSION.fullmatch(version):
        raise BadInput(
            f"{place} is not a Python that runs.", "Give the path of one, or for --python a version like 3.12."
        )
    return Python(path, version)


def python_among(pythons: dict[str, str], wanted: str) -> Python:
    """One of an image's Pythons, which are given by version."""
    if not wanted:
        version = own_python().version if own_python().version in pythons else next(reversed(pythons), "3.12")
    elif found := _VERSION.fullmatch(wanted):
        version = found[1] + ("-ft" if found[3] else "")
    else:
        raise BadInput(f"In a container, --python is a version, not '{wanted}'.", suggest(wanted, pythons))
    return Python(pythons.get(version, ""), version)


def find_python(home: Home, wanted: str) -> Python:
    if not wanted:
        return own_python()
    if not (found := _VERSION.fullmatch(wanted)):
        return python_at(wanted)
    minor, patch, threading = found[1], found[2] or "", "t" if found[3] else ""
    version = minor + ("-ft" if threading else "")
    if version == own_python().version and not patch:
        return own_python()
    if (ours := download(home, "python", version)).is_here:
        return Python(f"{ours.folder}/bin/python", version)
    request = f"{minor}{patch}{threading}"
    path = output_of([uv_program(), "python", "find", "--no-project", "--system", "--no-python-downloads", request])
    # pyenv's shims hide every version that is not the selected one.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    installed = [
        entry for entry in pyenv.glob(f"{minor}{patch or '.*'}{threading}") if entry.name[-1] != "t" or threading
    ]
    return Python(path or (str(max(installed) / "bin/python") if installed else ""), version)
