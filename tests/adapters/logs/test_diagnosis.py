import pytest

from workbench.adapters.logs.diagnosis import diagnose, location_in, rules

# One line of our own for each rule, with other paths, versions and names than any report has.
EXAMPLES = {
    "kfd-permission-denied": "open('/dev/kfd'): Permission denied",
    "kfd-missing": "Unable to open /dev/kfd read-write: No such file or directory",
    "kfd-open-failed": "Unable to open /dev/kfd read-write: Bad address",
    "driver-not-loaded": "ROCk module is NOT live",
    "hsa-out-of-resources": "hsa_init gave HSA_STATUS_ERROR_OUT_OF_RESOURCES",
    "hsa-generic-error": "hsa_init gave HSA_STATUS_ERROR: generic",
    "amd-smi-no-driver": "ERROR:root:Driver not initialized",
    "visible-devices-conflict": "agent.cpp:12] Attempt to enable hip visibility for agent-3",
    "disk-full": "ERROR: write failed (No space left on device)",
    "system-refused": "as: can't create a.o: Read-only file system",
    "bazel-cannot-start": "FATAL: Install base directory '/t/a.lock' could not be created.",
    "container-cannot-start": "docker: Error response from daemon: no such volume.",
    "program-library-missing": "as: error while loading shared libraries: libz.so.1: cannot open shared object file",
    "action-killed": "ERROR: /w/BUILD:1:8: Compiling a.cc failed: (Terminated): gcc failed",
    "build-tool-missing": "ERROR: /w/BUILD:1:8: Executing genrule //:a failed: (Exit 127): bash failed",
    "network-failed": "ERROR: Error computing the main repository mapping: Error accessing registry http://r/",
    "repository-fetch-failed": "Error in fail: error running 'git fetch origin' while working with @a:",
    "bazel-io-error": "ERROR: /w/BUILD:1:8: Linking a failed: I/O exception during sandboxed execution",
    "rocm-not-found": 'ERROR: Specified ROCM_PATH "/x/rocm" does not exist',
    "rocm-component-missing": "ERROR: hipsolver version file not found in ['a.h']",
    "undeclared-inclusion": "ERROR: Compiling k.cc failed: absolute path inclusion(s) found in rule '//:k':",
    "clang-too-new-for-upb": "e/upb/msg.c:9:1: error: defining a type within '__builtin_offsetof' is a Clang extension",
    "clang-c23-extension": "e/upb/a.c:9:1: error: this is a C23 extension [-Werror,-Wc23-extensions]",
    "jax-xla-mismatch": "ERROR: /w/WORKSPACE:7:2: //external:py: no such attribute 'kind' in 'python' rule",
    "rocm-too-old-for-xla": "xla/a.cc:3:4: error: use of undeclared identifier 'HIPBLASLT_EPILOGUE_NEW'",
    "build-out-of-memory": "clang: error: unable to execute command: Killed",
    "bazel-version-mismatch": "ERROR: The project you're trying to build requires Bazel 9.9.9",
    "cuda-library-in-rocm-build": "ld: error: out/_solib/libcublas.so.12: file is empty",
    "wheel-name-rejected": "ERROR - Incorrect wheel name rocm-pjrt provided",
    "wheel-tool-missing": "ModuleNotFoundError: No module named 'wheel.bdist_wheel'",
    "patchelf-missing": "FileNotFoundError: [Errno 2] No such file or directory: 'patchelf'",
    "compile-error": "\x1b[1mexternal/xla/xla/a.cc:4:28: \x1b[0m\x1b[31merror: \x1b[0mexpected ';'",
    "action-failed": '{"failureDetail":{"message":"gcc failed: error (from target //a:b) gcc -c"}}',
    "link-error": "ld.lld: error: undefined symbol: xla::Gone()",
    "override-path-missing": 'ERROR: path is "x" (absolute: "/gone") but it does not exist or is not a directory.',
    "download-failed": "Error in download: java.io.IOException: Error downloading [https://host/a.tar.gz]",
    "repository-undefined": "ERROR: Repository '@@absl' is not defined",
    "bazel-option-unknown": "[FATAL 1] Unknown startup option: '--jobs=2'.",
    "bazel-config-undefined": "ERROR: Config value 'rocm_base' is not defined in any .rc file",
    "bazel-busy": "Another command (pid=1) is running. Exiting immediately.",
    "bazel-server-crashed": "Server terminated abruptly (error code: 14)",
    "build-interrupted": "ERROR: build interrupted",
    "plugin-wheel-renamed": "FileNotFoundError: Did not find jax_rocm10_pjrt wheel",
    "wheel-not-supported": "ERROR: a-1-cp313-cp313-linux_x86_64.whl is not a supported wheel on this platform.",
    "no-matching-distribution": "ERROR: No matching distribution found for jax-rocm7-pjrt==0.8.0",
    "rocm-extra-missing": "warning: The package `jax==0.4.1` does not have an extra named `rocm`",
    "plugin-pjrt-mismatch": "jax-rocm7-plugin 1 requires jax-rocm7-pjrt==1, but you have jax-rocm7-pjrt 2",
    "own-wheel-replaced": "  Successfully uninstalled jaxlib-0.9.0.dev0+selfbuilt",
    "plugin-library-missing": "ImportError: libhipfft.so.3: cannot open shared object file",
    "plugin-sees-no-gpu": "failed call to hipInit: HIP_ERROR_NoDevice",
    "plugin-extension-missing": "WARNING rocm_plugin_extension not found",
    "backend-not-registered": "RuntimeError: Unknown backend rocm",
    "jax-jaxlib-mismatch": "RuntimeError: jaxlib is version 1.0, but this version of jax requires version >= 2.0.",
    "pjrt-api-mismatch": "INVALID_ARGUMENT: Unexpected PJRT_Client_Create_Args size: expected 88, got 72",
    "libstdcxx-too-old": "ImportError: libstdc++.so.6: version `CXXABI_1.3.15' not found",
    "xla-flags-invalid": "F0101 00:00:00 1 flags.cc:1] Unknown flags in XLA_FLAGS: --a --b",
    "empty-boolean-variable": "F0101 env.cpp:1] No boolean value provided for ROCPROFILER_OTHER",
    "gfx-unsupported": "Ignoring visible gpu device with unsupported AMDGPU version : gfx1102",
    "lld-not-found": "INTERNAL: unable to find ld.lld in PATH",
    "bitcode-not-found": "INTERNAL: bitcode module not found at /x/ocml.bc",
    "no-kernel-for-gpu": "hipModuleLoad: hipErrorNoBinaryForGpu",
    "kernel-launch-failed": "INTERNAL: Failed to launch ROCm kernel: fusion_3",
    "rocblas-kernels-missing": "rocBLAS error: Cannot read /r/TensileLibrary_lazy_gfx1103.dat",
    "ffi-handler-missing": "NOT_FOUND: No FFI handler registered for hipsparse_gtsv2_ffi on a platform ROCM",
    "shared-memory-limit": "RESOURCE_EXHAUSTED: Shared memory size limit exceeded: requested 2, available: 1",
    "gpu-out-of-memory": "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9GiB",
    "gpu-memory-fault": "Memory access fault by GPU node-2",
    "miopen-crash": "MIOpen(HIP): Info2 [LoadBinary] Unable to load binary for: other.s.o",
    "test-crashed": "worker 'gw3' crashed while running 'a.py::b'",
    "test-timed-out": "TIMED_OUT tests/a_test.py::b (9s)",
    "process-aborted": "Fatal Python error: Aborted",
    "segmentation-fault": "Fatal Python error: Segmentation fault",
    "first-error": "ERROR: something that no rule knows",
}
CLEAN = [
    "INFO: Analyzed target //jaxlib/tools:wheel (3 packages loaded).",
    "\x1b[32m[12 / 90]\x1b[0m Compiling xla/error_util.cc; 1s local",
    "xla/a.cc:1:2: warning: unused variable 'error' [-Wunused]",
    "  'build' options: --copt=-Wno-gnu-offsetof-extensions --copt=-Wno-error=c23-extensions --action_env=ROCM_PATH=/r",
    "WARNING: Download from https://mirror/a.tar.gz failed: class java.io.FileNotFoundException GET returned 404",
    "Another command (pid=3) is running. Waiting for it to complete on the server",
    "PASSED tests/errors_test.py::testValueError (0.1s)",
    "Could not load dynamic library 'libcudart.so.12'; dlerror: libcudart.so.12: cannot open shared object file",
    "0 errors, 0 failed",
    '   12 |   return Internal("No space left on device");',
]


