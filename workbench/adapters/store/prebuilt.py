"""Wheels that someone else built: from an index, a page of links, a file or a URL."""

import re
import sys
import tempfile
from pathlib import Path

import msgspec

from workbench.adapters.store.wheels import Entry, Store
from workbench.base.errors import WorkbenchError
from workbench.base.process import Console, Step
from workbench.base.redaction import without_credentials
from workbench.base.storage import digest, file_sha256
from workbench.base.typed_files import is_url
from workbench.base.vocabulary import StageName, WheelKind


class Prebuilt(msgspec.Struct, frozen=True):
    kind: WheelKind
    package: str
    version: str
    python: str
    abi: str
    file: str = ""
    index_url: str = ""
    find_links: list[str] = []
    # A name that nobody publishes must never be looked up on PyPI, where anyone could claim it.
    is_private: bool = False

    @property
    def lasting_key(self) -> str | None:
        """An index never changes a published file. A folder or a URL can, so those are read each time."""
        if self.file or self.find_links:
            return None
        abi = self.abi if self.kind in (WheelKind.JAXLIB, WheelKind.PLUGIN) else ""
        return digest("prebuilt", self.package, self.version, abi, without_credentials(self.index_url))

    @property
    def place(self) -> str:
        places = [self.file] if self.file else [*self.find_links, self.index_url or "PyPI"]
        return without_credentials(", ".join(places))

    def download_step(self, folder: str, *, from_links: bool = True, post_releases: bool = False) -> Step:
        argv = [sys.executable, "-P", "-m", "pip", "--python", self.python, "download", "--no-deps"]
        argv += ["--only-binary=:all:", "--disable-pip-version-check", "--no-cache-dir", f"--dest={folder}"]
        if self.file:
            return Step(StageName.SOURCES, "/", [*argv, self.file])
        if self.find_links and from_links:
            argv += ["--no-index", *(f"--find-links={place}" for place in self.find_links)]
        elif self.index_url:
            argv.append(f"--index-url={self.index_url}")
        wanted = [f"{self.package}=={self.version}"]
        if post_releases:
            wanted = [f"{self.package}>={self.version}.post0,<={self.version}.post9999"]
        return Step(StageName.SOURCES, "/", argv + wanted)


def obtain(store: Store, wanted: Prebuilt, console: Console) -> Entry:
    if wanted.lasting_key and (entry := store.find_whole(wanted.lasting_key)):
        return entry
    with tempfile.TemporaryDirectory() as scratch:
        is_local = wanted.file and not is_url(wanted.file)
        wheel = Path(wanted.file) if is_local else _download(wanted, Path(scratch), console)
        key = wanted.lasting_key or digest("prebuilt", wheel.name, file_sha256(wheel))
        return store.add(key, wanted.kind, wheel, {"place": wanted.place}, run=None, prebuilt=True)


def _download(wanted: Prebuilt, folder: Path, console: Console) -> Path:
    # The user's links come first by themselves, since pip would pick between equal versions as it likes.
    rounds = [True] if wanted.find_links or wanted.file else []
    if not wanted.file and (wanted.index_url or not wanted.is_private):
        rounds.append(False)
    # Some ROCm wheels were published only as X.Y.Z.postN.
    may_be_post = not wanted.file and wanted.kind in (WheelKind.PLUGIN, WheelKind.PJRT) and "post" not in wanted.version
    for from_links in rounds:
        for post_releases in (False, True) if may_be_post else (False,):
            step = wanted.download_step(str(folder), from_links=from_links, post_releases=post_releases)
            if console.run(step) == 0 and (wheel := next(folder.glob("*.whl"), None)):
                return wheel
    message = f"No prebuilt {wanted.package} {wanted.version} for {wanted.abi} could be had from {wanted.place}."
    fix = f"Build it (--build {wanted.kind}), or try --prebuilt-version, --index-url, --find-links or --wheel."
    if may_be_post and (patched := re.fullmatch(r"(\d+\.\d+\.\d+)\.\d+", wanted.version)):
        fix = f"A release with four numbers may have no ROCm wheels. Try --prebuilt-version {patched[1]}, or build it."
    raise WorkbenchError(message, fix)
