"""What one profile file holds, whatever its format."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

# A GPU's other lines, such as "XLA Ops" and "Steps", are derived from its streams and would count the time again.
STREAM = "Stream #"
# XLA's CPU runtime marks the moment at which an operation is done with an event of this name and the operation's.
END_OF = "end: "


class Label(NamedTuple):
    """What an event is of."""

    name: str
    op: str = ""
    module: str = ""
    scope: str = ""


# The duration of each launch. All times here are whole picoseconds.
Launches = defaultdict[Label, list[int]]
# An operation on a thread of the CPU: its start, its duration, its label and its device.
CpuEvent = tuple[int, int, Label, str]


@dataclass
class Recording:
    # By device. An idle GPU has no launches.
    gpus: dict[str, Launches] = field(default_factory=dict)
    cpu_threads: list[list[CpuEvent]] = field(default_factory=list)
    # By operation, the moments at which it was done.
    cpu_ends: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    # By module, the ids of its executions on the CPU.
    cpu_runs: defaultdict[str, set[object]] = field(default_factory=lambda: defaultdict(set))
    warnings: list[str] = field(default_factory=list)

    @property
    def has_gpu_kernels(self) -> bool:
        return any(self.gpus.values())


class Damaged(Exception):
    """The file is of this format, and can't be read to its end."""


class Foreign(Exception):
    """The file is of no format of profiles."""
