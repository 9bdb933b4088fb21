"""Telling the installed jax, jaxlib and plugin from others that get in front of them on the import path.

Run as a program's first step, it refuses to import those others, and notes each attempt for the run.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType

_FROM_THE_WHEELS = re.compile(r"jax|jaxlib|jax_\w+_plugin|jax_plugins\.\w+")


def foreign_import(name: str, file: str | None, site_packages: str) -> str | None:
    """Return what is wrong with importing module `name` from `file`, or None when nothing is."""
    if file is None or not _FROM_THE_WHEELS.fullmatch(name):
        return None
    installed = os.path.join(site_packages, *name.split("."))
    # Any ROCm plugin can take the place of the installed one, whatever its name.
    if not os.path.isdir(installed) and "rocm" not in name:
        return None
    # A package's file is in its own folder, and a plain module's is in the folder above.
    right_folders = (os.path.realpath(installed), os.path.realpath(os.path.dirname(installed)))
    if os.path.realpath(os.path.dirname(file)) in right_folders:
        return None
    return f"{name} was imported from {file}, not from the installed wheel"


class RefusingLoader(SourceFileLoader):
    """Fails as the module is loaded, and not as it is found, since a program may look for one that it never imports."""

    def __init__(self, name: str, file: str, problem: str, notes: str) -> None:
        super().__init__(name, file)
        self.problem = problem
        self.notes = notes

    def exec_module(self, module: ModuleType) -> None:
        # The program may catch the error and go on, as JAX does with a plugin's.
        with open(self.notes, "a", encoding="utf-8", errors="replace") as notes:
            print(self.problem, file=notes)
        raise ImportError(self.problem)


class ImportWatcher:
    """Stands first in sys.meta_path, and gives a RefusingLoader to each module that is not the installed one."""

    def __init__(self, site_packages: str, notes: str) -> None:
        self.site_packages = site_packages
        self.notes = notes

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not _FROM_THE_WHEELS.fullmatch(name):
            return None
        spec = self._ask_later_finders(name, path, target)
        if spec and spec.origin and (problem := foreign_import(name, spec.origin, self.site_packages)):
            spec.loader = RefusingLoader(name, spec.origin, problem, self.notes)
        return spec

    def _ask_later_finders(self, name: str, path: Sequence[str] | None, target: ModuleType | None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                return spec
        return None


if __name__ == "__main__":
    watcher = ImportWatcher(os.environ["WORKBENCH_SITE_PACKAGES"], os.environ["WORKBENCH_FOREIGN_IMPORTS"])
    sys.meta_path.insert(0, watcher)
