"""Reading a profile in Chrome's trace format, as JAX writes it beside the .xplane.pb, and as PyTorch does."""

from collections import defaultdict
from functools import cache

import msgspec

from workbench.features.trace.recording import END_OF, STREAM, CpuEvent, Damaged, Foreign, Label, Recording

_PICOSECONDS_IN_A_MICROSECOND = 1e6
_PYTORCH_GPU_EVENTS = frozenset({"kernel", "gpu_memcpy", "gpu_memset"})
# JAX writes no more events than this, and older releases no more than the first figure.
_LIMITS = (1_000_000, 5_000_000)

_Id = int | str


class _Arguments(msgspec.Struct, gc=False):
    name: _Id | None = ""
    long_name: str = ""
    hlo_op: str = ""
    hlo_module: str = ""
    run_id: _Id = ""
    device_ordinal: _Id = ""


class _Event(msgspec.Struct, gc=False):
    # "X" for an event with a duration, and "M" for one that names a process or a thread.
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: _Id = 0
    tid: _Id = 0
    ts: float = 0
    dur: float = 0
    args: _Arguments | None = None


class _Trace(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]


_NO_ARGUMENTS = _Arguments()


def read_trace_json(content: bytes) -> Recording:
    events = _decode(content)
    spans = [event for event in events if event.ph == "X"]
    recording = Recording()
    if len(spans) in _LIMITS:
        recording.warnings.append(f"JAX cuts its JSON at {len(spans):,} events. The .xplane.pb has them all.")
    try:
        _add_gpu_launches(recording, spans, [event for event in events if event.ph == "M"])
        if not recording.has_gpu_kernels:
            _add_cpu_operations(recording, spans)
    except (OverflowError, ValueError):
        # A time is infinite, or no number.
        raise Damaged from None
    return recording


def _decode(content: bytes) -> list[_Event]:
    try:
        trace = msgspec.json.decode(content, type=_Trace | list[_Event], strict=False)
    except (msgspec.ValidationError, RecursionError):
        raise Foreign from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise (Damaged if b'"traceEvents"' in content or b'"ph"' in content else Foreign) from None
    events: list[_Event] = trace.trace_events if isinstance(trace, _Trace) else trace
    if not isinstance(trace, _Trace) and not any(event.ph for event in events):
        raise Foreign
    return events


def _add_gpu_launches(recording: Recording, spans: list[_Event], namings: list[_Event]) -> None:
    gpus = {event.pid for event in namings if event.name == "process_name" and "/device:GPU" in _given_name(event)}
    streams = {(event.pid, event.tid) for event in namings if _given_name(event).startswith(STREAM)}
    recording.gpus = {str(pid): defaultdict(list) for pid in gpus}
    make_label = cache(Label)
    for event in spans:
        if (event.pid, event.tid) in streams or event.cat in _PYTORCH_GPU_EVENTS:
            arguments = event.args or _NO_ARGUMENTS
            name = arguments.long_name or event.name
            label = make_label(name, arguments.hlo_op, arguments.hlo_module, str(arguments.name or ""))
            launches = recording.gpus.setdefault(str(event.pid), defaultdict(list))
            launches[label].append(round(event.dur * _PICOSECONDS_IN_A_MICROSECOND))


def _add_cpu_operations(recording: Recording, spans: list[_Event]) -> None:
    threads: defaultdict[tuple[_Id, _Id], list[CpuEvent]] = defaultdict(list)
    make_label = cache(Label)
    for event in spans:
        start = round(event.ts * _PICOSECONDS_IN_A_MICROSECOND)
        arguments = event.args or _NO_ARGUMENTS
        if event.name.startswith(END_OF):
            recording.cpu_ends[event.name.removeprefix(END_OF)].append(start)
        elif arguments.hlo_op and arguments.hlo_op in (event.name, arguments.long_name):
            label = make_label(arguments.hlo_op, arguments.hlo_op, arguments.hlo_module)
            duration = round(event.dur * _PICOSECONDS_IN_A_MICROSECOND)
            threads[event.pid, event.tid].append((start, duration, label, str(arguments.device_ordinal)))
            if arguments.run_id:
                recording.cpu_runs[label.module].add(arguments.run_id)
    recording.cpu_threads = list(threads.values())


def _given_name(naming: _Event) -> str:
    return str((naming.args or _NO_ARGUMENTS).name)
