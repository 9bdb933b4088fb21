"""MaxText's published releases. They are fetched while planning, since only a wheel says what it needs."""

import re
import sys
import tempfile
import time
from pathlib import Path

from packaging.version import Version

from workbench.adapters.sources.remotes import ProgressCallback
from workbench.adapters.wheels.metadata import dist_info, open_wheel
from workbench.base.errors import BadInput, NotReady
from workbench.base.preview import current_preview
from workbench.base.process import capture
from workbench.base.settings import Home
from workbench.base.storage import write_atomically
from workbench.features.maxtext.upstream import MaxText, read_maxtext

_PIP = (sys.executable, "-P", "-m", "pip")
_ANY_WHEEL = ("--only-binary=:all:", "--ignore-requires-python")
_LIST_IS_FRESH_SECONDS = 24 * 3600


def newest_release_for(home: Home, jax_version: str, progress: ProgressCallback) -> str:
    """Return the newest release that takes this JAX, or the oldest of all where none does."""
    releases = _releases(home, progress)
    for release in releases:
        found = read_release(release_wheel(home, release, progress))
        if found and not (found.jax_floor and jax_version and Version(jax_version) < found.jax_floor):
            return release
    return releases[-1]


def _releases(home: Home, progress: ProgressCallback) -> list[str]:
    """Return the releases, newest first. Without a network, they are those that were fetched before."""
    folder = home.data / "maxtext"
    listing = folder / "releases.txt"
    is_fresh = listing.exists() and time.time() - listing.stat().st_mtime < _LIST_IS_FRESH_SECONDS
    if (is_fresh or (current_preview() and listing.exists())) and (
        releases := _versions(listing.read_text(errors="replace"))
    ):
        return releases
    _refuse_in_preview()
    progress("Listing MaxText's releases")
    done = capture([*_PIP, "index", "versions", *_ANY_WHEEL, "maxtext"])
    listed = done.stdout.decode(errors="replace").partition("Available versions:")[2].partition("\n")[0]
    if releases := _versions(listed):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(listing, " ".join(releases).encode())
        return releases
    if releases := _versions(" ".join(wheel.parent.name for wheel in folder.glob("*/*.whl"))):
        return releases
    said = done.stderr.decode(errors="replace").strip()[-300:]
    raise NotReady(f"MaxText's releases could not be listed: {said}", "Check your network, or give --maxtext PATH.")


def _refuse_in_preview() -> None:
    if current_preview():
        raise NotReady("MaxText has to be fetched before its plan can be shown.", "A run does that.")


def _versions(text: str) -> list[str]:
    words = {word for word in re.split(r"[,\s]+", text) if re.fullmatch(r"[0-9]+(\.[0-9]+)*(\.post[0-9]+)?", word)}
    return sorted(words, key=Version, reverse=True)


def read_release(path: Path) -> MaxText | None:
    with open_wheel(path) as wheel:
        names = set(wheel.namelist())

        def read(name: str) -> str | None:
            return wheel.read(name).decode(errors="replace") if name in names else None

        return read_maxtext(read, read(dist_info(wheel, "METADATA")) or "")


def read_from_release(path: Path, name: str) -> str | None:
    with open_wheel(path) as wheel:
        return wheel.read(name).decode(errors="replace") if name in wheel.namelist() else None


def release_wheel(home: Home, version: str, progress: ProgressCallback) -> Path:
    """Return the wheel of a release, which is fetched once."""
    if not re.fullmatch(r"\d[\w.]*", version):
        raise BadInput(f"'{version}' is no MaxText release.", "Write it like 0.2.4. A path starts with ., / or ~.")
    folder = home.data / "maxtext" / version
    if wheel := next(folder.glob("*.whl"), None):
        return wheel
    _refuse_in_preview()
    progress(f"Fetching MaxText {version}")
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        options = ["--no-deps", *_ANY_WHEEL, f"--dest={scratch}"]
        done = capture([*_PIP, "download", *options, f"maxtext=={version}"])
        if (wheel := next(Path(scratch).glob("*.whl"), None)) is None:
            said = done.stderr.decode(errors="replace")
            if known := re.search(r"from versions: (\d[^)]*)", said):
                raise BadInput(f"There is no MaxText {version}.", f"Choose from: {known[1]}.")
            raise NotReady(f"MaxText {version} could not be fetched: {said.strip()[-300:]}", "Check your network.")
        folder.mkdir(exist_ok=True)
        return wheel.replace(folder / wheel.name)
