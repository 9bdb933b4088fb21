"""The runs as a list, in which all runs of one study can fold into one row."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from workbench.adapters.sources.kept import subjects_of
from workbench.base.debug_log import explained
from workbench.base.errors import WorkbenchError
from workbench.base.settings import Home
from workbench.engine.features import find_study, load_target
from workbench.engine.records.folder import RunFolder, run_numbers
from workbench.engine.records.record import Record
from workbench.engine.studies.model import Study, StudySummary


class RunRow(NamedTuple):
    number: int
    # The error says why the record can't be read.
    record: Record | WorkbenchError
    is_kept: bool
    is_in_study: bool = False


class StudyRow(NamedTuple):
    # As its runs' records name it.
    name: str
    # The id of the page that follows it.
    page: str
    study: Study
    summary: StudySummary


Row = RunRow | StudyRow


class Listing(NamedTuple):
    rows: list[Row]
    # By commit.
    subjects: dict[str, str]
    run_count: int
    is_whole: bool

    @property
    def has_live_row(self) -> bool:
        records = [row.study if isinstance(row, StudyRow) else row.record for row in self.rows]
        return any(isinstance(record, WorkbenchError) or record.is_live for record in records)


class Lister:
    """Reads only as far back as it is asked to, and reads nothing twice that can't have changed."""

    def __init__(self, home: Home, *, folds_studies: bool) -> None:
        self._home = home
        self._folds_studies = folds_studies
        self._ended: dict[int, Record] = {}
        self._studies: dict[str, StudyRow] = {}
        self._subjects: dict[str, str] = {}

    def read(self, wanted_rows: int, unfolded: Collection[str]) -> Listing:
        """Return about that many rows, newest first. The studies in `unfolded` are followed by their runs."""
        numbers = run_numbers(self._home)
        # By a study's name or a run's number.
        groups: dict[str | int, list[Row]] = {}
        is_whole = True
        for number in numbers:
            if len(groups) >= wanted_rows:
                is_whole = False
                break
            self._add(groups, self._run_row(number), unfolded)
        rows = [row for group in groups.values() for row in group]
        self._subjects |= subjects_of(self._home, self._commits_without_subject(rows))
        return Listing(rows, dict(self._subjects), len(numbers), is_whole)

    def _add(self, groups: dict[str | int, list[Row]], run: RunRow, unfolded: Collection[str]) -> None:
        name = run.record.study if self._folds_studies and isinstance(run.record, Record) else ""
        if name and name not in groups and (study := self._study_row(name)):
            groups[name] = [study]
        if name not in groups:
            groups[run.number] = [run]
        elif name in unfolded:
            groups[name].append(run._replace(is_in_study=True))

    def _run_row(self, number: int) -> RunRow:
        folder = RunFolder(self._home, number)
        try:
            record = self._ended.get(number) or folder.record()
        except (WorkbenchError, OSError) as error:
            return RunRow(number, explained(error), folder.is_kept)
        if not record.is_live:
            self._ended[number] = record
        return RunRow(number, record, folder.is_kept)

    def _study_row(self, name: str) -> StudyRow | None:
        if (found := find_study(name)) is None:
            return None
        spec, number = found
        study = load_target(spec.folder)(self._home, number).read()
        if study is None:
            return None
        known = self._studies.get(name)
        if known is None or known.study != study or study.is_live:
            self._studies[name] = StudyRow(name, spec.page, study, load_target(spec.summary)(self._home, study))
        return self._studies[name]

    def _commits_without_subject(self, rows: list[Row]) -> Iterator[str]:
        for row in rows:
            if isinstance(row, RunRow) and isinstance(row.record, Record):
                for source in filter(None, row.record.sources.values()):
                    # A live run may not have kept its commits yet.
                    is_awaited = row.record.is_live and source.tree and not self._subjects.get(source.commit)
                    if source.commit not in self._subjects or is_awaited:
                        yield source.commit
