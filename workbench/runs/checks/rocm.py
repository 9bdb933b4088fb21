"""Checks on ROCm and its parts."""

import re
from collections.abc import Iterator
from pathlib import Path

from workbench.host.detect import targets_of
from workbench.host.rocm import VERSION_HEADERS, Rocm
from workbench.runs.checks.check import Check, error, ok, warning
from workbench.runs.machine import Machine, Needs
from workbench.upstream.gfx import covers
from workbench.upstream.releases import release_facts

# The headers that XLA's configure step reads, by the package that has them.
HEADERS = {
    "rocm-core": VERSION_HEADERS,
    "hip": ("include/hip/hip_version.h",),
    "miopen": ("include/miopen/version.h",),
    "rocblas": ("include/rocblas/internal/rocblas-version.h",),
    "rocrand": ("include/rocrand/rocrand_version.h",),
    "rocfft": ("include/rocfft/rocfft-version.h",),
    "hipfft": ("include/hipfft/hipfft-version.h",),
    "hipsparse": ("include/hipsparse/hipsparse-version.h",),
    "hipsolver": ("include/hipsolver/internal/hipsolver-version.h",),
    "rocsolver": ("include/rocsolver/rocsolver-version.h",),
}
_GET_ROCM = "Give --rocm a ROCm folder, a TheRock tarball or pip:VERSION"


def check_rocm(machine: Machine, needs: Needs) -> Iterator[Check]:
    rocm, is_needed = machine.rocm, needs.runs_on_gpu or needs.builds_for_rocm
    if not is_needed and not needs.names_rocm_wheels:
        return
    if rocm is None and is_needed:
        yield error("rocm", "No ROCm was found, in ROCM_PATH, rocm-sdk, /opt or beside rocminfo.", _GET_ROCM)
    elif machine.rocm_choice.is_pending:
        yield ok("rocm", "ROCm is set up as the run starts, and its parts are checked then.")
    elif machine.rocm_major is None:
        yield error("rocm", "ROCm's version is unknown, and it is part of the wheels' names.", "--rocm-major 7")
    elif rocm is not None and is_needed:
        yield ok("rocm", f"ROCm {rocm.version or machine.rocm_major} at {rocm.path}.")
        yield from () if rocm.in_image else _parts(machine, rocm, needs)
    yield from _version(machine, needs, is_needed)


def _parts(machine: Machine, rocm: Rocm, needs: Needs) -> Iterator[Check]:
    if needs.builds_for_rocm:
        if missing := [part for part, headers in HEADERS.items() if not rocm.has(*headers)]:
            message = f"{rocm.path} lacks the headers of {', '.join(missing)}."
            yield error("rocm-headers", message, "sudo apt install rocm-hip-sdk miopen-hip-dev")
        else:
            yield ok("rocm-headers", "ROCm's headers are there.")
    if bitcode := rocm.bitcode():
        expected = Path(rocm.path, "amdgcn")
        if bitcode.is_relative_to(expected):
            yield ok("rocm-bitcode", "The device bitcode is there.")
        else:
            # We never change a ROCm that is not our own copy.
            level = warning if rocm.path == "/usr" else error
            message = f"The device bitcode is in {bitcode}, and XLA looks for it in {expected}."
            yield level("rocm-bitcode", message, f"ln -s {bitcode.parent} {expected}")
    else:
        yield error("rocm-bitcode", f"{rocm.path} has no device bitcode.", "sudo apt install rocm-device-libs")
    if linker := rocm.linker():
        yield ok("rocm-lld", f"XLA links with {linker}.")
    else:
        yield error(
            "rocm-lld", f"{rocm.path} has no ld.lld, which XLA needs for every kernel.", "sudo apt install rocm-llvm"
        )
    if needs.runs_on_gpu and machine.gpus:
        files = [*rocm.libraries("rocblas/**/*gfx*"), *Path(rocm.path).glob(".kpack/*blas*")]
        compiled = {name for file in files for name in re.findall(r"gfx[0-9-]+generic|gfx[0-9a-f]{3,4}", file.name)}
        if missing := [target for target in targets_of(machine.gpus) if not covers(compiled, target)]:
            message = f"This rocBLAS has no kernels for {', '.join(missing)}, so the first matrix product would abort."
            yield error("rocblas-kernels", message, f"{_GET_ROCM} that covers {missing[0]}")
        else:
            yield ok("rocblas-kernels", "rocBLAS has kernels for these GPUs.")


def _version(machine: Machine, needs: Needs, is_needed: bool) -> Iterator[Check]:
    installed, major = machine.rocm.major if machine.rocm else None, machine.rocm_major
    release = release_facts(needs.jax_version) if needs.jax_version else None
    if is_needed and installed and major != installed:
        yield error("rocm-version", f"--rocm-major is {major}, but this is ROCm {installed}.", "Leave --rocm-major out")
    elif release and major and major not in release.rocm_majors:
        message = f"Upstream builds JAX {needs.jax_version} against ROCm {release.rocm}, not against ROCm {major}."
        yield warning("rocm-version", message, f"{_GET_ROCM} of that series")
    elif release and major:
        yield ok("rocm-version", f"JAX {needs.jax_version} goes with ROCm {major}.")
