"""Removing old runs, but never a live one, a kept one, an unreadable one, or one that a study uses."""

import re
import time
from collections import Counter
from collections.abc import Callable

import msgspec

from workbench.adapters.sources.repository import Repository
from workbench.base import detached
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.storage import disk_usage, locked, remove_tree
from workbench.base.text import counted, size
from workbench.engine.records.folder import RunFolder, run_numbers
from workbench.engine.records.record import Record
from workbench.engine.studies.folder import study_kinds
from workbench.features.environments.model import Removable

_DAY = 86_400
_REMOVING = ".removing-"


class Staying(msgspec.Struct):
    id: int
    why: str


class OldRuns(msgspec.Struct):
    """The runs that ended `before` a time."""

    before: float
    remove: dict[int, Removable] = {}
    stay: list[Staying] = []

    def summary(self) -> str:
        words = "No run goes."
        if self.remove:
            freed = sum(item.size for item in self.remove.values())
            words = f"{size(freed)} goes, in {counted(len(self.remove), 'run')}."
        if self.stay:
            reasons = Counter(run.why for run in self.stay)
            staying = "; ".join(f"{count} {why}" for why, count in reasons.items())
            words += f" Old runs that stay: {staying}."
        return words


class _Studies(msgspec.Struct):
    """Which runs the studies need."""

    names: set[str] = set()
    # By run, the name of a study that uses it.
    by_run: dict[int, str] = {}
    # Set when a study may need any run, so that none may go.
    why_all_stay: str = ""


def days_ago(days: str) -> float:
    """Return the time that lies a typed number of days back."""
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]{1,9})?", days.strip()):
        raise BadInput(f"'{days}' is no number of days.", "Write it like 30, or 0.5.")
    return time.time() - float(days) * _DAY


def find_old_runs(home: Home, before: float) -> OldRuns:
    """Return which of the runs that ended `before` a time can go, and why the others stay."""
    old = OldRuns(before)
    studies = _read_studies(home)
    for number in reversed(run_numbers(home)):
        folder = RunFolder(home, number)
        record = folder.read()
        if (ended := _last_activity(folder, record)) >= before:
            continue
        if why := _why_it_stays(folder, record, studies):
            old.stay.append(Staying(number, why))
        else:
            old.remove[number] = Removable(f"run {number}", [str(folder.path)], disk_usage(folder.path), ended)
    return old


def remove_old_runs(home: Home, before: float, announce: Callable[[Removable], None] = lambda _item: None) -> OldRuns:
    """Remove what `find_old_runs` finds. Meanwhile no run can start, and none can be marked as kept."""
    with locked(home.locks / "gc"):
        old = find_old_runs(home, before)
        if old.remove:
            detached.note_highest_number(home.runs)
        for number, item in old.remove.items():
            announce(item)
            # A run is whole or gone, wherever this is interrupted.
            RunFolder(home, number).path.rename(home.runs / f"{_REMOVING}{number}")
        for path in list(home.runs.glob(f"{_REMOVING}*")):
            remove_tree(path)
        if old.remove:
            _forget_trees(home, old)
    return old


def _last_activity(folder: RunFolder, record: Record | None) -> float:
    """Return when the run ended, or else when its files last changed."""
    if record and record.finished:
        return record.finished
    # A run that is live or lost has no end, and one that can't be read has no times at all.
    files = (folder.record_file, folder.log, folder.lock)
    return max((file.stat().st_mtime for file in files if file.exists()), default=folder.path.stat().st_mtime)


def _why_it_stays(folder: RunFolder, record: Record | None, studies: _Studies) -> str:
    """Return why an old run must not be removed, or "" if it may be."""
    if folder.is_kept:
        return "kept"
    if record is None and folder.problem():
        return "unreadable"
    is_live = record.is_live if record else folder.may_be_live()
    if is_live:
        return "live"
    if folder.id in studies.by_run:
        return f"used by {studies.by_run[folder.id]}"
    if record and record.study in studies.names:
        return f"used by {record.study}"
    return studies.why_all_stay


def _read_studies(home: Home) -> _Studies:
    studies = _Studies()
    for kind in study_kinds():
        for folder in kind.folders(home):
            studies.names.add(folder.name)
            if (study := folder.read()) is None:
                if folder.record_file.exists():
                    studies.why_all_stay = f"perhaps used by {folder.name}, whose record can't be read"
                continue
            studies.by_run.update(dict.fromkeys(study.used_runs(), folder.name))
            if study.is_live and study.REUSES_RUNS:
                studies.why_all_stay = f"perhaps reused by {folder.name}, which is still going"
    return studies


def _forget_trees(home: Home, old: OldRuns) -> None:
    """Delete the vault's names for the trees of removed runs."""
    if not (path := home.repos / "vault.git").is_dir():
        return
    vault = Repository(path)
    refs = vault.text("for-each-ref", "--format=%(refname)", "refs/runs").split()
    removed = {str(number) for number in old.remove}
    # A ref is refs/runs/NUMBER/SOURCE.
    deletions = "".join(f"delete {ref}\n" for ref in refs if ref.split("/")[2] in removed)
    vault.run("update-ref", "--stdin", feed=deletions.encode())
