"""Checks on Python, the build tools, and the room to build in."""

import os
from collections.abc import Iterator

from workbench.adapters.host import resources, tools
from workbench.adapters.host.resources import GIB
from workbench.adapters.upstream.releases import pythons_of, release_facts
from workbench.base.checks import Check, error, ok, warning
from workbench.base.settings import SHELL_SAFE
from workbench.base.text import counted, size
from workbench.engine.planning.machine import Machine, Needs

FIX_IT = "workbench doctor --fix"
_OLDEST_CLANG = 16
# Estimates, since XLA can't be built where these were set. A cold output base and its cache take tens of gigabytes.
_DISK_FOR_XLA = (15 * GIB, 60 * GIB)
_DISK_OTHERWISE = (1 * GIB, 3 * GIB)
_MEMORY_FOR_XLA = (4 * GIB, 12 * GIB)


def check_build_host(machine: Machine, needs: Needs) -> Iterator[Check]:
    yield _python(machine, needs)
    if needs.clang:
        yield _clang(machine)
    if needs.host_compiler:
        compiler = machine.recipe.clang or machine.host_compiler
        missing = error("compiler", "There is no C++ compiler.", "sudo apt install g++")
        yield ok("compiler", f"Compiling with {compiler}.") if compiler else missing
    for wanted, bazel in needs.bazels.items():
        yield _bazel(wanted, bazel)
    if needs.patchelf:
        found = machine.patchelf
        missing = error("patchelf", "patchelf is missing. The build would only notice at its very end.", FIX_IT)
        yield ok("patchelf", f"patchelf is {found}.") if found else missing
    if needs.bazels:
        yield from _paths(machine, needs)
    if needs.debugger:
        missing = error("debugger", "--backtrace needs rocgdb or gdb, and there is neither.", "sudo apt install gdb")
        yield ok("debugger", f"Backtraces come from {machine.debugger}.") if machine.debugger else missing
    yield from _room(machine, needs)


def _python(machine: Machine, needs: Needs) -> Check:
    python = machine.environment.base
    release = release_facts(needs.jax_version) if needs.jax_version else None
    allowed = needs.python_versions or (pythons_of(release) if release else [])
    if allowed and (python.version if needs.python_versions else python.version.removesuffix("-ft")) not in allowed:
        nearest = allowed[0] if int(python.version[2:].removesuffix("-ft")) < int(allowed[0][2:4]) else allowed[-1]
        message = f"This JAX takes Python {', '.join(allowed)}, not {python.version}."
        return error("python", message, f"--python {nearest.removesuffix('-ft')}")
    if machine.image and not (python.path if needs.installs else machine.build_python):
        has = ", ".join(machine.image.pythons) or "none"
        return error(
            "python", f"The image has no Python {python.version}. It has {has}.", "Change --python or the image"
        )
    if needs.installs and not python.path:
        return error("python", f"There is no Python {python.version} here.", f"{FIX_IT} --python {python.version}")
    if machine.python_download:
        return ok("python", f"This run needs Python {python.version}, and fetches it from conda-forge.")
    return ok("python", f"Python {python.version}" + (f" at {python.path}." if python.path else "."))


def _clang(machine: Machine) -> Check:
    clang = machine.clang
    if clang is None:
        return error("compiler", "This commit builds with clang, and there is none.", FIX_IT)
    if clang.clang_major is None:
        return error("compiler", f"{clang.path} is not clang.", f"Leave --clang out, and run: {FIX_IT}")
    if clang.clang_major < _OLDEST_CLANG:
        return error("compiler", f"{clang.path} is clang {clang.clang_major}. Upstream builds with 18.", FIX_IT)
    if not machine.image and not clang.has_cxx_driver():
        return error("compiler", f"build.py needs a clang++ beside {clang.path}.", FIX_IT)
    return ok("compiler", f"clang {clang.clang_major} at {clang.path}.")


def _bazel(wanted: str, bazel: tools.Bazel) -> Check:
    if bazel.is_left_to_build_py:
        message = f"conda-forge has no Bazel {bazel.version} that can be installed, so build.py fetches its own."
        return warning("bazel", message, "If that fails, install Bazel and name it with --bazel")
    if bazel.download and not bazel.download.is_here and os.path.exists(bazel.path):
        message = f"The fetched Bazel {bazel.version} can't start, and is mended as a run starts."
        return warning("bazel", message, FIX_IT)
    if bazel.download and not bazel.download.is_here:
        return ok("bazel", f"Bazel {bazel.version} is fetched from conda-forge as the run starts.")
    if not tools.bazel_fits(bazel.version, wanted):
        message = f"{bazel.path} is Bazel {bazel.version}, and this commit asks for {wanted}."
        return error("bazel", message, "Leave --bazel out, and the right one is fetched")
    return ok("bazel", f"Bazel {bazel.version} at {bazel.path}.")


def _paths(machine: Machine, needs: Needs) -> Iterator[Check]:
    paths = [str(machine.home.build), *(bazel.path for bazel in needs.bazels.values())]
    paths += [machine.rocm.path] if needs.builds_for_rocm and machine.rocm else []
    paths += [machine.clang.path] if needs.clang and machine.clang else []
    if unsafe := [path for path in paths if not SHELL_SAFE.fullmatch(path)]:
        message = f"build.py passes paths through a shell unquoted, and would break '{unsafe[0]}'."
        yield error("paths", message, "Move it to a path without spaces or shell characters")


def _room(machine: Machine, needs: Needs) -> Iterator[Check]:
    home = machine.home
    places = {home.data: _DISK_OTHERWISE}
    if needs.bazels:
        places[home.build] = _DISK_FOR_XLA if needs.large_build else _DISK_OTHERWISE
    for place, (least, ample) in places.items():
        if (free := resources.free_space(place)) < ample:
            level = error if free < least else warning
            yield level("disk", f"{place} has {size(free)} free, and this run may need {size(ample)}.", "workbench gc")
            break
    else:
        yield ok("disk", f"{size(free)} of disk is free.")
    if needs.large_build:
        memory, (least, ample) = resources.memory(), _MEMORY_FOR_XLA
        fitting = resources.build_jobs(resources.cores(), memory)
        jobs = needs.build_jobs or fitting
        if memory < ample:
            level = error if memory < least else warning
            yield level("memory", f"{size(memory)} of memory is little for compiling XLA.", f"Allow it {size(ample)}")
        elif jobs > resources.build_jobs(jobs, memory):
            yield warning("memory", f"{jobs} jobs may not fit in {size(memory)} of memory.", f"--jobs {fitting}")
        else:
            yield ok("memory", f"{counted(jobs, 'job')} in {size(memory)} of memory.")
