"""The time that each operation took on the CPU, where events nest and work moves between threads."""

from collections import defaultdict

from workbench.features.trace.recording import CpuEvent, Label, Launches, Recording


def cpu_launches(recording: Recording) -> dict[str, Launches]:
    """Return, by device, each operation's own time. That of a loop or a call leaves out the operations inside it."""
    by_op: defaultdict[str, list[CpuEvent]] = defaultdict(list)
    callers: set[Label] = set()
    for thread in recording.cpu_threads:
        for event in _without_inner_time(thread, callers):
            by_op[event[2].op].append(event)
    devices: defaultdict[str, Launches] = defaultdict(lambda: defaultdict(list))
    for op, events in by_op.items():
        events.sort()
        ends = sorted(recording.cpu_ends[op])
        has_ends = len(ends) == len(events)
        for index, (start, duration, label, device) in enumerate(events):
            if has_ends and label not in callers:
                # The event of an operation that hands its work to other threads is over long before the work is.
                duration = max(duration, ends[index] - start)
            devices[device][label].append(duration)
    return devices


def _without_inner_time(thread: list[CpuEvent], callers: set[Label]) -> list[CpuEvent]:
    """Return a thread's events, each less the time of those inside it. Those that hold others join `callers`."""
    events = sorted(thread, key=lambda event: (event[0], -event[1]))
    # The end and the place of each event that has begun and not yet ended, outermost first.
    going: list[tuple[int, int]] = []
    for index, (start, duration, _label, _device) in enumerate(events):
        while going and going[-1][0] <= start:
            going.pop()
        if going:
            outer_start, outer_duration, outer_label, outer_device = events[going[-1][1]]
            events[going[-1][1]] = (outer_start, max(outer_duration - duration, 0), outer_label, outer_device)
            callers.add(outer_label)
        going.append((start + duration, index))
    return events
