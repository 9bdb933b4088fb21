"""Finding a ROCm installation, and what is in it."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from workbench.base.process import output_of
from workbench.base.storage import digest

VERSION_HEADERS = ("include/rocm-core/rocm_version.h", "include/rocm_version.h")
HIP_VERSION_HEADER = "include/hip/hip_version.h"
# TheRock brings its own copies of a few system libraries, and keeps them apart.
_THEROCK_SYSTEM_LIBRARIES = "lib/rocm_sysdeps/lib"
_LIBRARY_DIRS = ("lib", "lib64", "lib/x86_64-linux-gnu", _THEROCK_SYSTEM_LIBRARIES)
_ROCM_LIBRARY = re.compile(r"lib(amd|hip|hsa|roc|rccl|MIOpen)")
# AMD's packages, TheRock, and the distributions each keep LLVM somewhere else.
_LLVM_DIRS = ("llvm", "lib/llvm", "lib64/rocm/llvm", "lib/rocm/llvm", "lib/llvm-*")
_BITCODE_DIRS = (
    "amdgcn/bitcode",
    "lib/llvm/amdgcn/bitcode",
    "lib*/amdgcn/bitcode",
    "lib*/*/amdgcn/bitcode",
    "lib*/rocm/llvm/lib/clang/*/amdgcn/bitcode",
    "lib*/llvm*/lib/clang/*/amdgcn/bitcode",
)
# The files and the libraries that a build reads, apart from the compiler's.
_BUILD_INPUTS = (
    ".info/*",
    "include/roc*/**/*.h*",
    "include/hip*/**/*.h*",
    "include/miopen/*.h*",
    "include/rccl/*.h*",
    "bin/hipcc*",
)
_BUILD_LIBRARIES = ("libamd*", "libhip*", "libroc*", "libhsa*", "libMIOpen*", "librccl*")


class Rocm(msgspec.Struct, frozen=True):
    path: str
    version: str
    # It is part of a container's image, so its files can't be looked at from here.
    in_image: bool = False

    @property
    def major(self) -> int | None:
        return int(self.version.split(".")[0]) if self.version else None

    @property
    def title(self) -> str:
        return f"ROCm {self.version} at {self.path}" if self.version else f"The ROCm at {self.path}"

    def has(self, *choices: str) -> bool:
        return self.find(*choices) is not None

    def find(self, *patterns: str) -> Path | None:
        """Return the first path in this ROCm that matches one of the glob patterns, which are tried in order."""
        for pattern in patterns:
            if paths := sorted(Path(self.path).glob(pattern)):
                return paths[0]
        return None

    def libraries(self, pattern: str) -> list[Path]:
        return [path for folder in _LIBRARY_DIRS for path in sorted(Path(self.path, folder).glob(pattern))]

    def missing_libraries(self, needed: Iterable[str], library_path: str = "") -> list[str]:
        """Return those of ROCm's libraries among `needed` that are neither here nor on `library_path`."""
        folders = [Path(self.path, folder) for folder in _LIBRARY_DIRS]
        folders += [Path(folder) for folder in library_path.split(":") if folder]
        wanted = sorted(set(filter(is_rocm_library, needed)))
        return [name for name in wanted if not any((folder / name).exists() for folder in folders)]

    def linker(self) -> Path | None:
        return self.find(*(f"{folder}/bin/ld.lld" for folder in _LLVM_DIRS), "bin/ld.lld")

    def clang(self) -> Path | None:
        return self.find(*(f"{folder}/bin/clang" for folder in _LLVM_DIRS))

    def bitcode(self) -> Path | None:
        """Return the folder of the device libraries, such as ocml.bc."""
        found = self.find(*(f"{folder}/ocml.bc" for folder in _BITCODE_DIRS))
        return found.parent if found else None

    def variables(self, path: str, library_path: str = "") -> dict[str, str]:
        """Return the variables that make a process find this ROCm and no other, given its PATH and LD_LIBRARY_PATH."""
        variables = {"ROCM_PATH": self.path, "PATH": path}
        if self.in_image:
            return variables
        program_folders = [f"{self.path}/bin"]
        if linker := self.linker():
            variables["LLVM_PATH"] = str(linker.parent.parent)
            if str(linker.parent) not in program_folders:
                program_folders.append(str(linker.parent))
        # A distribution's ROCm is on the search paths already, and /usr must not come before the user's own.
        if self.path != "/usr":
            variables["PATH"] = ":".join([*program_folders, path])
            variables["LD_LIBRARY_PATH"] = self._library_path(library_path)
        return variables

    def _library_path(self, inherited: str) -> str:
        folders = [f"{self.path}/lib"]
        for name in _LIBRARY_DIRS[1:]:
            if Path(self.path, name).is_dir():
                folders.append(str(Path(self.path, name)))
        if inherited:
            folders.append(inherited)
        return ":".join(folders)

    def fingerprint(self) -> str:
        """Return a digest that changes when ROCm is upgraded in place, which Bazel would not notice."""
        if self.in_image:
            return digest(self.path, self.version)
        files: list[Path] = []
        for pattern in _BUILD_INPUTS:
            files += Path(self.path).glob(pattern)
        for pattern in _BUILD_LIBRARIES:
            files += self.libraries(pattern)
        files += [program for program in (self.clang(), self.linker()) if program]
        if bitcode := self.bitcode():
            files += bitcode.glob("*.bc")
        return digest(self.path, self.version, sorted(map(file_stamp, files)))


