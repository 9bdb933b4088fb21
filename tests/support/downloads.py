"""What the tests download, kept from one pytest call to the next. Deleting the folder is always safe.

Nothing that the workbench built is kept here, so an old cache can't make a test pass.
"""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from tests.support.command_line import CommandLine
from workbench.adapters.host.tools import download, fetch_tools
from workbench.base.process import PlainConsole
from workbench.base.settings import Home
from workbench.base.storage import locked

CACHE = Path(os.environ.get("WORKBENCH_TEST_CACHE") or platformdirs.user_cache_path("workbench-tests"))
UV_CACHE = CACHE / "uv"
JAX_VERSION = "0.10.2"
QUICK_VERSIONS = Path(__file__).with_name("quick-versions.txt")


def fetch_downloads():
    """Return a home that holds Bazel and the published jax and jaxlib, and fill it if it is new."""
    root = CACHE / f"home-{JAX_VERSION}-python{sys.version_info.major}.{sys.version_info.minor}"
    with locked(CACHE / "lock"):
        if not (root / "ready").exists():
            home = Home(root)
            fetch_tools(home, [download(home, "bazel", "7.7")], PlainConsole(print))
            flags = ["--build=none", f"--prebuilt-version={JAX_VERSION}", "--backend=cpu", "--until=install"]
            CommandLine(root, CACHE)("run", *flags)
            (root / "ready").touch()
    return root


def keep_bytecode(home_root):
    """Put the bytecode of a home's environments beside the unpacked wheels that their files are links to.

    Each later environment then gets it from uv, and is spared the four seconds that compiling JAX and pytest takes.
    """
    for marker in home_root.glob("envs/*/venv/lib/*/site-packages/*/__init__.py"):
        package = marker.parent
        compiled = list(package.rglob("*.pyc"))
        for unpacked in UV_CACHE.glob(f"archive-v*/*/{package.name}") if compiled else ():
            # Another pytest may be adding the same file, or removing an old wheel.
            with suppress(OSError):
                if marker.samefile(unpacked / marker.name):
                    _link_missing(compiled, package, unpacked)


def _link_missing(files, source_root, target_root):
    for file in files:
        target = target_root / file.relative_to(source_root)
        if not target.exists():
            target.parent.mkdir(exist_ok=True)
            os.link(file, target)


def forget_local_wheels():
    """Drop the wheels that uv unpacked for earlier tests from their temporary folders.

    `uv cache prune` keeps those, and would wait for every other pytest that uses the cache.
    """
    half_an_hour_ago = time.time() - 1800
    with locked(CACHE / "uv.lock"):
        for entry in list(UV_CACHE.glob("wheels-v*/url/*/*")):
            if entry.stat().st_mtime < half_an_hour_ago:
                shutil.rmtree(entry.parent, ignore_errors=True)
        in_use = {link.resolve().name for link in _links_to_unpacked_wheels()}
        for unpacked in UV_CACHE.glob("archive-v*/*"):
            if unpacked.name not in in_use and unpacked.stat().st_ctime < half_an_hour_ago:
                shutil.rmtree(unpacked, ignore_errors=True)


def _links_to_unpacked_wheels():
    for parent, folders, _ in os.walk(UV_CACHE):
        folders[:] = [name for name in folders if not name.startswith(("archive-v", "."))]
        yield from (Path(parent, name) for name in folders if Path(parent, name).is_symlink())
