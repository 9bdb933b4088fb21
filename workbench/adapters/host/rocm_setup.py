"""Setting up a ROCm of our own from one of TheRock's tarballs or from its pip SDK."""

import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from workbench.adapters.host.rocm import Rocm, file_stamp, find_rocm, installed_rocms, rocm_at
from workbench.adapters.host.rocm_request import RocmRequest
from workbench.adapters.host.tools import uv_program, uv_variables
from workbench.base.errors import BadInput, WorkbenchError, suggest
from workbench.base.process import Console, Step, output_of
from workbench.base.redaction import without_credentials
from workbench.base.settings import Home
from workbench.base.storage import digest, locked, remove_tree
from workbench.base.text import size
from workbench.base.typed_files import is_url
from workbench.base.vocabulary import StageName

_TARBALL = re.compile(r".*\.(tar|tar\.gz|tgz|tar\.xz|tar\.bz2)")
_INDEX_VARIABLES = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_FIND_LINKS")


@dataclass
class RocmChoice:
    """The ROCm that a request means. While `folder` is still to be set up, `rocm` says where and what it will be."""

    rocm: Rocm | None
    folder: Path | None = None

    @property
    def is_pending(self) -> bool:
        return self.folder is not None and not (self.folder / "ready").exists()


def choose_rocm(home: Home, request: RocmRequest, targets: list[str]) -> RocmChoice:
    """Return the ROCm that --rocm means, or this machine's own when it is not given. Nothing is installed yet."""
    wanted = request.rocm
    if not wanted:
        return RocmChoice(find_rocm())
    if Path(wanted).is_dir():
        return RocmChoice(rocm_at(Path(wanted)))
    folder = home.build / "rocm" / _identity(request, targets)[:12]
    versions_in_name = re.findall(r"\d+\.\d+(?:\.\d+)?", wanted.rpartition("/")[2])
    expected_version = versions_in_name[-1] if versions_in_name else ""
    if not (folder / "ready").exists():
        return RocmChoice(Rocm(str(folder / "root"), expected_version), folder)
    found = rocm_at(folder / "root")
    return RocmChoice(Rocm(found.path, found.version or expected_version), folder)


def _identity(request: RocmRequest, targets: list[str]) -> str:
    """Return a digest of all that decides the content of a pip SDK or a tarball. Refuse anything else."""
    wanted = request.rocm
    if request.is_sdk:
        _check_sdk_request(request)
        return digest(wanted, without_credentials(request.index_url), request.find_links, targets)
    if is_url(wanted):
        return digest(without_credentials(wanted))
    if Path(wanted).is_file() and _TARBALL.fullmatch(wanted):
        return digest(file_stamp(Path(wanted)))
    known = [rocm.path for rocm in installed_rocms()]
    fix = suggest(wanted, known, "Give a ROCm folder, a TheRock tarball or pip:VERSION.")
    raise BadInput(f"{wanted} is neither a folder nor a tarball.", fix)


def _check_sdk_request(request: RocmRequest) -> None:
    if not re.fullmatch(r"pip:\d[\w.+*]*", request.rocm):
        raise BadInput(f"'{request.rocm}' names no version.", "Write it like pip:7.13.0.")
    if not request.index_url and not request.find_links:
        fix = "Add --rocm-index-url or --rocm-find-links with AMD's address. See docs/rocm.md."
        raise BadInput("ROCm's pip SDK needs an index: the rocm packages on PyPI are placeholders.", fix)


