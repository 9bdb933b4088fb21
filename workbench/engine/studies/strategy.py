"""What a kind of study decides for itself. The driver does the rest."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from workbench.base.errors import WorkbenchError
from workbench.base.vocabulary import Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Record

# A strategy's own description of one run that it wants. The driver only hands it back.
Job = TypeVar("Job")


@dataclass(frozen=True)
class Start(Generic[Job]):
    """Start a run for `job`."""

    job: Job


class Wait:
    """Start nothing for now, and ask again soon."""


@dataclass(frozen=True)
class Finish:
    """End the driver, and leave the study with this status."""

    status: Status


class Strategy(Protocol[Job]):
    """Chooses a study's runs, and notes what it learns in the study, which the driver saves.

    A resumed study gets a new strategy, so all that must last belongs in the study. Any method may raise
    `WorkbenchError` to fail the study, or `Cancelled` to cancel it.
    """

    def next_action(self, live: Mapping[int, Record]) -> Start[Job] | Wait | Finish:
        """Return what to do now. `live` has the records of the study's runs that have not ended, by number."""

    def plan(self, job: Job) -> Plan:
        """Return the plan of the run for `job`."""

    def on_started(self, job: Job, run: RunFolder) -> None:
        """Note the job's run, so that `Study.used_runs` has it from now on."""

    def on_refused(self, job: Job, error: WorkbenchError) -> None:
        """Note that the job could not be planned or started."""

    def on_ended(self, run: RunFolder, record: Record | None) -> None:
        """Note that a run has ended. After a resume, this is also called for the runs that had ended before."""
