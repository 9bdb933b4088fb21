"""MaxText's memory, compiled offline, against the logs of real runs on eight MI300X.

The settings and the figures are those that clarkechong/scale-your-amd published at b874218.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.bench import Bench, Row
from workbench.base.settings import Home

_GIB = 1 << 30
_TOLERANCE = 0.02
_RELEASES = ["--build=none", "--prebuilt-version=0.10.0", "--maxtext=0.2.3"]
_MACHINE = ["--backend=offline", "--gfx=gfx942", "--topology=1x8", "--set-env=XLA_PYTHON_CLIENT_MEM_FRACTION=0.9"]
_XLA_FLAGS = [
    "memory_limit_slop_factor=95",
    "reduce_scatter_combine_threshold_bytes=8589934592",
    "all_gather_combine_threshold_bytes=8589934592",
    "enable_all_gather_combine_by_dim=false",
    "enable_latency_hiding_scheduler=true",
    "enable_triton_gemm=false",
    "enable_cublaslt=true",
    "autotune_level=0",
    "enable_command_buffer=",
]
_SHARED = "attention=cudnn_flash_te max_segments_per_seq=1"
_LLAMA = "model_name=llama3-8b per_device_batch_size=4 max_target_length=8192 remat_policy=minimal_flash"
_MIXTRAL = (
    "model_name=mixtral-8x7b per_device_batch_size=1 max_target_length=4096 sparse_matmul=false megablox=false "
    "capacity_factor=1 remat_policy=save_dot_with_context_except_mlp ici_fsdp_parallelism=1 ici_expert_parallelism=8"
)
_QWEN = "model_name=qwen3-0.6b per_device_batch_size=1 max_target_length=2048 remat_policy=minimal_flash"


class _Published(NamedTuple):
    title: str
    settings: str
    gibibytes: float


_RUNS = (
    _Published("Llama 3 8B, FSDP 8", _LLAMA, 126.5),
    _Published("Llama 3 8B, tensor 8", f"{_LLAMA} ici_fsdp_parallelism=1 ici_tensor_parallelism=8", 133.8),
    _Published("Mixtral 8x7B, expert 8", _MIXTRAL, 96.5),
    _Published("Qwen3 0.6B, FSDP 8", _QWEN, 4.1),
)


class _Match(Row):
    """A figure that may be neither too high nor too low."""

    @property
    def holds(self) -> bool:
        return abs(self.ours / self.theirs - 1) <= _TOLERANCE

    def __str__(self) -> str:
        figures = f"{self.ours:.2f} {self.unit} | {self.theirs} {self.unit} | {self.ours / self.theirs:.3f}"
        return f"| {self.work} | {self.against} | {figures} | 1 ± {_TOLERANCE} | {'yes' if self.holds else 'NO'} |"


def published_fits(bench: Bench) -> Iterator[Row]:
    flags = [*_RELEASES, *_MACHINE, *(f"--xla-flag=--xla_gpu_{flag}" for flag in _XLA_FLAGS)]
    bench.workbench("maxtext", *flags, "--until=smoke")
    seconds = []
    with _watching_memory(Home().envs) as peaks:
        for run in _RUNS:
            record = bench.workbench("maxtext", *flags, *_SHARED.split(), *run.settings.split())
            seconds.append(record["finished"] - record["created"])
            total = record["compiled"][0]["memory"]["total"] / _GIB
            yield _Match(f"Will it fit: {run.title}", "Its log on MI300X", total, run.gibibytes, None, "GiB")
    yield Row("… the slowest of the four", "Three minutes", max(seconds), 180, 1)
    yield Row("… the most memory that compiling took", "The goal", max(peaks) / 1e9, 3, 1, "GB")


@contextmanager
def _watching_memory(environments: Path) -> Iterator[list[int]]:
    """Collect the peak memory of each Python that runs in these environments. A run is no child of ours."""
    peaks: list[int] = []
    has_ended = threading.Event()

    def watch() -> None:
        while not has_ended.wait(0.25):
            for process in psutil.process_iter(["cmdline"]):
                if "".join((process.info["cmdline"] or [])[:1]).startswith(str(environments)):
                    with suppress(OSError, IndexError):
                        status = Path(f"/proc/{process.pid}/status").read_text()
                        peaks.append(1024 * int(status.partition("VmHWM:")[2].split()[0]))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peaks
    finally:
        has_ended.set()
