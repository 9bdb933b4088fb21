"""Finding the programs that a build needs, and fetching those that are missing."""

import os
import re
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from workbench.adapters.host import fetch_tool
from workbench.adapters.host.rocm import Rocm, file_stamp
from workbench.base.errors import BadInput, NotReady
from workbench.base.preview import current_preview
from workbench.base.process import Console, Step, output_of
from workbench.base.settings import Home
from workbench.base.storage import digest, write_atomically
from workbench.base.vocabulary import StageName

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
UPSTREAM_CLANG = "/usr/lib/llvm-18/bin/clang"
FETCH_SCRIPT = Path(__file__).with_name("fetch_tool.py")
_ASK_AGAIN_SECONDS = 24 * 3600


class Download(msgspec.Struct, frozen=True):
    """A program from conda-forge, in a folder of its own."""

    folder: str
    specs: tuple[str, ...]

    @property
    def ready_mark(self) -> Path:
        return Path(self.folder, fetch_tool.READY)

    @property
    def is_here(self) -> bool:
        return fetch_tool.is_ready(Path(self.folder), self.specs)

    @property
    def is_not_offered(self) -> bool:
        """Whether conda-forge has lately been found to lack it."""
        with suppress(OSError):
            return time.time() - fetch_tool.not_offered_mark(Path(self.folder)).stat().st_mtime < _ASK_AGAIN_SECONDS
        return False

    def step(self, home: Home) -> Step:
        with_rattler = ["run", "--quiet", "--no-project", "--python", base_python(), "--with", "py-rattler>=0.15"]
        argv = [uv_program(), *with_rattler, "python", "-P", str(FETCH_SCRIPT), self.folder, *self.specs]
        return Step(StageName.SOURCES, "/", argv, uv_variables(home))


def download(home: Home, name: str, version: str = "") -> Download:
    packages = {"clang": ("clang", "clangxx", "lld")}.get(name, (name,))
    specs = tuple(f"{package}={version}" if version else package for package in packages)
    return Download(str(home.build / "tools" / "-".join(filter(None, [name, version]))), specs)


@cache
def uv_program() -> str:
    from uv import find_uv_bin

    return find_uv_bin()


def uv_variables(home: Home) -> dict[str, str]:
    # uv can hard-link only within one filesystem, so its cache stays beside the environments.
    variables = {"UV_CACHE_DIR": os.environ.get("UV_CACHE_DIR") or str(home.data / "uv-cache")}
    # Where pip is sent to a mirror, uv must go there too.
    if (mirror := os.environ.get("PIP_INDEX_URL")) and not {"UV_DEFAULT_INDEX", "UV_INDEX_URL"} & set(os.environ):
        variables["UV_DEFAULT_INDEX"] = mirror
    return variables


def base_python() -> str:
    """The interpreter under the workbench's own environment, which outlives that environment."""
    return os.path.realpath(sys.executable)


@dataclass(frozen=True)
class Bazel:
    path: str
    version: str
    download: Download | None = None
    # There is nothing at `path`, so build.py goes on to download Bazel's own release.
    is_left_to_build_py: bool = False


def find_bazel(home: Home, wanted: str, named: str = "", *, from_path: bool = True) -> Bazel:
    """The user's Bazel if it fits the commit, or else one from conda-forge, or else build.py's own."""
    if named:
        path = shutil.which(named) or named
        if not (version := _bazel_version(home, path, wanted)):
            raise BadInput(f"{named} is not a Bazel that runs.", "Correct the path, or leave it out and we fetch one.")
        return Bazel(path, version)
    minor = ".".join(wanted.split(".")[:2]) or "7.7"
    ours = download(home, "bazel", minor)
    found = shutil.which("bazel") if from_path else None
    # conda-forge's wrapper breaks arguments and signals, so a copy of it on the PATH is no use as it is.
    if found and not (Path(found).resolve().parent.parent / "conda-meta").is_dir():
        version = _bazel_version(home, found, wanted)
        if bazel_fits(version, wanted):
            return Bazel(found, version)
    if ours.is_not_offered:
        return Bazel(f"{ours.folder}/bazel", minor, is_left_to_build_py=True)
    return Bazel(f"{ours.folder}/bazel", minor, ours)


