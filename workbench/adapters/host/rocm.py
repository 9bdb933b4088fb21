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
_BITCODE_DIRS = ("amdgcn/bitcode", "lib/llvm/amdgcn/bitcode", "lib*/amdgcn/bitcode", "lib*/*/amdgcn/bitcode",
                 "lib*/rocm/llvm/lib/clang/*/amdgcn/bitcode", "lib*/llvm*/lib/clang/*/amdgcn/bitcode")  # fmt: skip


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
        return next((path for pattern in patterns for path in sorted(Path(self.path).glob(pattern))), None)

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
        found = self.find(*(f"{folder}/ocml.bc" for folder in _BITCODE_DIRS))
        return found.parent if found else None

    def variables(self, path: str, library_path: str = "") -> dict[str, str]:
        """What a process needs to find this ROCm, and no other."""
        variables = {"ROCM_PATH": self.path, "PATH": path}
        if self.in_image:
            return variables
        if (linker := self.linker()) is not None:
            variables["LLVM_PATH"] = str(linker.parent.parent)
        if self.path != "/usr":
            programs = dict.fromkeys([f"{self.path}/bin", *([str(linker.parent)] if linker else [])])
            variables["PATH"] = ":".join([*programs, path])
            others = [str(folder) for name in _LIBRARY_DIRS[1:] if (folder := Path(self.path, name)).is_dir()]
            variables["LD_LIBRARY_PATH"] = ":".join(filter(None, [f"{self.path}/lib", *others, library_path]))
        return variables

    def fingerprint(self) -> str:
        """Changes when ROCm is upgraded in place, which Bazel would not notice."""
        if self.in_image:
            return digest(self.path, self.version)
        root = Path(self.path)
        parts = [*root.glob(".info/*"), *root.glob("include/roc*/**/*.h*"), *root.glob("include/hip*/**/*.h*")]
        parts += [*root.glob("include/miopen/*.h*"), *root.glob("include/rccl/*.h*"), *root.glob("bin/hipcc*")]
        for pattern in ("libamd*", "libhip*", "libroc*", "libhsa*", "libMIOpen*", "librccl*"):
            parts += self.libraries(pattern)
        parts += filter(None, [self.clang(), self.linker()])
        parts += bitcode.glob("*.bc") if (bitcode := self.bitcode()) else []
        return digest(self.path, self.version, sorted(map(file_stamp, parts)))


def is_rocm_library(file_name: str) -> bool:
    return bool(_ROCM_LIBRARY.match(file_name))


def file_stamp(path: Path) -> tuple[str, int, int]:
    with suppress(OSError):
        found = path.stat()
        return str(path), found.st_size, found.st_mtime_ns
    return str(path), 0, 0


def rocm_at(path: Path) -> Rocm:
    # An unresolved link as the root has broken builds.
    root = path.resolve()
    return Rocm(str(root), _version(root))


def rocm_in(facts: Mapping[str, str]) -> Rocm | None:
    """The ROCm of an image, from what the image said of itself."""
    return Rocm(facts["rocm"], _dotted(facts.get("rocm_version", "")), in_image=True) if "rocm" in facts else None


def find_rocm(variables: Mapping[str, str] = os.environ, opt: Path = Path("/opt")) -> Rocm | None:
    for candidate in _candidates(variables, opt):
        rocm = rocm_at(candidate)
        if rocm.version or rocm.has("bin/rocminfo") or rocm.libraries("libamdhip64.so*"):
            return rocm if rocm.version else Rocm(rocm.path, _sdk_version(variables))
    return None


def installed_rocms(opt: Path = Path("/opt")) -> list[Rocm]:
    """The versions that stand side by side in /opt, newest first."""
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
    return _dotted(output_of([sdk, "version"]) or "") if sdk else ""


def _version(root: Path) -> str:
    with suppress(OSError):
        if version := _dotted((root / ".info/version").read_text(errors="replace")):
            return version
    for header in VERSION_HEADERS:
        if version := _defined_version(root / header, r"ROCM_VERSION_(?:MAJOR|MINOR|PATCH)"):
            return version
    # A distribution packages no version of ROCm as a whole. HIP's follows it, apart from the patch number.
    if version := _defined_version(root / HIP_VERSION_HEADER, r"HIP_VERSION_(?:MAJOR|MINOR)"):
        return version
    # Without the headers, only the name of HIP's library is left.
    names = [library.name for library in Rocm(str(root), "").libraries("libamdhip64.so.*")]
    return max((_dotted(name.removeprefix("libamdhip64.so.")) for name in names), default="")


def _defined_version(header: Path, macros: str) -> str:
    with suppress(OSError):
        return ".".join(re.findall(rf"#define\s+{macros}\s+(\d+)", header.read_text(errors="replace")))
    return ""


def _dotted(text: str) -> str:
    found = re.match(r"\s*(\d+(?:\.\d+)+)", text)
    return found[1] if found else ""