def sdk_steps(home: Home, request: RocmRequest, targets: list[str], folder: Path) -> list[Step]:
    """Return the steps that install TheRock's pip SDK into a virtual environment in `folder`."""
    extras = ["libraries", "devel", *(f"device-{target}" for target in targets or ["all"])]
    requirement = f"rocm[{','.join(extras)}]=={request.rocm.removeprefix('pip:')}"
    # With no other index to fall back on, a placeholder from PyPI can never be chosen.
    indexes = [f"--index-url={request.index_url}"] if request.index_url else ["--no-index"]
    if request.find_links:
        indexes.append(f"--find-links={request.find_links}")
    uv = uv_program()
    python = str(folder / "venv/bin/python")
    install_sdk = [uv, "--no-config", "pip", "install", "--python", python, "--prerelease=allow"]
    install_sdk += ["--no-build-isolation", *indexes, requirement]

    def step(argv: list[str], unset: Sequence[str] = ()) -> Step:
        return Step(StageName.SOURCES, "/", argv, uv_variables(home), list(unset))

    return [
        step([uv, "--no-config", "venv", "--python", sys.executable, str(folder / "venv")]),
        # The rocm package is a source distribution, so its build tools come first, from the usual index.
        step([uv, "pip", "install", "--python", python, "setuptools", "wheel"]),
        step(install_sdk, unset=_INDEX_VARIABLES),
        step([str(folder / "venv/bin/rocm-sdk"), "init"]),
    ]


def set_up_rocm(home: Home, request: RocmRequest, targets: list[str], folder: Path, console: Console) -> None:
    """Install the requested ROCm into `folder`, unless it is there. A failure leaves nothing behind."""
    with locked(folder.with_suffix(".lock")):
        if (folder / "ready").exists():
            return
        remove_tree(folder)
        folder.mkdir(parents=True)
        try:
            if request.is_sdk:
                _install_sdk(sdk_steps(home, request, targets, folder), folder, console)
            else:
                _unpack(request.rocm, folder, console)
            # Builds look for the device bitcode where AMD's own packages have it.
            root = folder / "root"
            if not (root / "amdgcn").exists() and (root / "lib/llvm/amdgcn").is_dir():
                (root / "amdgcn").symlink_to("lib/llvm/amdgcn")
        except BaseException:
            remove_tree(folder)
            raise
        (folder / "ready").write_text(without_credentials(request.rocm))


def _install_sdk(steps: list[Step], folder: Path, console: Console) -> None:
    for step in steps:
        if console.run(step) != 0:
            fix = "Check that the index has this version for these targets. The log has the installer's words."
            raise WorkbenchError("ROCm's pip SDK could not be installed.", fix)
    root = output_of([folder / "venv/bin/rocm-sdk", "path", "--root"])
    if not root or not Path(root).is_dir():
        raise WorkbenchError("'rocm-sdk path --root' named no folder.", "Check that the index is TheRock's.")
    (folder / "root").symlink_to(root)


def _unpack(place: str, folder: Path, console: Console) -> None:
    """Unpack the tarball at a path or a URL into `folder`/root."""
    # These three are slow to import, and every plan imports this module.
    import http.client
    import tarfile
    import urllib.request

    if not hasattr(tarfile, "data_filter"):
        fix = "Use 3.11.4 or later, or unpack it yourself."
        raise WorkbenchError("This Python can't unpack a tarball safely.", fix)
    shown = without_credentials(place)
    console.say(f"Unpacking {shown}")
    last_report = time.monotonic()
    try:
        with (
            urllib.request.urlopen(place, timeout=60) if is_url(place) else open(place, "rb") as stream,
            tarfile.open(fileobj=stream, mode="r|*") as archive,
        ):
            for member in archive:
                archive.extract(member, folder / "root", filter="data")
                if time.monotonic() - last_report > 5:
                    last_report = time.monotonic()
                    console.say(f"Unpacked {size(member.offset)}")
            _check_whole(stream)
    except (tarfile.TarError, http.client.HTTPException, EOFError, OSError) as error:
        raise WorkbenchError(f"Can't unpack {shown}: {error}.", "Check the file or the URL, and run again.") from None
    _strip_top_folder(folder / "root")


def _check_whole(stream: IO[bytes]) -> None:
    """Raise EOFError for a download that broke off between two files, which would pass for a whole archive."""
    while stream.read(1 << 20):
        pass
    # An HTTP response counts down the bytes that it was promised.
    if getattr(stream, "length", None):
        raise EOFError("the download broke off")


def _strip_top_folder(root: Path) -> None:
    """Where a tarball holds ROCm inside one folder, make that folder the root."""
    entries = list(root.glob("*"))
    if len(entries) == 1 and (entries[0] / "lib").is_dir():
        inner = entries[0].rename(root.with_name("inner"))
        root.rmdir()
        inner.rename(root)
