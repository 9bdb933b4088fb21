"""What the user changed between two runs: their sources, file by file, and their choices."""

from typing import NamedTuple

from workbench.adapters.sources.kept import ChangedFile, changed_files
from workbench.base.settings import Home
from workbench.engine.records.record import Record
from workbench.features.compare.model import Difference
from workbench.features.compare.service import differences_in_inputs

# These follow from other differences, or from how far a run got.
_CONSEQUENCES = ("package ", "compiled ")


class Changes(NamedTuple):
    # The earlier run's number.
    since: int
    differences: list[Difference]
    # Each path starts with its source's name, as in "xla: xla/service/a.cc".
    files: list[ChangedFile]


def changes_between(home: Home, before: Record, after: Record) -> Changes:
    differences = [
        difference
        for difference in differences_in_inputs(home, before, after)
        if not difference.what.startswith(_CONSEQUENCES) and not difference.what.endswith(" wheel")
    ]
    return Changes(before.id, differences, changed_files_between(home, before, after))


def changed_files_between(home: Home, before: Record, after: Record) -> list[ChangedFile]:
    files = []
    for name, new in after.sources.items():
        old = before.sources.get(name)
        if old and new and old.tree and new.tree and old.tree != new.tree:
            files += [file._replace(path=f"{name}: {file.path}") for file in changed_files(home, old.tree, new.tree)]
    return files
