"""Live meters of the GPUs, the CPUs, the memory and the disk, in as many lines as there is room for."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.sensors import GpuUsage
from workbench.adapters.host.usage_words import share_in_words, usage_words
from workbench.base.reports.sparkline import sparkline
from workbench.base.text import counted, memory_size, size
from workbench.tui.drawing import meter
from workbench.tui.host import Hosted
from workbench.tui.load_watch import LoadWatch
from workbench.tui.painter import Painter
from workbench.tui.widgets.drawn import Drawn

if TYPE_CHECKING:
    from workbench.adapters.host.load import HostLoad, Load

HOST_LINES = 3
_LABEL = 8
_FIGURE = 13
_NEARLY_FULL = 0.9
_WIDTH_FOR_POWER = 48
_WIDTH_FOR_USERS = 68

GpuLoads = Sequence[tuple[Gpu, GpuUsage]]


class LoadMeters(Hosted, Drawn):
    def __init__(self, *, id: str, sets_own_height: bool = False) -> None:
        super().__init__(self._lines_for, id=id, classes="box")
        self._sets_own_height = sets_own_height
        self.readings: Sequence[Load] = ()

    def on_mount(self) -> None:
        self.readings = LoadWatch(self, self.host.home, self._show_reading).readings

    def _show_reading(self) -> None:
        if self._sets_own_height:
            self.want_lines(max(len(self.readings[-1].gpus), 1) + HOST_LINES)
        self.redraw()

    def _lines_for(self, width: int, height: int) -> list[Text]:
        if not self.readings:
            return []
        load = self.readings[-1]
        if height == 1:
            return [_in_one_line(self.host, load.host, load.gpus)]
        if height > HOST_LINES or (height == HOST_LINES and not load.gpus):
            lines = host_lines(self.host, self.readings, width)
        else:
            lines = [_in_one_line(self.host, load.host, [])]
        return _gpu_lines(self.host, load.gpus, width, height - len(lines)) + lines


def fullness(painter: Painter, used: int | None, total: int | None, width: int) -> Text:
    """Return a meter of memory or a disk, which turns amber when little is left."""
    share = used / total if used and total else 0
    return meter(painter, share, width, "warning" if share > _NEARLY_FULL else "primary")


def history(painter: Painter, percents: Sequence[float], width: int) -> Text:
    return painter.paint((sparkline(percents[-width:], top=100).rjust(width, "▁"), "primary"))


def host_lines(painter: Painter, readings: Sequence["Load"], width: int) -> list[Text]:
    host = readings[-1].host
    room = max(width - _LABEL - _FIGURE - 1, 1)
    rows = [
        ("CPU", history(painter, [load.host.cpu_percent for load in readings], room), _cpu_words(host)),
        (
            "RAM",
            fullness(painter, host.memory_used, host.memory_total, room),
            share_in_words(host.memory_used, host.memory_total),
        ),
        (
            "Disk",
            fullness(painter, host.disk_total - host.disk_free, host.disk_total, room),
            f"{size(host.disk_free)} free",
        ),
    ]
    return [_label(painter, name) + drawn + painter.paint(f" {figure:>{_FIGURE}}") for name, drawn, figure in rows]


def _cpu_words(host: "HostLoad") -> str:
    return f"{host.cpu_percent:.0f}% of {host.cores}"


def _label(painter: Painter, name: str) -> Text:
    return painter.paint((name.ljust(_LABEL), "muted"))


def _in_one_line(painter: Painter, host: "HostLoad", gpus: GpuLoads) -> Text:
    line = painter.paint(("GPU ", "muted"), (_levels(gpus), "primary"), "  ") if gpus else Text()
    line += painter.paint(
        ("CPU ", "muted"), f"{host.cpu_percent:.0f}%  ", ("RAM ", "muted"), memory_size(host.memory_used)
    )
    return line + painter.paint(("  Disk ", "muted"), f"{size(host.disk_free)} free")


def _levels(gpus: GpuLoads) -> str:
    return sparkline([usage.busy_percent or 0 for _gpu, usage in gpus], top=100)


def _gpu_lines(painter: Painter, gpus: GpuLoads, width: int, height: int) -> list[Text]:
    """Return a line for each GPU, or for each group of them where there are too few lines."""
    if height < 1:
        return []
    if not gpus:
        return [_label(painter, "GPU") + painter.paint(("none found", "muted"))]
    together = math.ceil(len(gpus) / height)
    groups = [gpus[first : first + together] for first in range(0, len(gpus), together)]
    return [_group_line(painter, group, width, together) for group in groups]


def _group_line(painter: Painter, group: GpuLoads, width: int, together: int) -> Text:
    """Of several GPUs, this draws each one's load, and gives the figures of the fullest."""
    first, last = group[0][0].index, group[-1][0].index
    usages = [usage for _gpu, usage in group]
    usage = max(usages, key=lambda usage: (not usage.is_asleep, usage.memory_used or 0))
    words = usage_words(usage)
    line = _label(painter, f"GPU {first}" if first == last else f"GPU {first}-{last}")
    if usage.is_asleep:
        return line + painter.paint(("asleep", "muted"))
    if together > 1:
        line += painter.paint((f"{_levels(group):{together}} ", "primary"))
    else:
        line += meter(painter, (usage.busy_percent or 0) / 100, width // 8) + painter.paint(f" {words.load:>4} ")
    figures = painter.paint(f" {words.memory:>11}")
    if width >= _WIDTH_FOR_POWER:
        figures += painter.paint((f" {words.power:>5} {words.temperature:>6}", "muted"))
    if width >= _WIDTH_FOR_USERS:
        figures += painter.paint((f"  {_users(usages):12.12}", "accent"))
    room = max(width - line.cell_len - figures.cell_len, 0)
    return line + fullness(painter, usage.memory_used, usage.memory_total, room) + figures


def _users(usages: list[GpuUsage]) -> str:
    processes = [process for usage in usages for process in usage.processes]
    names = ",".join(dict.fromkeys(process.user for process in processes if process.user))
    return names or (counted(len(processes), "user") if processes else "")
