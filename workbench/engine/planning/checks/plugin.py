"""Holding the ROCm wheels themselves against a ROCm."""

from collections.abc import Iterator

from workbench.adapters.host.rocm import Rocm
from workbench.adapters.wheels.inspection import Inspection
from workbench.base.checks import Check, error, ok
from workbench.base.vocabulary import Level

GET_ROCM = "Give --rocm a ROCm folder, a TheRock tarball or pip:VERSION"


def check_libraries(rocm: Rocm, wheels: list[Inspection], library_path: str) -> Check:
    """Name every library of ROCm's that the wheels link to and that can't be found."""
    missing = rocm.missing_libraries((name for wheel in wheels for name in wheel.needs), library_path)
    names = " and ".join(f"{wheel.name} {wheel.version}" for wheel in wheels)
    if missing:
        message = f"{rocm.title} lacks libraries for {names}: {', '.join(missing)}."
        return error("rocm-libraries", message, f"{GET_ROCM} that has them, or choose other wheels")
    return ok("rocm-libraries", f"ROCm has every library for {names}.")


def check_kernel_tools(rocm: Rocm, pjrt: Inspection | None) -> Iterator[Check]:
    """XLA needs a linker and the device bitcode for every kernel. Most plugins have both built in."""
    if pjrt and pjrt.has_bitcode:
        yield ok("rocm-bitcode", "The plugin has the device bitcode built in.")
    else:
        yield _unless_unknown(check_bitcode(rocm), pjrt)
    if pjrt and pjrt.has_linker:
        yield ok("rocm-lld", "The plugin has a linker built in.")
    else:
        yield _unless_unknown(check_linker(rocm), pjrt)


def _unless_unknown(check: Check, pjrt: Inspection | None) -> Check:
    if pjrt is None and check.level != Level.OK:
        return ok(check.id, f"{check.message} The run checks that the plugin has its own.")
    return check


def check_bitcode(rocm: Rocm) -> Check:
    bitcode, expected = rocm.bitcode(), f"{rocm.path}/amdgcn"
    if bitcode is None:
        return error("rocm-bitcode", f"{rocm.path} has no device bitcode.", "sudo apt install rocm-device-libs")
    if bitcode.is_relative_to(expected):
        return ok("rocm-bitcode", "The device bitcode is there.")
    message = f"The device bitcode is in {bitcode}, and XLA looks for it in {expected}."
    # A distribution's own compiler finds it where it is.
    level = Level.WARNING if rocm.path == "/usr" else Level.ERROR
    return Check("rocm-bitcode", level, message, f"ln -s {bitcode.parent} {expected}")


def check_linker(rocm: Rocm) -> Check:
    if linker := rocm.linker():
        return ok("rocm-lld", f"ROCm's linker is {linker}.")
    return error("rocm-lld", f"{rocm.path} has no ld.lld to link kernels with.", "sudo apt install rocm-llvm")
