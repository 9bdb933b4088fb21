"""Following the machine's load for as long as a widget is on screen."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.widget import Widget

from workbench.base.settings import Home
from workbench.tui.poller import Poller

if TYPE_CHECKING:
    from workbench.adapters.host.load import Load, LoadMeter

_SECONDS = 1
_READINGS_KEPT = 120
# The first page is drawn before rocminfo is started.
_FIRST_READING_SECONDS = 0.3


class LoadWatch:
    def __init__(self, owner: Widget, home: Home, on_reading: Callable[[], object]) -> None:
        """Make it once `owner` is mounted."""
        # Oldest first.
        self.readings: deque[Load] = deque(maxlen=_READINGS_KEPT)
        self._home = home
        self._on_reading = on_reading
        self._meter: LoadMeter | None = None
        poller = Poller(owner, self._read, self._take)
        owner.set_timer(_FIRST_READING_SECONDS, poller.refresh)
        poller.repeat(_SECONDS, only_while=lambda: owner.screen.is_active)

    def _read(self) -> "Load":
        # They bring psutil, which the first screen does without.
        from workbench.adapters.host.detect import detect_gpus
        from workbench.adapters.host.load import LoadMeter
        from workbench.adapters.host.rocm import find_rocm

        if self._meter is None:
            self._meter = LoadMeter(detect_gpus(find_rocm()).gpus, self._home.build)
        return self._meter.read()

    def _take(self, load: "Load") -> None:
        self.readings.append(load)
        self._on_reading()
