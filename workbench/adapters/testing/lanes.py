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
    count = wanted or max(1, min(cores, memory // (_RAM_EACH_ON_GPU if gpus else _RAM_EACH_ON_CPU)))
    if not gpus:
        return [Lane(f"CPU {number + 1}") for number in range(count)]
    room = {gpu: wanted or max(1, min(_MOST_PER_GPU, gpu.memory // _GPU_MEMORY_EACH)) for gpu in gpus}
    # Every GPU gets a first process before any gets a second.
    places = [(turn, gpu) for turn in range(max(room.values())) for gpu in gpus if turn < room[gpu]]
    return [
        Lane(f"GPU {gpu.index}" + (f".{turn + 1}" if turn else ""), mask_for([gpu.device]))
        for turn, gpu in places[:count]
    ]


def lane_for_all(gpus: Sequence[Gpu]) -> Lane:
    return Lane("all GPUs", mask_for([gpu.device for gpu in gpus]))
