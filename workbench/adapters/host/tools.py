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
from uv import find_uv_bin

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
# The release for a commit that has no .bazelversion.
_DEFAULT_BAZEL = "7.7"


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
        try:
            marked = fetch_tool.not_offered_mark(Path(self.folder)).stat().st_mtime
        except OSError:
            return False
        return time.time() - marked < _ASK_AGAIN_SECONDS

    def step(self, home: Home) -> Step:
        """Return the step that fetches it."""
        with_rattler = ["run", "--quiet", "--no-project", "--python", base_python(), "--with", "py-rattler>=0.15"]
        argv = [uv_program(), *with_rattler, "python", "-P", str(FETCH_SCRIPT), self.folder, *self.specs]
        return Step(StageName.SOURCES, "/", argv, uv_variables(home))


def download(home: Home, name: str, version: str = "") -> Download:
    """Return where a program from conda-forge is kept, and which packages make it up. Nothing is fetched yet."""
    packages = ("clang", "clangxx", "lld") if name == "clang" else (name,)
    if not version:
        return Download(str(home.build / "tools" / name), packages)
    specs = tuple(f"{package}={version}" for package in packages)
    return Download(str(home.build / "tools" / f"{name}-{version}"), specs)


@cache
def uv_program() -> str:
    return find_uv_bin()


def uv_variables(home: Home) -> dict[str, str]:
    """Return the variables that give uv its cache and its index."""
    # uv can hard-link only within one filesystem, so its cache stays beside the environments.
    variables = {"UV_CACHE_DIR": os.environ.get("UV_CACHE_DIR") or str(home.data / "uv-cache")}
    # Where pip is sent to a mirror, uv must go there too.
    uv_has_index = "UV_DEFAULT_INDEX" in os.environ or "UV_INDEX_URL" in os.environ
    mirror = os.environ.get("PIP_INDEX_URL")
    if mirror and not uv_has_index:
        variables["UV_DEFAULT_INDEX"] = mirror
    return variables


def base_python() -> str:
    """Return the interpreter under the workbench's own environment, which outlives that environment."""
    return os.path.realpath(sys.executable)


@dataclass(frozen=True)
class Bazel:
    path: str
    version: str
    download: Download | None = None
    # There is nothing at `path`, so build.py goes on to download Bazel's own release.
    is_left_to_build_py: bool = False


def find_bazel(home: Home, wanted: str, named: str = "", *, from_path: bool = True) -> Bazel:
    """Return the Bazel to use: the named one, one on the PATH that fits, conda-forge's, or else build.py's own."""
    if named:
        path = shutil.which(named) or named
        if not (version := _bazel_version(home, path, wanted)):
            raise BadInput(f"{named} is not a Bazel that runs.", "Correct the path, or leave it out and we fetch one.")
        return Bazel(path, version)
    on_path = shutil.which("bazel") if from_path else None
    # conda-forge's wrapper breaks arguments and signals, so a copy of it on the PATH is no use as it is.
    if on_path and not _is_conda_prefix(Path(on_path).resolve().parent.parent):
        version = _bazel_version(home, on_path, wanted)
        if bazel_fits(version, wanted):
            return Bazel(on_path, version)
    minor = ".".join(wanted.split(".")[:2]) or _DEFAULT_BAZEL
    ours = download(home, "bazel", minor)
    if ours.is_not_offered:
        return Bazel(f"{ours.folder}/bazel", minor, is_left_to_build_py=True)
    return Bazel(f"{ours.folder}/bazel", minor, ours)


def _is_conda_prefix(folder: Path) -> bool:
    return (folder / "conda-meta").is_dir()


def bazel_fits(version: str, wanted: str) -> bool:
    """Return whether `version` has the `wanted` major version, and at least its minor one."""
    have = _major_and_minor(version)
    want = _major_and_minor(wanted)
    if not have:
        return False
    if not want:
        return True
    return have[0] == want[0] and have >= want


def _major_and_minor(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:2]]


