"""Checks on ROCm and its parts."""

import re
from collections.abc import Iterator
from pathlib import Path

from workbench.adapters.host.detect import targets_of
from workbench.adapters.host.rocm import VERSION_HEADERS, Rocm
from workbench.adapters.upstream.gfx import covers
from workbench.adapters.upstream.releases import release_facts
from workbench.adapters.upstream.rocm_parts import USUAL_PARTS, RocmParts
from workbench.adapters.wheels.inspection import Inspection, kept_inspection, pjrt_among
from workbench.base.checks import Check, error, ok, warning
from workbench.engine.planning.checks.plugin import (
    GET_ROCM,
    check_bitcode,
    check_kernel_tools,
    check_libraries,
    check_linker,
)
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.needs import Needs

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
_GET_THE_SDK = "sudo apt install rocm-hip-sdk miopen-hip-dev rccl-dev hipblaslt-dev rocprofiler-sdk"


def check_rocm(machine: Machine, needs: Needs) -> Iterator[Check]:
    rocm, is_needed = machine.rocm, needs.runs_on_gpu or needs.builds_for_rocm
    if not is_needed and not needs.names_rocm_wheels:
        return
    if rocm is None and is_needed:
        yield error("rocm", "No ROCm was found, in ROCM_PATH, rocm-sdk, /opt or beside rocminfo.", GET_ROCM)
    elif machine.rocm_choice.is_pending:
        yield ok("rocm", "ROCm is set up as the run starts, and its parts are checked then.")
    elif machine.rocm_major is None:
        yield _unknown_version(rocm)
    elif rocm is not None and is_needed:
        yield ok("rocm", f"ROCm {rocm.version or machine.rocm_major} at {rocm.path}.")
        if not rocm.in_image:
            yield from _parts(machine, rocm, needs)
    yield from _version(machine, needs, is_needed)


def _unknown_version(rocm: Rocm | None) -> Check:
    if rocm is None:
        return error(
            "rocm", "There is no ROCm, and its version is part of the wheels' names.", "--rocm-major 7", "rocm_major=7"
        )
    message = f"Nothing in {rocm.path} says which version of ROCm or HIP it is, and that is part of the wheels' names."
    return error("rocm", message, "Ask 'hipconfig --version', and give its first number with --rocm-major")


def _parts(machine: Machine, rocm: Rocm, needs: Needs) -> Iterator[Check]:
    wheels = [found for key in needs.wheel_keys if key and (found := kept_inspection(machine.home.store / key))]
    if needs.builds_for_rocm:
        yield _headers(rocm, needs.rocm_parts)
        yield _libraries_to_build_with(rocm, needs.rocm_parts)
        # ROCm's compiler needs both for the wheels' own kernels.
        yield check_bitcode(rocm)
        yield check_linker(rocm)
    else:
        yield _libraries_to_run_with(machine, rocm, wheels)
        yield from check_kernel_tools(rocm, pjrt_among(wheels))
    if needs.runs_on_gpu and machine.gpus:
        yield _rocblas_kernels(rocm, targets_of(machine.gpus))


def _headers(rocm: Rocm, parts: RocmParts | None) -> Check:
    missing = {part for part, headers in HEADERS.items() if not rocm.has(*headers)}
    missing |= {folder for folder in (parts or USUAL_PARTS).headers if not rocm.has(f"include/{folder}/*")}
    if missing:
        message = f"{rocm.path} lacks the headers of {', '.join(sorted(missing))}."
        return error("rocm-headers", message, _GET_THE_SDK)
    return ok("rocm-headers", f"ROCm has the headers that {_whose(parts)} needs.")


def _libraries_to_build_with(rocm: Rocm, parts: RocmParts | None) -> Check:
    if missing := [pattern for pattern in (parts or USUAL_PARTS).libraries if not rocm.libraries(pattern)]:
        names = ", ".join(pattern.replace("*", "") for pattern in missing)
        return error("rocm-libraries", f"{rocm.path} lacks {names}, which {_whose(parts)} needs.", _GET_THE_SDK)
    return ok("rocm-libraries", f"ROCm has the libraries that {_whose(parts)} needs.")


def _whose(parts: RocmParts | None) -> str:
    return "this XLA" if parts else "every XLA"


def _libraries_to_run_with(machine: Machine, rocm: Rocm, wheels: list[Inspection]) -> Check:
    if wheels:
        return check_libraries(rocm, wheels, machine.variables.get("LD_LIBRARY_PATH", ""))
    if not rocm.libraries("libamdhip64.so*"):
        return error("rocm-libraries", f"{rocm.title} has no HIP, so no plugin can load.", GET_ROCM)
    return ok("rocm-libraries", "The run holds the wheels' libraries against ROCm before it installs them.")


def _rocblas_kernels(rocm: Rocm, targets: list[str]) -> Check:
    files = [*rocm.libraries("rocblas/**/*gfx*"), *Path(rocm.path).glob(".kpack/*blas*")]
    compiled = {name for file in files for name in re.findall(r"gfx[0-9-]+generic|gfx[0-9a-f]{3,4}", file.name)}
    if missing := [target for target in targets if not covers(compiled, target)]:
        message = f"This rocBLAS has no kernels for {', '.join(missing)}, so the first matrix product would abort."
        return error("rocblas-kernels", message, f"{GET_ROCM} that covers {missing[0]}")
    return ok("rocblas-kernels", "rocBLAS has kernels for these GPUs.")


def _version(machine: Machine, needs: Needs, is_needed: bool) -> Iterator[Check]:
    installed = machine.rocm.major if machine.rocm else None
    major, release = machine.rocm_major, release_facts(needs.jax_version)
    if is_needed and installed and major != installed:
        yield error(
            "rocm-version",
            f"--rocm-major is {major}, but this is ROCm {installed}.",
            "Leave --rocm-major out",
            "rocm_major=",
        )
    elif release and major and major not in release.rocm_majors:
        message = f"Upstream builds JAX {needs.jax_version} against ROCm {release.rocm}, not against ROCm {major}."
        yield warning("rocm-version", message, f"{GET_ROCM} of that series")
    elif release and major:
        # The major version does not say whether a wheel loads. Its libraries do.
        yield ok("rocm-version", f"Upstream builds JAX {needs.jax_version} against ROCm {release.rocm}.")
