"""The earlier runs that a run is held against, for its comparison, its order of tests and its expected times."""

from collections.abc import Iterator

from workbench.base.settings import Home
from workbench.engine.records.folder import RunFolder, run_numbers
from workbench.engine.records.record import Record

RECENT_RUNS = 100


def baseline_runs(home: Home, study: str = "", before: int | None = None) -> Iterator[Record]:
    """Yield the everyday runs, and those of `study`, newest first.

    A study runs commits and settings that the user is not working on.
    """
    numbers = [number for number in run_numbers(home) if before is None or number < before]
    records = (RunFolder(home, number).read() for number in numbers)
    return (record for record in records if record and record.study in ("", study))
