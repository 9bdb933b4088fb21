from pathlib import Path

from workbench.adapters.logs.diagnosis import diagnose, location_in
from workbench.adapters.logs.rules import Trait, rule_book, rules
from workbench.engine.recipe.keys import KEYS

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
    "hsa-resources-exhausted": "Queue 0x1 Aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES: Free mem : 2 MB",
    "hsa-found-no-gpu": "hsa_init Failed, so there is no device",
    "patch-already-applied": "Reversed (or previously applied) patch detected!  Skipping patch.",
    "patch-does-not-apply": "Hunk #12 FAILED at 80.",
    "library-missing": "OSError: libnuma.so.1: cannot open shared object file",
    "transformer-engine-ffi": "NOT_FOUND: No FFI handler registered for te_norm_forward_ffi on a platform ROCM",
    "transformer-engine-missing": "ModuleNotFoundError: No module named 'transformer_engine_jax'",
    "transformer-engine-mismatch": "OSError: /v/libtransformer_engine.so: undefined symbol: hipNew",
    "transformer-engine-no-kernel": "  what():  fused attn configs not supported in ck_fused_attn bwd pass.",
    "transformer-engine-failed": "RuntimeError: /s/transformer_engine/common/a.cpp:3 in function cast: no scale",
    "plugin-jaxlib-mismatch": "JAX plugin jax_rocm7_plugin version 1 is installed, but it is not compatible with the "
    "installed jaxlib version 2",
    "stablehlo-version-mismatch": "INVALID_ARGUMENT: Failed to deserialize StableHLO portable artifact",
    "jax-too-new": "AttributeError: jax.core.gone was deprecated in JAX v1 and removed in JAX v2.",
    "jax-lacks-name": "AttributeError: module 'jax.sharding' has no attribute 'brand_new'",
    "jax-arguments-changed": "TypeError: shard_map() got an unexpected keyword argument 'check_all'",
    "library-lacks-name": "ImportError: cannot import name 'old' from 'flax.nnx'",
    "numpy-mismatch": "ValueError: numpy.dtype size changed, may indicate binary incompatibility.",
    "symbol-missing": "ImportError: /v/_solver.so: undefined symbol: hipsolverNew",
    "module-missing": "ModuleNotFoundError: No module named 'grain'",
    "gpu-illegal-instruction": "Queue 0x1 aborting with error : HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION",
    "gpu-hardware-error": "INTERNAL: Could not synchronize: HIP_ERROR_ECCNotCorrectable",
    "gpu-hang": "HW Exception by GPU node-4 (Agent handle: 0x1) reason :GPU Hang",
    "gpu-kernel-aborted": "Queue 0x1 aborting with error : HSA_STATUS_ERROR_EXCEPTION",
    "stream-capture": "INTERNAL: Failed to end stream capture: HIP_ERROR_StreamCaptureInvalidated",
    "command-buffer-failed": "INTERNAL: Failed to instantiate HIP graph: HIP_ERROR_InvalidValue",
    "command-buffer-crash": "*** SIGSEGV received at time=1 ***\n    @ 0x7f01  hipGraphLaunch",
    "kernel-too-large": "error: <unknown>:0:0: stack frame size (300000) exceeds limit (131056) in function 'f'",
    "rccl-no-interface": "n1:7:7 [0] net_socket.cc:4 NCCL WARN NET/Socket : no interface found",
    "rccl-rdma-unreachable": "n1:7:7 [0] a.cc:4 NCCL WARN Call to ibv_modify_qp failed with error No route to host",
    "rccl-memory-lock": "n1:7:7 [0] a.cc:4 NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory",
    "rccl-rdma-failed": "n1:7:7 [0] a.cc:4 NCCL WARN Call to ibv_modify_qp failed with error Invalid argument",
    "rccl-transfer-failed": "n1:7:7 [0] a.cc:4 NCCL WARN NET/IB : Got completion from peer n2<9> with status=12",
    "rccl-cannot-connect": "n1:7:7 [0] a.cc:4 NCCL WARN socketStartConnect: exceeded retries (20000)",
    "rccl-shared-memory": "NCCL WARN Error: failed to extend /dev/shm/nccl-a to 9 bytes: No space left on device",
    "rccl-duplicate-gpu": "NCCL WARN Duplicate GPU detected : rank 2 and rank 3 both on CUDA device c000",
    "rccl-peer-access": "NCCL WARN hipIpcGetMemHandle failed : invalid argument",
    "rccl-out-of-memory": "RCCL operation ncclGroupEnd() failed. Last RCCL warning 'Failed to CUDA calloc 8 bytes'",
    "rccl-ranks-disagree": "NCCL WARN Bootstrap Root : rank 1 of 4 ranks has already checked in",
    "rccl-topology": "NCCL WARN Attribute arch of node cpu not found",
    "rccl-peer-lost": "NCCL WARN socketProgress: Connection closed by remote peer n2<9>",
    "rccl-failed": "JaxRuntimeError: INTERNAL: RCCL operation ncclAllReduce() failed: unhandled system error",
    "pinned-memory-limit": "Out of host memory while trying to allocate 3GiB with allocator h on device 0.",
    "program-does-not-fit": "W0101 00:00:00 1 a.cc:1] Can't reduce memory use below 2GiB by rematerialization",
    "gpu-memory-short": "W0101 00:00:00 1 a.cc:1] Allocator (GPU_0_bfc) ran out of memory trying to allocate 2GiB",
    "host-out-of-memory": "slurmstepd: error: Detected 2 oom_kill events in StepId=4.0.",
    "tpu-only-kernel": "NotImplementedError: scalar prefetch not implemented in the Triton backend",
    "tokamax-unsupported": '  File "/v/tokamax/op.py", line 1\nNotImplementedError: Not supported on AMD Radeon Pro.',
    "not-for-amd": "ValueError: Mosaic GPU does not yet support AMD ROCm devices.",
    "library-out-of-memory": "E0101 00:00:00 1 a.cc:1] rocblas_dgemm failed with: rocblas_status_memory_error",
    "hipblaslt-failed": "INTERNAL: hipblasLtMatmul() failed: HIPBLAS_STATUS_NOT_SUPPORTED",
    "blas-failed": "E0101 00:00:00 1 a.cc:1] rocblas_dgemm failed with: rocblas_status_invalid_size",
    "custom-call-missing": "NOT_FOUND: No FFI handler registered for my_fft on a platform ROCM",
    "miopen-cache": "MIOpen(HIP): Error [Exec] attempt to write a readonly database",
    "miopen-failed": "INTERNAL: Failed to find a solution: miopenStatusNotImplemented",
    "bitcode-too-new": "Unknown attribute kind (102) (Producer: 'LLVM22.0' Reader: 'LLVM 19.0')",
    "shardy-ragged-dot": "F0101 00:00:00 1 a.cc:1] Check failed: shardy RaggedDot is only supported with Shardy.",
    "shardy-needed": "NotImplementedError: Custom-partitioned function f does not support GSPMD sharding rules.",
    "gspmd-rule-missing": '  File "a.py", line 1, in _custom_partitioning_propagate_user_sharding\n'
    "TypeError: 'NoneType' object is not callable",
    "shardy-rule-missing": "NotImplementedError: Shardy is used, but sharding propagation callbacks are provided.",
    "autotuning-failed": "NOT_FOUND: No supported configs found for HLO: %dot.1",
    "autotuning-mismatch": "E0101 00:00:00 1 a.cc:1] Results mismatch between different convolution algorithms.",
    "llvm-cannot-select": "LLVM ERROR: Cannot select: intrinsic %llvm.amdgcn.mfma",
    "llvm-error": "LLVM ERROR: Broken module found",
    "triton-failed": "INTERNAL: Failed to compile Triton kernel.",
    "compiler-error": "JaxRuntimeError: INTERNAL: RET_CHECK failure (xla/a.cc:3) shape.IsArray()",
    "nan-loss": "I0101 00:00:00 1 a.py:1] Aborting training due to Inf loss.",
    "nan-found": "FloatingPointError: invalid value (nan) encountered in log",
    "mesh-does-not-fit": "AssertionError: Number of slices 2 does not match the product of the DCN parallelism 4",
    "not-divisible": "ValueError: That implies that the global size of its dimension 0 should be divisible by 8",
    "script-missing": "/env/bin/python3.12: can't open file '/jobs/trian.py': [Errno 2] No such file or directory",
    "maxtext-setting": "pydantic_core.ValidationError: 2 validation errors for MaxTextConfig",
    "rank-failed-first": "Rank 2 on n1 failed first: signal SIGKILL.",
    "distributed-no-coordinator": "ValueError: Number of processes must be defined.",
    "distributed-started-late": "RuntimeError: distributed.initialize should only be called once.",
    "distributed-port-taken": "E0101 00:00:00 1 a.cc:1] Failed to add port to server: No address added",
    "distributed-wrong-process": "ABORTED: task:1 unexpectedly tried to connect with a different incarnation.",
    "distributed-start-timeout": "DEADLINE_EXCEEDED: Barrier timed out. Id: Wait_for_all_tasks_to_register::0.",
    "distributed-heartbeat": "UNAVAILABLE: Task /job:jax_worker/replica:0/task:2 heartbeat timeout.",
    "distributed-barrier": "JaxRuntimeError: DEADLINE_EXCEEDED: Barrier timed out. Id: save::3.",
    "distributed-peer-lost": "ValueError: UNKNOWN: Gloo all-reduce failed: Connection closed by peer",
    "collective-timeout": "F0101 00:00:00 1 a.cc:1] Termination timeout for `all gather` of 40 seconds exceeded.",
    "collective-stuck": "E0101 00:00:00 1 a.cc:1] This thread has been waiting for `x` for 9 seconds and may be stuck.",
    "no-step": "No step for 60 seconds. Taking the stacks.",
    "slurm-time-limit": "slurmstepd: error: *** JOB 4 ON n1 CANCELLED AT 2030-01-01T00:00:00 DUE TO TIME LIMIT ***",
    "slurm-took-nodes": "srun: error: Node failure on n2",
    "check-failed": "2030-01-01 00:00:00.5: F xla/shape.cc:12] Check failed: rank() == 2 (3 vs. 2)",
    "fatal-error": "F0101 00:00:00.000001 7 layout.cc:5] No such layout",
    "bus-error": "Fatal Python error: Bus error",
    "illegal-instruction": "run.sh: line 3: 77 Illegal instruction     (core dumped) python a.py",
    "process-killed": "srun: error: n2: task 5: Killed",
    "rccl-not-loaded": "INTERNAL: RCCL operation ncclGetUniqueId() failed: Unable to load RCCL library.",
    "rccl-network-plugin": "n1:7:7 [0] a.c:4 NCCL WARN NET/OFI Request 0x1 completed with error. RC: 5.",
    "other-backend-wanted": "RuntimeError: Unable to initialize backend 'tpu': no libtpu.so",
    "fell-back-to-cpu": "WARNING:absl:No GPU/TPU found, falling back to CPU.",
    "checkpoint-failed": "ValueError: Requested shape: (2,) is not compatible with the stored shape: (4,).",
    "data-access-denied": "huggingface_hub.errors.GatedRepoError: 401 Client Error.",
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
    "n1:7:7 [0] NCCL INFO NET/Plugin: librccl-net.so: cannot open shared object file: No such file or directory",
    "librccl-tuner.so: cannot open shared object file",
    "n1:7:7 [0] init.cc:1 NCCL WARN NUMA auto balancing enabled which can lead to variability",
    "n1:7:7 [0] NCCL INFO socketPollConnect: connect returned Connection refused, retrying (1/34)",
    "I0101 00:00:00.1 7 xla_bridge.py:1] Unable to initialize backend 'tpu': INTERNAL: Failed to open libtpu.so",
    "W0101 00:00:00.1 7 a.cc:1] Allocator (GPU_0_bfc) ran out of memory trying to allocate 1GiB. It is not a failure",
    "W0101 00:00:00.1 7 a.cc:1] Failed to retrieve preemption notice from coordination service: UNAVAILABLE: closed",
    "I0101 00:00:00.1 7 pyconfig.py:1] Config param abort_on_nan_loss: True",
    "2030-01-01 00:00:00.5: E curl_http_request.cc:1] The transmission failed: Could not resolve host: metadata",
    "W0101 00:00:00.1 7 cache.py:1] Could not write the cache: Read-only file system",
    "INFO:jax:Unable to initialize backend 'cuda': FAILED_PRECONDITION: No visible GPU devices.",
    "best loss: inf",
    "step 4, loss: 200.5, perplexity: inf",
    "DeprecationWarning: jax.core.old is deprecated, and will be removed in JAX v9.",
    "    raise ValueError('Number of processes must be defined.')",
    "$ python -c 'print(\"LLVM ERROR: \")'",
    '   12 |   return Internal("No space left on device");',
]


def findings(tmp_path, lines):
    (tmp_path / "log").write_text("\n".join(lines) + "\n")
    return diagnose(tmp_path / "log")


def test_every_rule_has_an_example():
    assert set(EXAMPLES) == {rule.id for rule in rules()}


def test_each_kind_is_found_at_its_line_among_ordinary_ones(tmp_path):
    for kind, example in EXAMPLES.items():
        first = findings(tmp_path, [*CLEAN[:3], example, CLEAN[0]])[0]
        assert (first.id, first.line) == (kind, 4 + example.count("\n"))
        assert first.fix.startswith("Suggestion: ") == (bool(first.fix) and not first.confirmed)


def test_rules_name_only_what_exists():
    ids = [rule.id for rule in rules()]
    assert len(ids) == len(set(ids))
    for rule in rules():
        assert set(rule.explains) <= set(ids)
        for advice in (rule, *rule.advice):
            assert set(getattr(advice, "when", ())) <= {*Trait, *rule_book().signs}
            for key, values in advice.settings.items():
                assert list(KEYS[key].parse(values, Path())) == values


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
