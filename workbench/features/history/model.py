"""A run as a list shows it."""

from typing import NamedTuple

from workbench.engine.records.folder import RunFolder
from workbench.engine.records.record import Record


class ListedRun(NamedTuple):
    folder: RunFolder
    # None when the record can't be read. The folder's `problem` says why.
    record: Record | None
