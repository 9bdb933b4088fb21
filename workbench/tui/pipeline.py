"""A run's stages, drawn as a pipeline, and its progress."""

import time

from rich.text import Text

from workbench.base.text import MARKS, duration
from workbench.base.vocabulary import Status
from workbench.engine.records.record import Record, Stage
from workbench.engine.records.summary import progress_line
from workbench.tui.drawing import meter
from workbench.tui.painter import Painter


def pipeline_lines(painter: Painter, record: Record, width: int) -> list[Text]:
    """Return a line of the stages, and one of their times. Spare width goes to the stages that take long."""
    names = [f"{MARKS[stage.status]} {record.label_of(stage)} " for stage in record.stages]
    times = [f"  {_time_of(stage, record)} " for stage in record.stages]
    least = [max(len(name) + 2, len(took)) for name, took in zip(names, times, strict=True)]
    seconds = [max(_length_of(stage, record), 1) for stage in record.stages]
    spare = max(width - sum(least), 0)
    top = Text(no_wrap=True)
    bottom = Text(no_wrap=True)
    for index, stage in enumerate(record.stages):
        room = least[index] + int(spare * seconds[index] / sum(seconds))
        track = room - len(names[index]) - 1
        done = round(track * _share_done(stage, record))
        top += painter.paint((names[index] + "━" * done, stage.status), ("─" * (track - done), "muted"), " ")
        bottom += painter.paint((times[index].ljust(room), "muted"))
    return [top, bottom]


def _length_of(stage: Stage, record: Record) -> float:
    is_ahead = record.is_live and stage.status in (Status.PENDING, Status.RUNNING)
    return max(stage.elapsed(), stage.expected_seconds or 0) if is_ahead else stage.seconds


def _time_of(stage: Stage, record: Record) -> str:
    if stage.status != Status.PENDING:
        return duration(stage.elapsed())
    return f"~{duration(stage.expected_seconds)}" if record.is_live and stage.expected_seconds else ""


def _share_done(stage: Stage, record: Record) -> float:
    if stage.status == Status.RUNNING:
        return share_of_stage(record) or 0
    return 0 if stage.status == Status.PENDING else 1


def share_of_stage(record: Record) -> float | None:
    """Return how much of the current stage is done, if that is counted."""
    progress = record.progress
    return min(progress.done / progress.total, 1) if progress and progress.total else None


def progress_text(painter: Painter, record: Record, width: int) -> Text:
    """Return how far a live run is and when it should end, on one line."""
    words = progress_line(record)
    if (left := record.time_left()) is not None and left >= 60:
        words += time.strftime(", until %H:%M", time.localtime(time.time() + left))
    share = share_of_stage(record)
    if share is None:
        return painter.paint(words)
    words = f" {share:.0%}  {words}"
    return meter(painter, share, min(max(width - len(words), 6), width // 2)) + painter.paint(words)
