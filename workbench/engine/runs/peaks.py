"""Noting the machine's highest load in a run's record, for as long as the run goes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.load import Load, LoadMeter
from workbench.adapters.host.sensors import GpuUsage
from workbench.base.vocabulary import StageName, Status
from workbench.engine.records.peaks import GpuPeak, Peaks
from workbench.engine.runs.context import RunContext

Figure = TypeVar("Figure", int, float)
_SAMPLE_SECONDS = 1.0
_STAGES_ON_GPUS = (StageName.SMOKE, StageName.TEST)


@contextmanager
def noting_peaks(context: RunContext) -> Iterator[None]:
    """Keep `peaks` in the record up to date. They are saved whenever the record is."""
    has_ended = threading.Event()

    def sample() -> None:
        gpus: list[Gpu] = []
        meter = LoadMeter(gpus, context.folder.path)
        while not has_ended.wait(_SAMPLE_SECONDS):
            load = meter.read()
            # A run that waits in a queue would note the load of those ahead of it.
            if context.record.status == Status.RUNNING:
                context.record.peaks = raised(context.record.peaks or Peaks(), load)
            if gpus != (used := _gpus_in_use(context)):
                gpus = used
                meter = LoadMeter(gpus, context.folder.path)

    def sample_while_possible() -> None:
        # The figures are an extra, and no reason for a run to fail.
        with suppress(OSError):
            sample()

    threading.Thread(target=sample_while_possible, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()


def _gpus_in_use(context: RunContext) -> list[Gpu]:
    """While a run builds, whatever is on its GPUs is someone else's."""
    stage = context.record.current_stage
    return context.plan.gpus if stage and stage.name in _STAGES_ON_GPUS else []


def raised(peaks: Peaks, load: Load) -> Peaks:
    """Return the peaks, each raised to this reading if that is higher."""
    gpus = {peak.index: peak for peak in peaks.gpus}
    for gpu, usage in load.gpus:
        gpus[gpu.index] = _raised_gpu(gpus.get(gpu.index, GpuPeak(gpu.index)), usage)
    cpu_percent = max(peaks.cpu_percent, load.host.cpu_percent)
    return Peaks(cpu_percent, max(peaks.memory_used, load.host.memory_used), list(gpus.values()))


def _raised_gpu(peak: GpuPeak, usage: GpuUsage) -> GpuPeak:
    return GpuPeak(
        peak.index,
        busy_percent=_higher(peak.busy_percent, usage.busy_percent),
        memory_used=_higher(peak.memory_used, usage.memory_used),
        watts=_higher(peak.watts, usage.watts),
        celsius=_higher(peak.celsius, usage.celsius),
    )


def _higher(one: Figure | None, other: Figure | None) -> Figure | None:
    return max((value for value in (one, other) if value is not None), default=None)
