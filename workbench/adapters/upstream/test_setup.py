"""How upstream runs JAX's tests on ROCm."""

import re

from workbench.adapters.upstream.bzlmod import Read

REQUIREMENTS_FILE = "build/test-requirements.txt"
SMOKE_FILES = [f"tests/{name}_test.py" for name in ("multi_device", "core", "util", "scipy_stats")]
MULTI_GPU_MARKER = "multiaccelerator"
_MULTI_GPU_NAMES = """
    ann aot api array batching checkify colocated_python compilation_cache cudnn_fusion debug_info debug_nans debugger
    debugging_primitives distributed error_check export_back_compat export_harnesses_multi_platform export ffi
    fused_attention_stablehlo jax_jit lax_control_flow layout linalg_sharding memories mesh_utils mock_gpu_topology
    mosaic/gpu multi_device multiprocess_gpu pgle pickle pjit pmap profiler python_callback ragged_collective random
    roofline scaled_matmul_stablehlo shard_alike shard_map
"""
MULTI_GPU_FILES = [f"tests/{name}_test.py" for name in _MULTI_GPU_NAMES.split()]

# Other ROCm installations set these variables, which then send XLA to the wrong bitcode or linker.
ROCM_UNSET = [
    "ROCM_ROOT",
    "HIP_DEVICE_LIB_PATH",
    "JAX_ROCM_PLUGIN_INTERNAL_BITCODE_PATH",
    "JAX_ROCM_PLUGIN_INTERNAL_LLD_PATH",
]
_ROCM_DEFAULTS = {
    "XLA_PYTHON_CLIENT_ALLOCATOR": "default",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "XLA_FLAGS": "--xla_gpu_force_compilation_parallelism=1 --xla_gpu_enable_nccl_comm_splitting=false "
    "--xla_gpu_enable_command_buffer=",
    "JAX_SKIP_SLOW_TESTS": "true",
    "JAX_ENABLE_X64": "0",
    "NCCL_DEBUG": "WARN",
    # TheRock sets these three against hangs.
    "ROCPROFILER_QUEUE_INTERPOSITION": "0",
    "DEBUG_HIP_DYNAMIC_QUEUES": "0",
    "HSA_NO_SCRATCH_RECLAIM": "1",
}
_SCRIPTS = ("ci/run_pytest_rocm.sh", "ci/utilities/rocm_test_env.sh")
# An export whose value needs no shell to work out. The groups are the name, a quoted value and a bare value.
_LITERAL_EXPORT = re.compile(r"""^export (\w+)=(?:"([^"$`]*)"|([^\s"'$`]+))\s*(?:#.*)?$""", re.MULTILINE)


def rocm_test_variables(read: Read) -> dict[str, str]:
    """Return the variables for tests on ROCm. The commit's CI scripts win, as the allocator differs by release."""
    variables = dict(_ROCM_DEFAULTS)
    for script in _SCRIPTS:
        for name, quoted, bare in _LITERAL_EXPORT.findall(read(script) or ""):
            if name in variables or name.startswith(("XLA_", "HSA_")):
                variables[name] = quoted or bare
    return variables


def requirements_of(read: Read, path: str = REQUIREMENTS_FILE) -> list[str]:
    """Return the requirements in the commit's file, without pip's options, and always with pytest."""
    requirements = []
    for line in (read(path) or "").splitlines():
        requirement = re.sub(r"(^|\s)#.*", "", line).strip()
        if requirement and not requirement.startswith("-"):
            requirements.append(requirement)
    if not any(re.match(r"pytest(?![\w-])", requirement) for requirement in requirements):
        requirements.append("pytest")
    return requirements


def deselected_upstream(read: Read) -> dict[str, str]:
    """Return the tests that the commit's ROCm CI leaves out, with that reason. We count their failures as known."""
    scripts = "\n".join(read(script) or "" for script in _SCRIPTS)
    code = re.sub(r"(?m)^\s*#.*", "", scripts)
    tests = re.findall(r"""--deselect[= ]["']?([^\s"'\\$]+)""", code)
    return dict.fromkeys(tests, "left out by upstream's ROCm CI")
