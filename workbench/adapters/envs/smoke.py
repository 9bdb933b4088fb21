"""The smoke test: a few real operations in a child process, before any long test run."""

import re
import socket
from collections.abc import Mapping
from pathlib import Path

from workbench.adapters.envs.environment import INSIDE, Environment
from workbench.base.errors import FailureKind, WorkbenchError
from workbench.base.process import Step, describe_exit
from workbench.base.storage import digest
from workbench.base.text import plain

SCRIPT = INSIDE / "workbench_smoke.py"
TIME_LIMIT = 600
_RELEVANT_VARIABLES = re.compile(
    r"(XLA|JAX|TF|HSA|HIP|ROC|AMD|MIOPEN|NCCL|RCCL|LD|LLVM|GPU|WORKBENCH_GPU|WORKBENCH_TOPOLOGY)"
)
_RELEVANT_PACKAGES = ("jax", "numpy", "scipy", "ml-dtypes", "opt-einsum", "rocm")
# The script's own error, a Python exception, or a fatal line of XLA's log.
_ERROR_LINE = re.compile(r"^(?:ERROR: |(?=[\w.]+Error: )|F\d{4} [^\]]*\] )(.+)", re.MULTILINE)
_HINTS = {
    "versions": "Check that the wheels belong together: workbench envs",
    "devices": "See why with: workbench gpus. On a machine with no AMD GPU, use --backend offline or cpu.",
    "elementwise": "The first compilation needs a linker and the device bitcode: workbench doctor",
    "matmul": "This needs code for the GPU in the wheels and in rocBLAS: workbench doctor",
    "lu_and_cholesky": "This needs the plugin wheel that goes with the pjrt wheel.",
    "convolution": "On a GPU this is MIOpen's work. Try another ROCm release.",
    "collective": "Check the size of /dev/shm, or use one GPU with --gpus 0.",
}


def smoke_identity(environment: Environment, step: Step, rocm_fingerprint: str, gpus: object) -> str:
    """Return a digest of all that the outcome depends on. While it holds, a test that passed need not be repeated."""
    wheels = [wheel.sha256 for wheel in environment.state.wheels]
    installed = environment.packages()
    packages = {name: package.version for name, package in installed.items() if name.startswith(_RELEVANT_PACKAGES)}
    image = step.container.image if step.container else None
    scripts = [path.read_text() for path in sorted(INSIDE.glob("**/workbench_*smoke.py"))]
    all_variables = step.environment() | step.env
    variables = {name: value for name, value in all_variables.items() if _RELEVANT_VARIABLES.match(name)}
    host = socket.gethostname()
    return digest(wheels, packages, step.argv, image, scripts, variables, rocm_fingerprint, gpus, host, _boot_id())


def _boot_id() -> str:
    """Return a value that changes at each reboot, after which the driver may be another."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    except OSError:
        return ""


def smoke_failure(output: str, exit_code: int | None, hints: Mapping[str, str] = _HINTS) -> WorkbenchError | None:
    """Return why a smoke test failed, or None if it passed. `hints` has the next step for each of its steps."""
    text = plain(output)
    if exit_code == 0 and "\nsmoke test passed" in text:
        return None
    steps = re.findall(r"^smoke step: (\w+)", text, re.MULTILINE)
    step = steps[-1] if steps else "versions"
    reason = _failure_reason(text, exit_code)
    hint = "Correct XLA_FLAGS." if "XLA_FLAGS" in reason else hints.get(step, "")
    message = f"The smoke test failed at its step '{step}': {reason}"
    return WorkbenchError(message, hint, kind=FailureKind.SMOKE, step=step)


def _failure_reason(output: str, exit_code: int | None) -> str:
    if exit_code is None:
        return f"no answer in {TIME_LIMIT} seconds"
    errors: list[str] = _ERROR_LINE.findall(output)
    if errors and exit_code > 0:
        return errors[-1][:600]
    return f"it ended with {describe_exit(exit_code)}"