def findings(tmp_path, lines):
    (tmp_path / "log").write_text("\n".join(lines) + "\n")
    return diagnose(tmp_path / "log")


def test_every_rule_has_an_example():
    assert set(EXAMPLES) == {rule.id for rule in rules()}


@pytest.mark.parametrize("kind", EXAMPLES)
def test_each_kind_is_found_at_its_line_among_ordinary_ones(tmp_path, kind):
    first = findings(tmp_path, [*CLEAN * 600, EXAMPLES[kind], *CLEAN])[0]
    assert first.id == kind
    assert first.line == len(CLEAN) * 600 + 1
    assert first.fix.startswith("Suggestion: ") == (bool(first.fix) and not first.confirmed)


def test_a_clean_log_has_no_finding(tmp_path):
    assert findings(tmp_path, CLEAN) == []


def test_an_unknown_failure_gets_its_first_error_and_no_invented_cause(tmp_path):
    (only,) = findings(tmp_path, ["fine", "KeyError: 'x'", "ERROR: so the build failed"])
    assert only.line == 2
    assert only.cause == "KeyError: 'x'"
    assert only.fix == ""


def test_a_cause_outranks_its_consequences_and_a_harmless_line(tmp_path):
    kinds = ["bazel-version-mismatch", "first-error", "process-aborted", "compile-error", "disk-full"]
    found = [finding.id for finding in findings(tmp_path, [EXAMPLES[kind] for kind in kinds])]
    assert found == ["disk-full", "compile-error", "process-aborted", "bazel-version-mismatch"]


def test_rocm_is_not_blamed_for_a_bazel_that_lacks_a_library(tmp_path):
    lines = [
        "daemonize: error while loading shared libraries: libprotobuf.so.9: cannot open shared object file: No such",
        "FATAL: daemonize didn't exit cleanly: (error: 2): No such file or directory",
    ]
    found = findings(tmp_path, lines)
    assert found[0].id == "bazel-cannot-start"
    assert "ROCm" not in str(found)


def test_a_compilers_message_points_to_a_place():
    assert location_in("external/xla/xla/a.cc:4:28: error: no") == ("external/xla/xla/a.cc", 4, 28)
