"""How busy the whole machine is: its CPUs, its memory, a disk and its GPUs."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec
import psutil

from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.sensors import GpuUsage, Sensors


class HostLoad(msgspec.Struct, frozen=True):
    """Memory and disk are in bytes. `cpu_percent` is 100 when every core is busy."""

    cores: int
    cpu_percent: float
    memory_used: int
    memory_total: int
    disk_free: int
    disk_total: int


class Load(msgspec.Struct, frozen=True):
    host: HostLoad
    gpus: list[tuple[Gpu, GpuUsage]]


class LoadMeter:
    """Each reading gives the CPUs' load since the reading before, or since the meter was made."""

    def __init__(self, gpus: Sequence[Gpu], folder: Path) -> None:
        """The disk is the one that `folder` is on, or will be on."""
        self._gpus = gpus
        self._sensors = Sensors(gpus)
        self._folder = next(path for path in (folder, *folder.parents) if path.exists())
        # psutil's own cpu_percent keeps this for each thread, and the app reads on a new one every time.
        self._cpu_seconds = _cpu_seconds()

    def read(self) -> Load:
        memory = psutil.virtual_memory()
        disk = shutil.disk_usage(self._folder)
        host = HostLoad(
            cores=psutil.cpu_count() or 1,
            cpu_percent=self._cpu_percent(),
            memory_used=memory.total - memory.available,
            memory_total=memory.total,
            disk_free=disk.free,
            disk_total=disk.total,
        )
        return Load(host, list(zip(self._gpus, self._sensors.read(), strict=True)))

    def _cpu_percent(self) -> float:
        earlier_busy, earlier_idle = self._cpu_seconds
        self._cpu_seconds = _cpu_seconds()
        busy = self._cpu_seconds[0] - earlier_busy
        idle = max(self._cpu_seconds[1] - earlier_idle, 0)
        return round(100 * busy / (busy + idle), 1) if busy > 0 else 0.0


def _cpu_seconds() -> tuple[float, float]:
    """Return how long the CPUs have been busy, and how long idle."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq, times.idle + times.iowait