def is_rocm_library(file_name: str) -> bool:
    return bool(_ROCM_LIBRARY.match(file_name))


def file_stamp(path: Path) -> tuple[str, int, int]:
    """Return a file's path, size and time, to go into a digest. A missing file has 0 for both numbers."""
    try:
        status = path.stat()
    except OSError:
        return str(path), 0, 0
    return str(path), status.st_size, status.st_mtime_ns


def rocm_at(path: Path) -> Rocm:
    """Return the ROCm in a folder. Its version is empty when nothing there says it."""
    # A build can fail when ROCm's root is a link, as /opt/rocm usually is.
    root = path.resolve()
    return Rocm(str(root), _version(root))


def rocm_in(facts: Mapping[str, str]) -> Rocm | None:
    """Return the ROCm of the image that has these facts, or None when it has none."""
    if "rocm" not in facts:
        return None
    return Rocm(facts["rocm"], _leading_version(facts.get("rocm_version", "")), in_image=True)


def find_rocm(variables: Mapping[str, str] = os.environ, opt: Path = Path("/opt")) -> Rocm | None:
    """Return this machine's ROCm: that of ROCM_PATH, of the pip SDK, of /opt, or of the rocminfo on the PATH."""
    for candidate in _candidates(variables, opt):
        rocm = rocm_at(candidate)
        if rocm.version:
            return rocm
        if rocm.has("bin/rocminfo") or rocm.libraries("libamdhip64.so*"):
            return Rocm(rocm.path, _sdk_version(variables))
    return None


def installed_rocms(opt: Path = Path("/opt")) -> list[Rocm]:
    """Return the versions that stand side by side in /opt, newest first."""
    found = {rocm_at(path) for path in opt.glob("rocm*") if path.is_dir()}
    return sorted(found, key=lambda rocm: [int(part) for part in re.findall(r"\d+", rocm.version)], reverse=True)


def _candidates(variables: Mapping[str, str], opt: Path) -> Iterator[Path]:
    if named := variables.get("ROCM_PATH"):
        yield Path(named)
    sdk = shutil.which("rocm-sdk", path=variables.get("PATH", ""))
    if sdk and (root := output_of([sdk, "path", "--root"])):
        yield Path(root)
    yield opt / "rocm"
    yield from (Path(rocm.path) for rocm in installed_rocms(opt))
    if program := shutil.which("rocminfo", path=variables.get("PATH", "")):
        yield Path(program).resolve().parent.parent


def _sdk_version(variables: Mapping[str, str]) -> str:
    sdk = shutil.which("rocm-sdk", path=variables.get("PATH", ""))
    return _leading_version(output_of([sdk, "version"]) or "") if sdk else ""


def _version(root: Path) -> str:
    with suppress(OSError):
        if version := _leading_version((root / ".info/version").read_text(errors="replace")):
            return version
    for header in VERSION_HEADERS:
        if version := _defined_version(root / header, r"ROCM_VERSION_(?:MAJOR|MINOR|PATCH)"):
            return version
    # A distribution packages no version of ROCm as a whole. HIP's follows it, apart from the patch number.
    if version := _defined_version(root / HIP_VERSION_HEADER, r"HIP_VERSION_(?:MAJOR|MINOR)"):
        return version
    # Without the headers, only the name of HIP's library is left.
    names = [library.name for library in Rocm(str(root), "").libraries("libamdhip64.so.*")]
    return max((_leading_version(name.removeprefix("libamdhip64.so.")) for name in names), default="")


def _defined_version(header: Path, macros: str) -> str:
    """Return the values of the header's `macros`, joined by dots."""
    with suppress(OSError):
        return ".".join(re.findall(rf"#define\s+{macros}\s+(\d+)", header.read_text(errors="replace")))
    return ""


def _leading_version(text: str) -> str:
    found = re.match(r"\s*(\d+(?:\.\d+)+)", text)
    return found[1] if found else ""
