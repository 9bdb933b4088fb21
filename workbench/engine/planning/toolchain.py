"""The programs that a run builds and debugs with: this machine's, or an image's."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

from workbench.adapters.host import resources, tools
from workbench.adapters.host.containers import Image
from workbench.adapters.host.debugger import find_debugger
from workbench.adapters.host.pythons import find_python
from workbench.adapters.host.rocm import Rocm
from workbench.base.settings import Home


class Toolchain(ABC):
    """A program that is missing is None."""

    @property
    @abstractmethod
    def clang(self) -> tools.Compiler | None: ...

    @property
    @abstractmethod
    def host_compiler(self) -> str | None:
        """Any C++ compiler, for a plugin that needs no clang."""

    @property
    @abstractmethod
    def patchelf(self) -> str | None: ...

    @property
    @abstractmethod
    def debugger(self) -> str | None: ...

    @property
    @abstractmethod
    def build_python(self) -> str:
        """The Python that runs build.py."""

    @property
    @abstractmethod
    def platform(self) -> str:
        """Changes with the C library and the architecture."""

    @property
    @abstractmethod
    def build_path(self) -> str:
        """A build's PATH. It is part of every action's key, so it is the same for all users."""

    @property
    @abstractmethod
    def run_path(self) -> str:
        """The PATH of the tests and of commands, behind the environment's own folder."""

    @abstractmethod
    def programs_off_build_path(self) -> dict[str, str]:
        """Return, by name, the programs that a build needs and would not find."""

    @abstractmethod
    def has_python(self, version: str) -> bool: ...

    @abstractmethod
    def fingerprint(self, compiler: str) -> str:
        """Return a text that changes when the compiler does."""


class HostToolchain(Toolchain):
    def __init__(self, home: Home, clang: str, find_rocm: Callable[[], Rocm | None], *, runs_on_rocm: bool) -> None:
        """`clang` is the one that the user named. ROCm is looked for only if its clang or rocgdb is wanted."""
        self._home = home
        self._named_clang = clang
        self._find_rocm = find_rocm
        self._runs_on_rocm = runs_on_rocm

    @cached_property
    def clang(self) -> tools.Compiler | None:
        return tools.find_clang(self._home, self._named_clang, self._find_rocm())

    @cached_property
    def host_compiler(self) -> str | None:
        return tools.find_host_compiler()

    @cached_property
    def patchelf(self) -> str | None:
        return tools.find_patchelf(self._home)

    @cached_property
    def debugger(self) -> str | None:
        return find_debugger(self._find_rocm() if self._runs_on_rocm else None)

    @property
    def build_python(self) -> str:
        return tools.base_python()

    @property
    def platform(self) -> str:
        return resources.platform_identity()

    @property
    def build_path(self) -> str:
        return tools.SYSTEM_PATH

    @property
    def run_path(self) -> str:
        return os.environ.get("PATH", "")

    def programs_off_build_path(self) -> dict[str, str]:
        needed = {"git": shutil.which("git"), "python3": self.build_python, "patchelf": self.patchelf}
        return {name: path for name, path in needed.items() if path and not shutil.which(name, path=self.build_path)}

    def has_python(self, version: str) -> bool:
        return bool(find_python(self._home, version).path)

    def fingerprint(self, compiler: str) -> str:
        return tools.compiler_fingerprint(compiler) if compiler else ""


class AbsentImageToolchain(HostToolchain):
    """Stands in for an image that is not here yet, in a plan that is made again once it is."""

    @cached_property
    def clang(self) -> tools.Compiler | None:
        return tools.Compiler(self._named_clang, None) if self._named_clang else None

    def has_python(self, version: str) -> bool:
        return False


class ImageToolchain(Toolchain):
    def __init__(self, image: Image, clang: str) -> None:
        self._image = image
        self._facts = image.facts
        self._named_clang = clang

    @property
    def clang(self) -> tools.Compiler | None:
        path = self._named_clang or self._facts.get("clang")
        if not path:
            return None
        major = self._facts.get("clang_major", "")
        return tools.Compiler(path, int(major) if major.isdecimal() else None)

    @property
    def host_compiler(self) -> str | None:
        return self._facts.get("gcc" if "g++" in self._facts else "clang")

    @property
    def patchelf(self) -> str | None:
        return self._facts.get("patchelf")

    @property
    def debugger(self) -> str | None:
        return self._facts.get("rocgdb") or self._facts.get("gdb")

    @property
    def build_python(self) -> str:
        return self._image.own_python

    @property
    def platform(self) -> str:
        return self._image.platform

    @property
    def build_path(self) -> str:
        return self._facts.get("path", tools.SYSTEM_PATH)

    @property
    def run_path(self) -> str:
        return self._facts.get("path", "")

    def programs_off_build_path(self) -> dict[str, str]:
        return {"python3": self.build_python}

    def has_python(self, version: str) -> bool:
        return version in self._image.pythons

    def fingerprint(self, compiler: str) -> str:
        return self._image.id