def bazel_fits(version: str, wanted: str) -> bool:
    have, want = ([int(part) for part in re.findall(r"\d+", text)[:2]] for text in (version, wanted))
    return bool(have) and (not want or (have[0] == want[0] and have >= want))


def _bazel_version(home: Home, path: str, wanted: str) -> str:
    """Each program is asked once, so that a run with stored wheels never starts Bazel."""
    answer = home.cache / "bazel-versions" / digest(file_stamp(Path(path).resolve()), wanted)
    with suppress(OSError):
        return answer.read_text()
    # Bazelisk answers with the version that it is told to use.
    said = output_of([path, "--version"], env=os.environ | ({"USE_BAZEL_VERSION": wanted} if wanted else {}))
    found = re.search(r"bazel (\d+(?:\.\d+)+)", said or "")
    if found and not current_preview():
        write_atomically(answer, found[1].encode())
    return found[1] if found else ""


@dataclass(frozen=True)
class Compiler:
    path: str
    clang_major: int | None

    def has_cxx_driver(self) -> bool:
        path = Path(self.path)
        return any((path.parent / name).exists() for name in (path.name.replace("clang", "clang++"), "clang++"))


def find_clang(home: Home, named: str, rocm: Rocm | None) -> Compiler | None:
    if named and not shutil.which(named):
        raise BadInput(f"There is no compiler {named}.", "Correct the path, or leave --clang out.")
    ours = download(home, "clang", "18")
    choices = [named] if named else [UPSTREAM_CLANG, ours.is_here and f"{ours.folder}/bin/clang", "clang-18", "clang"]
    for choice in (*choices, rocm and rocm.clang()):
        if choice and (path := shutil.which(str(choice))):
            major = output_of([path, "-E", "-P", "-"], feed=b"__clang_major__") or ""
            # As in build.py, a link on the PATH is followed, so that clang finds its own headers.
            return Compiler(path if "/" in named else os.path.realpath(path), int(major) if major.isdigit() else None)
    return None


def find_host_compiler() -> str | None:
    """The C driver of a compiler that also has C++, as Bazel's own toolchain wants it."""
    for c_driver, cxx_driver in (("gcc", "g++"), ("clang", "clang++"), ("cc", "c++")):
        if shutil.which(cxx_driver) and (path := shutil.which(c_driver)):
            return path
    return None


def find_patchelf(home: Home) -> str | None:
    ours = download(home, "patchelf")
    return shutil.which("patchelf") or (f"{ours.folder}/bin/patchelf" if ours.is_here else None)


def compiler_fingerprint(path: str) -> str:
    """Changes when the compiler, its linker or its C++ library is upgraded in place."""
    return digest(output_of([path, "--version"]), sorted(map(file_stamp, compiler_files(path))))


def compiler_files(path: str) -> list[Path]:
    real = Path(path).resolve()
    prefix = real.parent.parent
    parts = [real, *real.parent.glob("*lld*"), *prefix.glob("lib/libclang-cpp*")]
    parts += [Path("/usr/bin/ld"), Path("/usr/bin/as"), *Path("/usr/lib/gcc").glob("*/*/libstdc++.*")]
    parts += Path("/usr/lib/gcc").glob("*/*/cc1plus")
    # A package replaces its files together. In an LLVM that someone builds, one library can change by itself.
    if not real.is_relative_to("/usr/lib") and prefix != Path("/usr") and not (prefix / "conda-meta").is_dir():
        for pattern in ("lib/libLLVM*.so*", "lib/libclang[A-Z]*.so*", "lib/liblld*.so*", "bin/*.cfg"):
            parts += prefix.glob(pattern)
    return parts


def fetch_tools(home: Home, downloads: list[Download], console: Console) -> None:
    for download in (download for download in downloads if not download.is_here):
        console.say(f"Fetching {' '.join(download.specs)} from conda-forge")
        if console.run(download.step(home)) != 0:
            fix = "The lines above say why. Check your network, or install it yourself."
            raise NotReady(f"{download.specs[0]} could not be fetched, or does not run here.", fix)
