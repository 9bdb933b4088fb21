"""What a live run is doing this second: the files that compile, or the test on each GPU, and the machine's load."""

import math
import os
import time
from collections.abc import Sequence

from rich.text import Text
from textual.containers import Horizontal

from workbench.adapters.bazel.output import RunningAction, actions_at_once, running_actions
from workbench.base.text import one_line
from workbench.base.vocabulary import StageName
from workbench.engine.records.record import Record
from workbench.tui.drawing import keep_end, meter, spread
from workbench.tui.host import Hosted
from workbench.tui.widgets.drawn import Drawn
from workbench.tui.widgets.load_meters import LoadMeters

# Bazel's list changes many times a second, and the log below must not jump with it.
_SECONDS_BEFORE_SHRINKING = 3
_BORDER = 2


def lanes_by_device(lines: Sequence[str]) -> dict[str, list[str]]:
    """Return the tests that each GPU is running, from lines such as "GPU 0.2: tests/a_test.py::test_x"."""
    lanes: dict[str, list[str]] = {}
    for line in lines:
        lane, _, test = line.partition(": ")
        lanes.setdefault(lane.partition(".")[0], []).append(test)
    return dict(sorted(lanes.items(), key=lambda lane: (len(lane[0]), lane[0])))


class Activity(Hosted, Horizontal):
    def __init__(self, record: Record) -> None:
        self._now = Drawn(self._draw, id="now", classes="box")
        self._load = LoadMeters(id="run-load")
        super().__init__(self._now, self._load, id="activity")
        self._load.border_title = "Load"
        self.edited_files: list[str] = []
        self._record = record
        self._line_count = 1
        self._last_full_at = 0.0

    def show_run(self, record: Record) -> None:
        self._record = record
        # This machine's load says nothing of a run on another.
        self._load.display = record.host == os.uname().nodename
        self._now.border_title = self.host.paint(self._title())
        most = 8 if self.screen.has_class("-tall") else 4
        self._make_room(min(max(len(self._entries(self._now.size.width)), 1), most))
        self._now.redraw()

    def _make_room(self, line_count: int) -> None:
        now = time.monotonic()
        if line_count >= self._line_count or now - self._last_full_at > _SECONDS_BEFORE_SHRINKING:
            self._last_full_at = now
            if line_count != self._line_count:
                self._line_count = line_count
                self.styles.height = line_count + _BORDER

    @property
    def _status(self) -> list[str]:
        return self._record.progress.lines if self._record.progress else []

    def _actions(self) -> list[RunningAction]:
        stage = self._record.current_stage
        return running_actions(self._status) if stage and stage.name == StageName.BUILD else []

    def _title(self) -> str:
        record = self._record
        if actions := self._actions():
            return f"Building, {max(actions_at_once(self._status), len(actions))} at once"
        if record.tests:
            return f"Testing: {record.tests.summary().replace('not run', 'to go')}"
        return "Now"

    def _entries(self, width: int) -> list[Text]:
        record = self._record
        if actions := self._actions():
            return [self._draw_action(action, actions[0].seconds, width) for action in actions]
        if record.tests and self._status:
            return [self._draw_lane(device, tests, width) for device, tests in lanes_by_device(self._status).items()]
        lines = [record.command.summary()] if record.command and record.command.training else []
        return [self.host.paint((one_line(line), "muted")) for line in [*lines, *self._status] or [record.outcome()]]

    def _draw(self, width: int, height: int) -> list[Text]:
        entries = self._entries(width)
        if len(entries) <= height or not self._record.tests:
            return entries
        # Every GPU keeps its lane, so they go side by side.
        room = width // math.ceil(len(entries) / height)
        entries = self._entries(room - 1)
        for entry in entries:
            entry.truncate(room, pad=True)
        return [Text().join(entries[row::height]) for row in range(height)]

    def _draw_action(self, action: RunningAction, longest: int, width: int) -> Text:
        is_edited = any(path in action.what for path in self.edited_files)
        right = self.host.paint(("your edit " if is_edited else "", "accent"))
        right += meter(self.host, action.seconds / max(longest, 10), width // 6)
        right += self.host.paint(f" {action.seconds:>3}s")
        what = keep_end(one_line(action.what).removeprefix("Compiling "), width - right.cell_len - 1)
        return spread(self.host.paint(what), right, width)

    def _draw_lane(self, device: str, tests: list[str], width: int) -> Text:
        line = self.host.paint((f"{device} ", "primary"))
        loads = self._load.readings[-1].gpus if self._load.readings else []
        busy = next((usage.busy_percent for gpu, usage in loads if device == f"GPU {gpu.index}"), None)
        if device.startswith("GPU") and loads:
            line += meter(self.host, (busy or 0) / 100, max(width // 12, 1)) + Text(" ")
        others = f" +{len(tests) - 1}" if len(tests) > 1 else ""
        test = keep_end(one_line(tests[0]).removeprefix("tests/"), width - line.cell_len - len(others))
        return line + self.host.paint(test, (others, "muted"))
