"""Reading the .xplane.pb that JAX's profiler writes. It has a plane for each device, and a line for each stream."""

from collections import defaultdict
from functools import cache
from typing import Any

from google.protobuf.message import DecodeError

from workbench.features.trace.recording import END_OF, STREAM, CpuEvent, Damaged, Foreign, Label, Launches, Recording
from workbench.features.trace.xplane_schema import Space, Stat

_LABEL_STATS = ("hlo_op", "hlo_module", "name")
# The first plane's name comes within this many bytes.
_START = 64


def read_xplane(content: bytes) -> Recording:
    try:
        return _read_space(Space.FromString(content))
    except DecodeError:
        starts_right = b"/host:" in content[:_START] or b"/device:" in content[:_START]
        raise (Damaged if starts_right else Foreign) from None


def _read_space(space: Any) -> Recording:
    planes = [_Plane(plane) for plane in space.planes]
    if not any(plane.name.startswith(("/host:", "/device:")) for plane in planes):
        raise Foreign
    recording = Recording()
    recording.warnings = [f"The profiler says: {_text(words)}" for words in (*space.errors, *space.warnings)]
    for plane in planes:
        if plane.name.startswith("/device:GPU"):
            recording.gpus[plane.name] = plane.launches()
    if not recording.has_gpu_kernels:
        for plane in planes:
            if plane.name.startswith("/host:"):
                plane.add_cpu_operations(recording)
    return recording


class _Plane:
    """Its loops run once for each of millions of events, so they leave the decoding of stats to a cache."""

    def __init__(self, plane: Any) -> None:
        self.name = _text(plane.name)
        self._lines = plane.lines
        self._event_names = {entry.id: _text(entry.metadata.name) for entry in plane.event_names}
        self._stat_names = {entry.id: _text(entry.metadata.name) for entry in plane.stat_names}

    def launches(self) -> Launches:
        wanted = self._starts_of(*_LABEL_STATS)
        describe = cache(self._describe)
        launches: Launches = defaultdict(list)
        for line in self._lines:
            if _text(line.name).startswith(STREAM):
                for event in line.events:
                    label, _ = describe(event.name_id, *[stat for stat in event.stats[:] if stat.startswith(wanted)])
                    launches[label].append(event.duration_ps)
        return launches

    def add_cpu_operations(self, recording: Recording) -> None:
        wanted = self._starts_of(*_LABEL_STATS, "device_ordinal")
        run_id = self._starts_of("run_id")
        describe = cache(self._describe)
        ends = {key: name.removeprefix(END_OF) for key, name in self._event_names.items() if name.startswith(END_OF)}
        for line in self._lines:
            origin = line.timestamp_ns * 1000
            thread: list[CpuEvent] = []
            for event in line.events:
                if event.name_id in ends:
                    recording.cpu_ends[ends[event.name_id]].append(origin + event.offset_ps)
                    continue
                stats = event.stats[:]
                label, device = describe(event.name_id, *[stat for stat in stats if stat.startswith(wanted)])
                if label.op and label.name == label.op:
                    thread.append((origin + event.offset_ps, event.duration_ps, label, device))
                    recording.cpu_runs[label.module].update([stat for stat in stats if stat.startswith(run_id)])
            recording.cpu_threads.append(thread)

    def _starts_of(self, *names: str) -> tuple[bytes, ...]:
        """Return the bytes with which the stats of these names begin."""
        return tuple(Stat(name_id=key).SerializeToString() for key, name in self._stat_names.items() if name in names)

    def _describe(self, name_id: int, *encoded_stats: bytes) -> tuple[Label, str]:
        """Return an event's label, and its device if it is on the CPU."""
        stats = {self._stat_names.get(stat.name_id): self._value(stat) for stat in map(Stat.FromString, encoded_stats)}
        label = Label(self._event_names.get(name_id, ""), *(stats.get(name, "") for name in _LABEL_STATS))
        return label, stats.get("device_ordinal", "")

    def _value(self, stat: Any) -> str:
        if stat.text_id:
            return self._stat_names.get(stat.text_id, "")
        number = stat.signed or stat.unsigned
        return str(number) if number else _text(stat.text)


def _text(encoded: bytes) -> str:
    return encoded.decode(errors="replace")
