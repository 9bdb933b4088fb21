"""Home's panel on the selected run: its stages, what failed, and what changed since the run before."""

import statistics
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text

from workbench.adapters.testing.results import FAILURES
from workbench.base.errors import WorkbenchError
from workbench.base.measure.training import CURVES
from workbench.base.reports.blocks import Charts
from workbench.base.reports.sparkline import sparkline
from workbench.base.text import MARKS, counted, day_and_time, duration
from workbench.base.vocabulary import Outcome
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.records.run_report import run_digest
from workbench.engine.records.summary import training_curves
from workbench.features.compare.changes import Changes
from workbench.features.dashboard.listing import Row, StudyRow
from workbench.features.dashboard.story import Background, read_background
from workbench.tui.drawing import Hint, changed_file_lines, keep_end, key_hints
from workbench.tui.pipeline import pipeline_lines, progress_text
from workbench.tui.poller import Poller
from workbench.tui.reports import DrawnReport, paint_charts
from workbench.tui.run_account import Account, excerpt_lines, next_keys, read_account
from workbench.tui.widgets.pane import Fitted, Pane

_FILES_SHOWN = 8
_CHART_HEIGHT = 7
_FEWEST_RUNS_IN_TREND = 3
# A cell of a file's strip stands for several tests, and shows the first of these that one of them had.
_WORST_FIRST = (*FAILURES, Outcome.FLAKY, Outcome.KNOWN_FAILED, Outcome.NOT_RUN, Outcome.PASSED, Outcome.SKIPPED)
_CELLS = {Outcome.PASSED: "■", Outcome.SKIPPED: "·"}
_NO_RUN_YET = (
    "The story of the selected run shows here: its stages, what failed, and what changed since the run before."
)


class _Story(NamedTuple):
    record: Record
    background: Background
    # None while the run is live.
    account: Account | None


class StoryPane(Pane):
    def __init__(self) -> None:
        super().__init__(id="story")
        self._row: Row | None = None
        self._poller = Poller(self, self._read, self._show, self.show_failure)

    def show_row(self, row: Row | None, *, again: bool = False) -> None:
        """Tell the story of a row of the list. Unless `again`, one that is already told is left as it is."""
        if row == self._row and not again:
            return
        self._row = row
        paint = self.host.paint
        if row is None:
            self._set_title(Text(), [])
            self.update(paint((_NO_RUN_YET, "muted")))
        elif isinstance(row, StudyRow):
            self._set_title(paint(row.name.capitalize()), [Hint("space", "Unfold")])
            self.show_report(row.summary.report)
        elif isinstance(row.record, WorkbenchError):
            self._set_title(paint(f"Run {row.number}"), [])
            self.show_failure(row.record)
        self._poller.restart()

    def _set_title(self, title: Text, hints: list[Hint]) -> None:
        self.border_title = title
        self.border_subtitle = key_hints(self.host, *hints)

    def _read(self) -> _Story | None:
        row = self._row
        if row is None or isinstance(row, StudyRow) or isinstance(row.record, WorkbenchError):
            return None
        record = row.record
        account = None if record.is_live else read_account(RunFolder(self.host.home, record.id), record)
        return _Story(record, read_background(self.host.home, record), account)

    def _show(self, story: _Story | None) -> None:
        if story is None:
            return
        record = story.record
        when = f"  {day_and_time(record.created)}, {duration(record.elapsed())}"
        title = self.host.paint((f"{record.mark} Run {record.id} {record.status}", record.status), (when, "muted"))
        self._set_title(title, [Hint("enter", "Open"), Hint("L", "Load its recipe")])
        self.update(Fitted(partial(self._draw, story)))

    def _draw(self, story: _Story, width: int) -> Iterator[RenderableType]:
        record, background, account = story
        parts: list[list[RenderableType]] = [
            list(pipeline_lines(self.host, record, width)) if record.stages else [],
            self._ending(account, width) if account else [progress_text(self.host, record, width)],
            list(self._test_strips(background.outcomes, width)),
            list(self._changes(background.changes, width)) if background.changes else [],
            list(self._trends(background.alike)),
        ]
        for index, part in enumerate(filter(None, parts)):
            if index:
                yield Text()
            yield from part

    def _ending(self, account: Account, width: int) -> list[RenderableType]:
        summary = account.summary
        parts: list[RenderableType] = []
        if not summary.record.executed:
            parts.append(self.host.paint((summary.record.outcome(), "warning")))
        parts.append(DrawnReport(self.host, run_digest(summary, is_tall=True)))
        if summary.steps:
            charts = Charts(training_curves({"": summary.steps}, list(CURVES)), _CHART_HEIGHT)
            parts += [Text(), paint_charts(self.host.paint, charts, width)]
        if account.excerpt:
            parts += [Text(), *excerpt_lines(self.host, account.excerpt, 1, width)]
        if hints := next_keys(account):
            parts += [Text(), key_hints(self.host, *hints)]
        return parts

    def _test_strips(self, outcomes: dict[str, list[Outcome]], width: int) -> Iterator[Text]:
        """Yield a row of cells for each test file, those with failures first."""
        files = sorted(outcomes, key=lambda file: not set(FAILURES) & set(outcomes[file]))
        names = {file: keep_end(file.removeprefix("tests/").removesuffix(".py"), width // 3) for file in files}
        name_width = max((len(names[file]) for file in files[:_FILES_SHOWN]), default=0) + 1
        for file in files[:_FILES_SHOWN]:
            cells = _condensed(outcomes[file], max(width - name_width, 1))
            runs = [
                (_CELLS.get(outcome, MARKS[outcome]) * len(list(same)), outcome) for outcome, same in groupby(cells)
            ]
            yield self.host.paint(names[file].ljust(name_width), *runs)
        if len(files) > _FILES_SHOWN:
            yield self.host.paint((f"and {counted(len(files) - _FILES_SHOWN, 'more file')}", "muted"))

    def _changes(self, changes: Changes, width: int) -> Iterator[Text]:
        paint = self.host.paint
        yield paint((f"What changed since run {changes.since}", "heading"))
        if not changes.differences:
            yield paint(("Nothing that was recorded.", "muted"))
        for difference in changes.differences[:_FILES_SHOWN]:
            line = paint((f"{difference.label}  ", "muted"), f"{difference.before} → {difference.after}")
            line.truncate(width, overflow="ellipsis")
            yield line
        yield from changed_file_lines(self.host, changes.files[:_FILES_SHOWN], width)
        left_out = len(changes.differences[_FILES_SHOWN:]) + len(changes.files[_FILES_SHOWN:])
        if left_out:
            yield paint((f"and {left_out:,} more", "muted"))

    def _trends(self, alike: list[Record]) -> Iterator[Text]:
        if len(alike) < _FEWEST_RUNS_IN_TREND:
            return
        paint = self.host.paint
        yield paint((f"The last {len(alike)} runs like it", "heading"))
        seconds = [record.elapsed() for record in alike]
        median = f"  median {duration(statistics.median(seconds))}"
        yield paint(("Time      ", "muted"), (sparkline(seconds), "primary"), (median, "muted"))
        yield paint(("Result    ", "muted"), *((record.mark, record.status) for record in alike))


def _condensed(outcomes: list[Outcome], room: int) -> list[Outcome]:
    """Return at most `room` outcomes, each the worst of those that it stands for."""
    count = min(len(outcomes), room)
    shares = [outcomes[index * len(outcomes) // count : (index + 1) * len(outcomes) // count] for index in range(count)]
    return [min(share, key=_WORST_FIRST.index) for share in shares]
