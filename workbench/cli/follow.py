"""Showing a run as it goes, and its report once it has ended."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TextIO

from workbench.base.text import plain
from workbench.cli.output import ProgressLine, print_json, wants_colour
from workbench.cli.reports import print_report
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record
from workbench.engine.records.run_report import read_run_summary, run_report
from workbench.engine.records.summary import progress_line

_POLL_SECONDS = 0.03
# Nobody notices a longer pause in a long run, whose tests and compilers want every core.
_LONG_RUN_SECONDS = 15
_LONG_RUN_POLL_SECONDS = 0.15
_BYTES_PER_READ = 1 << 20


def follow_log(
    folder: RunFolder, stream: TextIO | None, keep_going: Callable[[], bool] = lambda: True, path: Path | None = None
) -> Record:
    """Copy the log to `stream`, with a line of progress below it, until the run ends. Return the last record.

    `path` is another log of the run's to copy, such as a rank's.
    """
    with (path or folder.log).open("rb") as log, ProgressLine() as progress:
        while True:
            # The record is read first, so that the log of a run that has ended is copied whole.
            record = folder.record()
            if stream:
                _copy_new_lines(log, stream, progress)
            if not record.is_live or not keep_going():
                return record
            progress.draw(progress_line(record))
            time.sleep(_LONG_RUN_POLL_SECONDS if record.elapsed() > _LONG_RUN_SECONDS else _POLL_SECONDS)


def _copy_new_lines(log: BinaryIO, stream: TextIO, progress: ProgressLine) -> None:
    while lines := log.readlines(_BYTES_PER_READ):
        progress.clear()
        text = b"".join(lines).decode(errors="replace")
        stream.write(text if wants_colour(stream) else plain(text))
        stream.flush()


def print_run(folder: RunFolder, record: Record, *, as_json: bool) -> None:
    if as_json:
        print_json(record)
    else:
        print_report(run_report(read_run_summary(folder, record)))
