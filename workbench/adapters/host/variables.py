"""The inherited environment variables that steer JAX, XLA and ROCm."""

from collections.abc import Mapping

from workbench.base.redaction import HIDDEN, is_secret

_PREFIXES = (
    "XLA_", "JAX_", "TF_", "PJRT_", "TRITON_", "NVTE_",
    "ROCM_", "ROCR_", "ROC_", "ROCBLAS_", "ROCFFT_", "ROCSOLVER_", "ROCPROFILER_", "TENSILE_", "MIOPEN_",
    "HIP_", "HIPBLAS", "HSA_", "AMD_", "GPU_", "DEBUG_HIP_", "DEBUG_CLR_", "NCCL_", "RCCL_", "SLURM_",
)  # fmt: skip
_NAMES = ("CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "LD_PRELOAD", "LLVM_PATH", "PYTHONPATH")
# Terraform shares TensorFlow's prefix, and its variables often hold credentials.
_TERRAFORM = ("TF_CLI_", "TF_CLOUD_", "TF_PLUGIN_CACHE_", "TF_TOKEN_", "TF_VAR_")


def steering_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables of `environment` that can change a result, with secrets hidden."""
    return {
        name: HIDDEN if is_secret(name, value) else value
        for name, value in sorted(environment.items())
        if name in _NAMES or (name.startswith(_PREFIXES) and not name.startswith(_TERRAFORM))
    }


def is_placement(name: str) -> bool:
    """Return whether a variable says which GPUs or which job a process was given. Those may be another's by now."""
    return name.startswith("SLURM_") or name.endswith("_VISIBLE_DEVICES") or name == "GPU_DEVICE_ORDINAL"


def repeatable(recorded: Mapping[str, str]) -> dict[str, str]:
    """Return the recorded variables that a repeat of the run sets again."""
    return {name: value for name, value in recorded.items() if not is_placement(name) and HIDDEN not in value}
