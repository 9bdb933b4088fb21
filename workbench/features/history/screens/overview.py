"""The top of a run's page: its stages, and then its progress or how it ended."""

from rich.text import Text

from workbench.adapters.offline.compiled import NOTHING_RAN
from workbench.base.reports.blocks import Report
from workbench.base.text import MARKS, duration
from workbench.engine.records.record import Record, Stage
from workbench.engine.records.summary import progress_line
from workbench.tui.host import Hosted
from workbench.tui.reports import paint_lines
from workbench.tui.widgets.changing_text import ChangingText

_TALL_TERMINAL = 36


class Overview(Hosted, ChangingText):
    def __init__(self) -> None:
        super().__init__(id="overview")
        self._shown = Text()

    @property
    def is_tall(self) -> bool:
        return self.app.size.height >= _TALL_TERMINAL

    def show_run(self, record: Record, digest: Report) -> None:
        """`digest` says how the run ended, once it has."""
        width = self.screen.size.width - 2
        lines = [self._title(record), Text("  ").join(map(self._stage, record.stages))]
        if record.is_live:
            lines += [self._progress_bar(record), *self._current_work(record)]
        else:
            lines += paint_lines(self.host.paint, digest)
        for line in lines:
            # A cause may take a second row, since it is what the user came for.
            line.truncate(width if record.is_live else 2 * width - 12, overflow="ellipsis")
        text = Text("\n").join(lines)
        if text != self._shown:
            # While the run is live the height stays the same, and a new layout would delay the user's keys.
            keeps_height = record.is_live and text.plain.count("\n") == self._shown.plain.count("\n")
            self.update(text, layout=not keeps_height)
            self._shown = text

    def _title(self, record: Record) -> Text:
        return self.host.paint(
            (f"{record.mark} Run {record.id} {record.status}", record.status),
            ("" if record.executed else f"  offline, {NOTHING_RAN}", "warning"),
            f"  {duration(record.elapsed())}  ",
            (record.sources_label(), "muted"),
        )

    def _stage(self, stage: Stage) -> Text:
        took = f" {duration(stage.seconds)}" if stage.seconds else ""
        return self.host.paint((f"{MARKS[stage.status]} {stage.name}", stage.status), (took, "muted"))

    def _progress_bar(self, record: Record) -> Text:
        progress = record.progress
        length = max(10, self.screen.size.width // 4)
        filled = length * progress.done // progress.total if progress and progress.total else 0
        return self.host.paint(
            ("█" * filled, "primary"), ("░" * (length - filled), "muted"), f" {progress_line(record)}"
        )

    def _current_work(self, record: Record) -> list[Text]:
        """Return what the run is doing now, always in the same number of lines."""
        lines = []
        if record.tests and record.tests.by_outcome():
            lines.append(record.tests.summary())
        if record.command and record.command.training:
            lines.append(record.command.summary())
        if record.progress:
            lines += record.progress.lines
        count = 8 if self.is_tall else 3
        while len(lines) < count:
            lines.append("")
        return [self.host.paint((line.strip(), "muted")) for line in lines[:count]]
