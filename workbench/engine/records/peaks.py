"""The highest load of the machine while a run was going. Other programs' share of it is included."""

import msgspec

from workbench.base.text import memory_size


class GpuPeak(msgspec.Struct, frozen=True):
    """A figure is None if the driver never gave it."""

    index: int
    busy_percent: int | None = None
    memory_used: int | None = None
    watts: float | None = None
    celsius: float | None = None


class Peaks(msgspec.Struct, frozen=True):
    cpu_percent: float = 0.0
    memory_used: int = 0
    gpus: list[GpuPeak] = []

    def summary(self) -> str:
        """Return words such as "CPU 96%, RAM 40 GiB; GPU 100%, 150 GiB, 700 W, 71 °C", with the highest of any GPU."""
        words = f"CPU {self.cpu_percent:.0f}%, RAM {memory_size(self.memory_used)}"
        figures = []
        if loads := [gpu.busy_percent for gpu in self.gpus if gpu.busy_percent is not None]:
            figures.append(f"{max(loads)}%")
        if memories := [gpu.memory_used for gpu in self.gpus if gpu.memory_used is not None]:
            figures.append(memory_size(max(memories)))
        if powers := [gpu.watts for gpu in self.gpus if gpu.watts is not None]:
            figures.append(f"{max(powers):.0f} W")
        if temperatures := [gpu.celsius for gpu in self.gpus if gpu.celsius is not None]:
            figures.append(f"{max(temperatures):.0f} °C")
        return f"{words}; GPU {', '.join(figures)}" if figures else words
