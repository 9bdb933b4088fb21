"""Checks on Python, the build tools, and the room to build in."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from packaging.version import Version

from workbench.adapters.host import resources, tools
from workbench.adapters.host.resources import GIB
from workbench.adapters.upstream.releases import pythons_of, release_facts
from workbench.base.checks import FETCH_TOOLS, FREE_SPACE, Check, error, ok, warning
from workbench.base.settings import SHELL_SAFE
from workbench.base.text import counted, size
from workbench.base.vocabulary import Level
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.needs import Needs

_OLDEST_CLANG = 16


class _Room(NamedTuple):
    """In bytes. Less than `ample` is a warning, and less than `least` an error."""

    least: int
    ample: int

    def level_of(self, too_little: int) -> Level:
        return Level.ERROR if too_little < self.least else Level.WARNING


# These are estimates, and not measured on XLA. A cold output base and its cache take tens of gigabytes.
_DISK_FOR_XLA = _Room(15 * GIB, 60 * GIB)
_DISK_OTHERWISE = _Room(1 * GIB, 3 * GIB)
_MEMORY_FOR_XLA = _Room(4 * GIB, 12 * GIB)


def check_build_host(machine: Machine, needs: Needs) -> Iterator[Check]:
    yield _python_version(machine, needs) or _python(machine, needs)
    if needs.clang:
        yield _clang(machine)
    if needs.host_compiler:
        yield _host_compiler(machine)
    for wanted, bazel in needs.bazels.items():
        yield _bazel(wanted, bazel)
    if needs.patchelf:
        yield _patchelf(machine)
    if needs.bazels:
        yield from _paths(machine, needs)
    if needs.debugger:
        yield _debugger(machine)
    yield _disk(machine, needs)
    if needs.large_build:
        yield _memory(needs)


def _python_version(machine: Machine, needs: Needs) -> Check | None:
    """Return an error if this JAX does not take the chosen Python."""
    version = machine.environment.base.version
    plain_version = version.removesuffix("-ft")
    if needs.python_versions:
        allowed, is_allowed = needs.python_versions, version in needs.python_versions
    else:
        release = release_facts(needs.jax_version) if needs.jax_version else None
        allowed = pythons_of(release) if release else []
        is_allowed = not allowed or plain_version in allowed
    if is_allowed:
        return None
    oldest, newest = allowed[0].removesuffix("-ft"), allowed[-1].removesuffix("-ft")
    nearest = oldest if Version(plain_version) < Version(oldest) else newest
    return error(
        "python",
        f"This JAX takes Python {', '.join(allowed)}, not {version}.",
        f"--python {nearest}",
        f"python={nearest}",
    )


def _python(machine: Machine, needs: Needs) -> Check:
    python = machine.environment.base
    needed_path = python.path if needs.installs else machine.toolchain.build_python
    if machine.image and not needed_path:
        message = f"The image has no Python {python.version}. It has {', '.join(machine.image.pythons) or 'none'}."
        return error("python", message, "Change --python or the image")
    if needs.installs and not python.path:
        return error("python", f"There is no Python {python.version} here.", f"{FETCH_TOOLS} --python {python.version}")
    if machine.python_download:
        return ok("python", f"This run needs Python {python.version}, and fetches it from conda-forge.")
    place = f" at {python.path}" if python.path else ""
    return ok("python", f"Python {python.version}{place}.")


def _host_compiler(machine: Machine) -> Check:
    if compiler := machine.recipe.clang or machine.toolchain.host_compiler:
        return ok("compiler", f"Compiling with {compiler}.")
    return error("compiler", "There is no C++ compiler.", "sudo apt install g++")


def _patchelf(machine: Machine) -> Check:
    if patchelf := machine.toolchain.patchelf:
        return ok("patchelf", f"patchelf is {patchelf}.")
    return error("patchelf", "patchelf is missing. The build would only notice at its very end.", FETCH_TOOLS)


def _debugger(machine: Machine) -> Check:
    if debugger := machine.toolchain.debugger:
        return ok("debugger", f"Backtraces come from {debugger}.")
    return error("debugger", "--backtrace needs rocgdb or gdb, and there is neither.", "sudo apt install gdb")


def _clang(machine: Machine) -> Check:
    clang = machine.toolchain.clang
    if clang is None:
        return error("compiler", "This commit builds with clang, and there is none.", FETCH_TOOLS)
    if clang.clang_major is None:
        return error("compiler", f"{clang.path} is not clang.", f"Leave --clang out, and run: {FETCH_TOOLS}", "clang=")
    if clang.clang_major < _OLDEST_CLANG:
        return error("compiler", f"{clang.path} is clang {clang.clang_major}. Upstream builds with 18.", FETCH_TOOLS)
    if not machine.image and not clang.has_cxx_driver():
        return error("compiler", f"build.py needs a clang++ beside {clang.path}.", FETCH_TOOLS)
    return ok("compiler", f"clang {clang.clang_major} at {clang.path}.")


def _bazel(wanted: str, bazel: tools.Bazel) -> Check:
    if bazel.is_left_to_build_py:
        message = f"conda-forge has no Bazel {bazel.version} that can be installed, so build.py fetches its own."
        return warning("bazel", message, "If that fails, install Bazel and name it with --bazel")
    if bazel.download and not bazel.download.is_here and os.path.exists(bazel.path):
        message = f"The fetched Bazel {bazel.version} can't start, and is mended as a run starts."
        return warning("bazel", message, FETCH_TOOLS)
    if bazel.download and not bazel.download.is_here:
        return ok("bazel", f"Bazel {bazel.version} is fetched from conda-forge as the run starts.")
    if not tools.bazel_fits(bazel.version, wanted):
        message = f"{bazel.path} is Bazel {bazel.version}, and this commit asks for {wanted}."
        return error("bazel", message, "Leave --bazel out, and the right one is fetched", "bazel=")
    return ok("bazel", f"Bazel {bazel.version} at {bazel.path}.")


def _paths(machine: Machine, needs: Needs) -> Iterator[Check]:
    paths = [str(machine.home.build), *(bazel.path for bazel in needs.bazels.values())]
    if needs.builds_for_rocm and machine.rocm:
        paths.append(machine.rocm.path)
    if needs.clang and machine.toolchain.clang:
        paths.append(machine.toolchain.clang.path)
    if unsafe := [path for path in paths if not SHELL_SAFE.fullmatch(path)]:
        message = f"build.py passes paths through a shell unquoted, and would break '{unsafe[0]}'."
        yield error("paths", message, "Move it to a path without spaces or shell characters")


def _disk(machine: Machine, needs: Needs) -> Check:
    home = machine.home
    places = {home.data: _DISK_OTHERWISE}
    if needs.bazels:
        places[home.build] = _DISK_FOR_XLA if needs.large_build else _DISK_OTHERWISE
    for place, wanted in places.items():
        free = resources.free_space(place)
        if free < wanted.ample:
            message = f"{place} has {size(free)} free, and this run may need {size(wanted.ample)}."
            return Check("disk", wanted.level_of(free), message, FREE_SPACE)
    return ok("disk", f"{size(free)} of disk is free.")


def _memory(needs: Needs) -> Check:
    memory = resources.memory()
    if memory < _MEMORY_FOR_XLA.ample:
        message = f"{size(memory)} of memory is little for compiling XLA."
        return Check("memory", _MEMORY_FOR_XLA.level_of(memory), message, f"Allow it {size(_MEMORY_FOR_XLA.ample)}")
    fitting_jobs = resources.build_jobs(resources.cores(), memory)
    jobs = needs.build_jobs or fitting_jobs
    if jobs > resources.build_jobs(jobs, memory):
        return warning(
            "memory",
            f"{jobs} jobs may not fit in {size(memory)} of memory.",
            f"--jobs {fitting_jobs}",
            f"jobs={fitting_jobs}",
        )
    return ok("memory", f"{counted(jobs, 'job')} in {size(memory)} of memory.")
