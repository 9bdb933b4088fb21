"""The smoke test: a few real operations in a child process, before any long test run."""

import re
import socket
from collections.abc import Mapping
from contextlib import suppress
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
    """All that the outcome depends on. While it is the same, a smoke test that passed need not be repeated."""
    variables = {
        name: value for name, value in (step.environment() | step.env).items() if _RELEVANT_VARIABLES.match(name)
    }
    packages = {name: found.version for name, found in environment.packages().items() if not _is_for_tests(name)}
    boot = ""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    wheels = [wheel.sha256 for wheel in environment.state.wheels]
    script = [path.read_text() for path in sorted(INSIDE.glob("**/workbench_*smoke.py"))]
    return digest(
        wheels,
        packages,
        step.argv,
        step.container and step.container.image,
        script,
        variables,
        rocm_fingerprint,
        gpus,
        socket.gethostname(),
        boot,
    )


def _is_for_tests(package: str) -> bool:
    return not package.startswith(("jax", "numpy", "scipy", "ml-dtypes", "opt-einsum", "rocm"))


def smoke_failure(output: str, exit_code: int | None, hints: Mapping[str, str] = _HINTS) -> WorkbenchError | None:
    """Return why a smoke test failed, or None if it passed. `hints` has the next step for each of its steps."""
    text = plain(output)
    if exit_code == 0 and "\nsmoke test passed" in text:
        return None
    steps = re.findall(r"^smoke step: (\w+)", text, re.MULTILINE)
    step = steps[-1] if steps else "versions"
    said = re.findall(r"^(?:ERROR: |(?=[\w.]+Error: )|F\d{4} [^\]]*\] )(.+)", text, re.MULTILINE)
    if exit_code is None:
        reason = f"no answer in {TIME_LIMIT} seconds"
    else:
        reason = said[-1][:600] if said and exit_code > 0 else f"it ended with {describe_exit(exit_code)}"
    hint = "Correct XLA_FLAGS." if "XLA_FLAGS" in reason else hints.get(step, "")
    message = f"The smoke test failed at its step '{step}': {reason}"
    return WorkbenchError(message, hint, kind=FailureKind.SMOKE, step=step)
