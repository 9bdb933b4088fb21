"""Made-up profiles in both of JAX's formats. The protobuf is written without the product's schema."""

import gzip
import json
from collections import defaultdict
from typing import NamedTuple


class Launch(NamedTuple):
    name: str
    microseconds: float
    op: str = ""
    scope: str = ""
    module: str = "jit_step"
    plane: str = "/device:GPU:0"
    line: str = "Stream #1(Kernel)"
    start: float = 0
    run: int = 0

    def stats(self, number):
        named = {"hlo_op": self.op, "hlo_module": self.module, "name": self.scope} if self.op else {}
        stats = {
            "correlation_id": number + 1,
            "kernel_details": "grid:8,1,1 block:256,1,1",
            **named,
            "run_id": self.run,
        }
        return {name: value for name, value in stats.items() if value}


def fusion(op, microseconds, scope="", **more):
    return Launch(f"{op.replace('.', '_')}.kd", microseconds, op, scope, **more)


def _varint(number):
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _by_plane_and_line(launches):
    planes = defaultdict(lambda: defaultdict(list))
    for number, launch in enumerate(launches):
        planes[launch.plane][launch.line].append((launch, launch.stats(number)))
    return planes


def _plane(name, lines):
    event_ids = defaultdict(lambda: len(event_ids) + 1)
    # Ids from 128 on take two bytes.
    stat_ids = defaultdict(lambda: len(stat_ids) + 125)

    def event(launch, stats):
        times = _field(2, round(launch.start * 1e6)) + _field(3, round(launch.microseconds * 1e6))
        parts = [_field(1, event_ids[launch.name]), times]
        for key, value in stats.items():
            encoded = _field(3, value) if isinstance(value, int) else _field(7, stat_ids[value])
            parts.append(_field(4, _field(1, stat_ids[key]) + encoded))
        return _field(4, b"".join(parts))

    parts = [_field(2, name)]
    parts += [_field(3, _field(2, line) + b"".join(event(*each) for each in events)) for line, events in lines.items()]
    for number, ids in ((4, event_ids), (5, stat_ids)):
        parts += [_field(number, _field(1, key) + _field(2, _field(2, text))) for text, key in ids.items()]
    return _field(1, b"".join(parts))


def as_xplane(launches):
    planes = {"/device:GPU:7": {}, **_by_plane_and_line(launches)}
    return b"".join(_plane(name, lines) for name, lines in planes.items())


def as_json(launches):
    events = []
    for pid, (plane, lines) in enumerate(_by_plane_and_line(launches).items()):
        events.append({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": plane}})
        for tid, (line, members) in enumerate(lines.items()):
            events.append({"ph": "M", "pid": pid, "tid": tid, "name": "thread_name", "args": {"name": line}})
            for launch, stats in members:
                arguments = {key: str(value) for key, value in stats.items()}
                times = {"ts": launch.start, "dur": launch.microseconds}
                events.append({"ph": "X", "pid": pid, "tid": tid, **times, "name": launch.name, "args": arguments})
    return json.dumps({"displayTimeUnit": "ns", "traceEvents": [*events, {}]}, separators=(",", ":")).encode()


def write_profile(path, launches):
    """Write the format that the name stands for, and return the path."""
    content = as_xplane(launches) if path.suffix == ".pb" else as_json(launches)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
    return path