def _bazel_version(home: Home, path: str, wanted: str) -> str:
    """Return the version of the Bazel at `path`, or "" when it does not run."""
    # The answer is kept, so that a run with stored wheels never starts Bazel.
    cached = home.cache / "bazel-versions" / digest(file_stamp(Path(path).resolve()), wanted)
    with suppress(OSError):
        return cached.read_text()
    variables = dict(os.environ)
    if wanted:
        # Bazelisk answers with the version that it is told to use.
        variables["USE_BAZEL_VERSION"] = wanted
    found = re.search(r"bazel (\d+(?:\.\d+)+)", output_of([path, "--version"], env=variables) or "")
    if not found:
        return ""
    if not current_preview():
        write_atomically(cached, found[1].encode())
    return found[1]


@dataclass(frozen=True)
class Compiler:
    path: str
    clang_major: int | None

    def has_cxx_driver(self) -> bool:
        path = Path(self.path)
        return any((path.parent / name).exists() for name in (path.name.replace("clang", "clang++"), "clang++"))


def find_clang(home: Home, named: str, rocm: Rocm | None) -> Compiler | None:
    """Return the compiler that --clang names, or else the best clang on this machine, or None when it has none."""
    if named and not shutil.which(named):
        raise BadInput(f"There is no compiler {named}.", "Correct the path, or leave --clang out.")
    candidates = [named] if named else _clang_candidates(home, rocm)
    for candidate in candidates:
        if path := shutil.which(candidate):
            major = output_of([path, "-E", "-P", "-"], feed=b"__clang_major__") or ""
            if "/" not in named:
                # As in build.py, a link on the PATH is followed, so that clang finds its own headers.
                path = os.path.realpath(path)
            return Compiler(path, int(major) if major.isdigit() else None)
    return None


def _clang_candidates(home: Home, rocm: Rocm | None) -> list[str]:
    """Return the paths and names to try, best first. Upstream builds with clang 18."""
    candidates = [UPSTREAM_CLANG]
    ours = download(home, "clang", "18")
    if ours.is_here:
        candidates.append(f"{ours.folder}/bin/clang")
    candidates += ["clang-18", "clang"]
    if rocm and (rocm_clang := rocm.clang()):
        candidates.append(str(rocm_clang))
    return candidates


def find_host_compiler() -> str | None:
    """Return the C driver of a compiler that also has C++, as Bazel's own toolchain wants it."""
    for c_driver, cxx_driver in (("gcc", "g++"), ("clang", "clang++"), ("cc", "c++")):
        if shutil.which(cxx_driver) and (path := shutil.which(c_driver)):
            return path
    return None


def find_patchelf(home: Home) -> str | None:
    if on_path := shutil.which("patchelf"):
        return on_path
    ours = download(home, "patchelf")
    return f"{ours.folder}/bin/patchelf" if ours.is_here else None


def compiler_fingerprint(path: str) -> str:
    """Return a digest that changes when the compiler, its linker or its C++ library is upgraded in place."""
    return digest(output_of([path, "--version"]), sorted(map(file_stamp, compiler_files(path))))


def compiler_files(path: str) -> list[Path]:
    """Return the programs and libraries that decide what the compiler at `path` makes."""
    real = Path(path).resolve()
    prefix = real.parent.parent
    parts = [real, *real.parent.glob("*lld*"), *prefix.glob("lib/libclang-cpp*")]
    parts += [Path("/usr/bin/ld"), Path("/usr/bin/as"), *Path("/usr/lib/gcc").glob("*/*/libstdc++.*")]
    parts += Path("/usr/lib/gcc").glob("*/*/cc1plus")
    # A package replaces its files together. In an LLVM that someone builds, one library can change by itself.
    is_packaged = real.is_relative_to("/usr/lib") or prefix == Path("/usr") or _is_conda_prefix(prefix)
    if not is_packaged:
        for pattern in ("lib/libLLVM*.so*", "lib/libclang[A-Z]*.so*", "lib/liblld*.so*", "bin/*.cfg"):
            parts += prefix.glob(pattern)
    return parts


def fetch_tools(home: Home, downloads: list[Download], console: Console) -> None:
    """Fetch each of these programs that is not here yet."""
    for download in downloads:
        if download.is_here:
            continue
        console.say(f"Fetching {' '.join(download.specs)} from conda-forge")
        if console.run(download.step(home)) != 0:
            fix = "The lines above say why. Check your network, or install it yourself."
            raise NotReady(f"{download.specs[0]} could not be fetched, or does not run here.", fix)
