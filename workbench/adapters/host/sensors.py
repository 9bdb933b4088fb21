"""What each GPU is doing just now, read from the files of the amdgpu driver. This needs no ROCm."""

import os
import pwd
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.adapters.host import kfd
from workbench.adapters.host.gpu import Gpu

# Where /sys and /proc are.
ROOT = Path("/")
_PROCESSES = "sys/class/kfd/kfd/proc"
# The kernel gives the host's own PID namespace this number.
_HOSTS_PID_NAMESPACE = "pid:[4026531836]"
# The low bits of a node's `location_id` hold its partition's number.
_PARTITION_BITS = 0b111


class GpuProcess(msgspec.Struct, frozen=True):
    """`pid` is the host's. Inside a container it can't be looked up, so `name` and `user` are then empty."""

    pid: int
    memory: int
    name: str = ""
    user: str = ""

    def label(self) -> str:
        return f"{self.user} {self.name} ({self.pid})" if self.name else f"process {self.pid}"


class GpuUsage(msgspec.Struct, frozen=True):
    """A figure is None where the driver does not give it. Memory is in bytes."""

    busy_percent: int | None = None
    memory_used: int | None = None
    memory_total: int | None = None
    watts: float | None = None
    watts_limit: float | None = None
    celsius: float | None = None
    is_asleep: bool = False
    # The sensors of a partition are those of its whole card. Its processes are its own.
    is_partition: bool = False
    processes: list[GpuProcess] = []


class _Place(NamedTuple):
    """Where the driver keeps one GPU's figures."""

    device: Path
    gpu_id: int | None
    is_partition: bool


class Sensors:
    """Finds the files of these GPUs once, and then reads them as often as it is asked to."""

    def __init__(self, gpus: Sequence[Gpu]) -> None:
        nodes = [number for number, _gpu in kfd.read_topology(ROOT)] if gpus else []
        cards = _nodes_by_card() if nodes else {}
        uuids = [kfd.uuid_of(kfd.node_properties(ROOT, node)) for node in nodes]
        positions = [_position_of(gpu, uuids) for gpu in gpus]
        self._places = [None if position is None else _place_of(nodes[position], cards) for position in positions]

    def read(self) -> list[GpuUsage]:
        """Return the usage of each GPU, in the order in which they were given."""
        places = [place for place in self._places if place]
        by_card = {device: _read_card(device) for device in {place.device for place in places}}
        folders = list((ROOT / _PROCESSES).glob("[0-9]*")) if places else []
        return [_usage_at(place, by_card[place.device], folders) if place else GpuUsage() for place in self._places]


def _position_of(gpu: Gpu, uuids: list[str]) -> int | None:
    """Return a GPU's place in the driver's list. Its `device` is that place, or the start of its UUID."""
    for position, uuid in enumerate(uuids):
        is_its_uuid = gpu.device.upper().startswith("GPU-") and uuid.upper().startswith(gpu.device.upper())
        if is_its_uuid or gpu.device == str(position):
            return position
    return None


def _nodes_by_card() -> dict[tuple[int, int], list[int]]:
    """Return the nodes of each card, first partition first, with those that a container was not given."""
    cards: dict[tuple[int, int], list[int]] = {}
    for node in kfd.node_numbers(ROOT):
        properties = kfd.node_properties(ROOT, node)
        if properties.get("simd_count") and "location_id" in properties:
            address = (properties.get("domain", 0), properties["location_id"] & ~_PARTITION_BITS)
            cards.setdefault(address, []).append(node)
    return cards


def _place_of(node: int, cards: dict[tuple[int, int], list[int]]) -> _Place:
    partitions = next((nodes for nodes in cards.values() if node in nodes), [node])
    # Only a card's first partition has its sensors.
    minor = kfd.node_properties(ROOT, partitions[0]).get("drm_render_minor", 0)
    device = ROOT / f"sys/class/drm/renderD{minor}/device"
    return _Place(device, _number(ROOT / kfd.NODES / str(node) / "gpu_id"), is_partition=len(partitions) > 1)


def _usage_at(place: _Place, card: GpuUsage, process_folders: list[Path]) -> GpuUsage:
    processes = []
    for folder in process_folders:
        # A process has a file for each GPU that it can see, whether it uses that one or not.
        if memory := _number(folder / f"vram_{place.gpu_id}"):
            processes.append(_describe_process(int(folder.name), memory))
    processes.sort(key=lambda process: process.memory, reverse=True)
    return msgspec.structs.replace(card, is_partition=place.is_partition, processes=processes)


def _read_card(device: Path) -> GpuUsage:
    if _text(device / "power/runtime_status") == "suspended":
        # A sensor of a sleeping card refuses to be read, or on older kernels wakes the card.
        return GpuUsage(is_asleep=True)
    hwmon = next((device / "hwmon").glob("hwmon*"), device / "hwmon")
    pool = _memory_pool(device)
    return GpuUsage(
        busy_percent=_number(device / "gpu_busy_percent"),
        memory_used=_number(device / f"mem_info_{pool}_used"),
        memory_total=_number(device / f"mem_info_{pool}_total"),
        watts=_first_of(hwmon, ("power1_input", "power1_average"), per_unit=1_000_000),
        watts_limit=_first_of(hwmon, ("power1_cap",), per_unit=1_000_000),
        # The junction's is the one that throttles. Small APUs have only the edge's.
        celsius=_first_of(hwmon, ("temp2_input", "temp1_input"), per_unit=1000),
    )


def _memory_pool(device: Path) -> str:
    """Return "vram", or "gtt" for an APU, which computes in the host's memory."""
    vram = _number(device / "mem_info_vram_total")
    if vram is None:
        return "gtt"
    # A discrete card may have less VRAM than GTT too, but it has a figure for its memory's traffic.
    is_apu = not os.path.exists(device / "mem_busy_percent")
    return "gtt" if is_apu and vram < (_number(device / "mem_info_gtt_total") or 0) else "vram"


def _describe_process(pid: int, memory: int) -> GpuProcess:
    folder = ROOT / "proc" / str(pid)
    with suppress(OSError):
        if os.readlink(ROOT / "proc/self/ns/pid") == _HOSTS_PID_NAMESPACE:
            return GpuProcess(pid, memory, _text(folder / "comm"), _user_name(folder.stat().st_uid))
    return GpuProcess(pid, memory)


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def _first_of(folder: Path, names: Sequence[str], per_unit: int) -> float | None:
    for name in names:
        if (value := _number(folder / name)) is not None:
            return value / per_unit
    return None


def _number(path: Path) -> int | None:
    text = _text(path)
    return int(text) if text.isascii() and text.isdigit() else None


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors="replace").strip()
    except OSError:
        # The driver answers EBUSY, EPERM or EOPNOTSUPP for a sensor that it can't read just now.
        return ""
