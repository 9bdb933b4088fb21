"""A live table of the GPUs."""

from collections.abc import Sequence

from rich.text import Text

from workbench.adapters.host.load import Load
from workbench.adapters.host.usage_words import PARTITION_NOTE, usage_words
from workbench.tui.widgets.load_meters import fullness, history
from workbench.tui.widgets.table_rows import Column, TableRows, column_widths

_HISTORY = Column("Load", 5, grows=1)
_MEMORY = Column("Memory", 6, grows=1)
_COLUMNS = [
    Column("GPU", 3, is_right_aligned=True),
    Column("Card", 8, shown_from=100),
    Column("Target", 7),
    _HISTORY,
    Column("", 6, is_right_aligned=True),
    _MEMORY,
    Column("", 11, is_right_aligned=True),
    Column("Power", 5, is_right_aligned=True),
    Column("Temp", 6, is_right_aligned=True),
    Column("Used by", 14, grows=2),
]
_HEADS_AND_BORDER = 3


class GpuTable(TableRows[int]):
    """Its items are places in a reading's list of GPUs."""

    def __init__(self) -> None:
        super().__init__(_COLUMNS, self._cells_of, id="gpus", classes="box", empty="Looking…")
        self.border_title = "GPUs"
        self._readings: Sequence[Load] = ()

    def show_readings(self, readings: Sequence[Load]) -> None:
        self._readings = readings
        count = len(readings[-1].gpus)
        if count != len(self.items):
            self.styles.height = count + _HEADS_AND_BORDER
        self.show(range(count), empty="No AMD GPU was found.")

    def on_rows_highlighted(self) -> None:
        """Say all of the current GPU that its row has no room for."""
        if self.current is not None:
            gpu, usage = self._readings[-1].gpus[self.current]
            words = [gpu.name, usage_words(usage).users, PARTITION_NOTE if usage.is_partition else ""]
            self.border_subtitle = self.host.paint(" · ".join(filter(None, words)))

    def _cells_of(self, place: int) -> list[Text]:
        paint = self.host.paint
        gpu, usage = self._readings[-1].gpus[place]
        words = usage_words(usage)
        widths = dict(zip(_COLUMNS, column_widths(_COLUMNS, self.scrollable_content_region.width), strict=True))
        percents = [load.gpus[place][1].busy_percent or 0 for load in self._readings]
        return [
            paint(str(gpu.index)),
            paint(gpu.name.removeprefix("AMD ").removeprefix("Instinct ")),
            paint((gpu.target, "primary")),
            history(self.host, percents, widths[_HISTORY]),
            paint((words.load, "muted" if usage.is_asleep else "")),
            fullness(self.host, usage.memory_used, usage.memory_total, widths[_MEMORY]),
            paint(words.memory),
            paint(words.power),
            paint(words.temperature),
            paint((words.users, "accent")),
        ]
