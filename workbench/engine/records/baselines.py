"""The earlier runs that a run is held against, for its comparison, its order of tests and its expected times."""

from collections.abc import Iterator

from workbench.base.settings import Home
from workbench.engine.records.folder import list_runs
from workbench.engine.records.record import Record


def baseline_runs(home: Home, study: str = "") -> Iterator[Record]:
    """Yield the everyday runs, and those of `study`, newest first.

    A study runs commits and settings that the user is not working on.
    """
    return (record for record in list_runs(home) if record.study in ("", study))
