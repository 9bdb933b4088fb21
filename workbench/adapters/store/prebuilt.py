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
from workbench.base.vocabulary import PLUGIN_KINDS, StageName, WheelKind


class Prebuilt(msgspec.Struct, frozen=True):
    """A wheel to get. `python` is the interpreter that it must suit, and `file` a path or a URL of the wheel itself."""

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
        """The store's key for a wheel from an index. A file, a folder or a URL has none, since it can change."""
        if self.file or self.find_links:
            return None
        depends_on_python = self.kind in (WheelKind.JAXLIB, WheelKind.PLUGIN)
        abi = self.abi if depends_on_python else ""
        return digest("prebuilt", self.package, self.version, abi, without_credentials(self.index_url))

    @property
    def place(self) -> str:
        """Where the wheel is looked for, as a text that is safe to show."""
        if self.file:
            return without_credentials(self.file)
        return without_credentials(", ".join([*self.find_links, self.index_url or "PyPI"]))

    @property
    def may_be_post_release(self) -> bool:
        """Whether to try X.Y.Z.postN too. Some ROCm wheels were published only under such a version."""
        return not self.file and self.kind in PLUGIN_KINDS and "post" not in self.version

    def download_step(self, folder: str, *, from_links: bool = True, post_releases: bool = False) -> Step:
        """Return the pip command that downloads the wheel into `folder`, from the user's links or else the index."""
        argv = [sys.executable, "-P", "-m", "pip", "--python", self.python, "download", "--no-deps"]
        argv += ["--only-binary=:all:", "--disable-pip-version-check", "--no-cache-dir", f"--dest={folder}"]
        if self.file:
            return Step(StageName.SOURCES, "/", [*argv, self.file])
        if self.find_links and from_links:
            argv.append("--no-index")
            argv += [f"--find-links={link}" for link in self.find_links]
        elif self.index_url:
            argv.append(f"--index-url={self.index_url}")
        if post_releases:
            argv.append(f"{self.package}>={self.version}.post0,<={self.version}.post9999")
        else:
            argv.append(f"{self.package}=={self.version}")
        return Step(StageName.SOURCES, "/", argv)


def obtain(store: Store, wanted: Prebuilt, console: Console) -> Entry:
    """Return the wheel's entry in the store, after downloading or copying it there if need be."""
    if wanted.lasting_key and (entry := store.find_whole(wanted.lasting_key)):
        return entry
    with tempfile.TemporaryDirectory() as scratch:
        is_local_file = wanted.file and not is_url(wanted.file)
        wheel = Path(wanted.file) if is_local_file else _download(wanted, Path(scratch), console)
        key = wanted.lasting_key or digest("prebuilt", wheel.name, file_sha256(wheel))
        return store.add(key, wanted.kind, wheel, {"place": wanted.place}, run=None, prebuilt=True)


def _download(wanted: Prebuilt, folder: Path, console: Console) -> Path:
    for step in _download_attempts(wanted, str(folder)):
        if console.run(step) == 0 and (wheels := list(folder.glob("*.whl"))):
            return wheels[0]
    raise _not_found(wanted)


def _download_attempts(wanted: Prebuilt, folder: str) -> list[Step]:
    """Return the pip commands to try, in order."""
    if wanted.file:
        return [wanted.download_step(folder)]
    steps = []
    # The user's links come first by themselves, since pip would pick between equal versions as it likes.
    if wanted.find_links:
        steps += _attempts_at_one_place(wanted, folder, from_links=True)
    if wanted.index_url or not wanted.is_private:
        steps += _attempts_at_one_place(wanted, folder, from_links=False)
    return steps


def _attempts_at_one_place(wanted: Prebuilt, folder: str, *, from_links: bool) -> list[Step]:
    steps = [wanted.download_step(folder, from_links=from_links)]
    if wanted.may_be_post_release:
        steps.append(wanted.download_step(folder, from_links=from_links, post_releases=True))
    return steps


def _not_found(wanted: Prebuilt) -> WorkbenchError:
    message = f"No prebuilt {wanted.package} {wanted.version} for {wanted.abi} could be had from {wanted.place}."
    four_numbers = re.fullmatch(r"(\d+\.\d+\.\d+)\.\d+", wanted.version)
    if wanted.may_be_post_release and four_numbers:
        release = four_numbers[1]
        fix = f"A release with four numbers may have no ROCm wheels. Try --prebuilt-version {release}, or build it."
    else:
        fix = f"Build it (--build {wanted.kind}), or try --prebuilt-version, --index-url, --find-links or --wheel."
    return WorkbenchError(message, fix)
