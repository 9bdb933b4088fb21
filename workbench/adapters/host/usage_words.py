"""A GPU's usage in words, the same on the command line and in the app."""

from typing import NamedTuple

from workbench.adapters.host.sensors import GpuUsage
from workbench.base.text import memory_size

PARTITION_NOTE = "A partition shows the load, memory, power and temperature of its whole card."
_UNKNOWN = "–"


class UsageWords(NamedTuple):
    load: str
    memory: str
    power: str
    temperature: str
    users: str


def usage_words(usage: GpuUsage) -> UsageWords:
    load = _UNKNOWN if usage.busy_percent is None else f"{usage.busy_percent}%"
    return UsageWords(
        load="asleep" if usage.is_asleep else load,
        memory=share_in_words(usage.memory_used, usage.memory_total),
        power=_UNKNOWN if usage.watts is None else f"{usage.watts:.0f} W",
        temperature=_UNKNOWN if usage.celsius is None else f"{usage.celsius:.0f} °C",
        users=", ".join(f"{process.label()} {memory_size(process.memory)}" for process in usage.processes),
    )


def share_in_words(used: int | None, total: int | None) -> str:
    """Return bytes of a total, such as "118/192 GiB"."""
    if used is None or not total:
        return _UNKNOWN
    return f"{memory_size(used).removesuffix(' GiB')}/{memory_size(total)}"
