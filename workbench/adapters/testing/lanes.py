"""How many test processes run at once, and which GPU each one sees."""

from collections.abc import Sequence

import msgspec

from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.masks import mask_for
from workbench.adapters.host.resources import GIB

# The amounts that upstream's ROCm CI allows for one test process.
_GPU_MEMORY_EACH = 2 * GIB
_RAM_EACH_ON_GPU = 6 * GIB
_RAM_EACH_ON_CPU = 3 * GIB
_MOST_PER_GPU = 4


class Lane(msgspec.Struct, frozen=True):
    """A place for one test process at a time."""

    name: str
    variables: dict[str, str] = {}


def plan_lanes(gpus: Sequence[Gpu], cores: int, memory: int, wanted: int | None = None) -> list[Lane]:
    """Return `wanted` lanes, or else as many as the cores, the RAM and the GPUs' memory allow."""
    ram_each = _RAM_EACH_ON_GPU if gpus else _RAM_EACH_ON_CPU
    count = wanted or max(1, min(cores, memory // ram_each))
    if not gpus:
        return [Lane(f"CPU {number}") for number in range(1, count + 1)]
    capacity = {gpu: wanted or _processes_that_fit(gpu) for gpu in gpus}
    lanes = []
    # Every GPU gets a first process before any gets a second.
    for number in range(1, max(capacity.values()) + 1):
        for gpu in gpus:
            if number <= capacity[gpu]:
                name = f"GPU {gpu.index}" if number == 1 else f"GPU {gpu.index}.{number}"
                lanes.append(Lane(name, mask_for([gpu.device])))
    return lanes[:count]


def _processes_that_fit(gpu: Gpu) -> int:
    return max(1, min(_MOST_PER_GPU, gpu.memory // _GPU_MEMORY_EACH))


def lane_for_all(gpus: Sequence[Gpu]) -> Lane:
    """Return the lane whose process sees all of these GPUs at once."""
    return Lane("all GPUs", mask_for([gpu.device for gpu in gpus]))
