"""Who starts a run's worker and knows whether it lives: this machine, or a scheduler that a feature adds."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from msgspec import Struct

from workbench.base import detached
from workbench.base.checks import Check
from workbench.base.errors import FailureKind
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName, Status
from workbench.engine.features import installed_features, load_target, provider_of, selected_workloads
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.record import Failure

_WORKER = "workbench.engine.runs.stage_loop:run_detached"


class Launch(Struct, frozen=True):
    """What a launcher needs to know of a run."""

    home: Home
    recipe: Recipe
    until: StageName
    targets: list[str]


class Absence(Struct, frozen=True):
    """Why a run that says it is live has no worker. While its `status` is queued, one is still to come."""

    status: Status
    waiting_for: str = ""
    failure: Failure | None = None
    # A scheduler soon forgets how a job ended, so then the first reader writes that down.
    must_be_saved: bool = False


class Launcher(ABC):
    """Each `folder` is a run's."""

    # Whether the run is on another machine, which can't be checked from here and may not see the user's clones.
    runs_elsewhere = False

    @abstractmethod
    def check(self, launch: Launch) -> list[Check]:
        """Check that the run could be started."""

    def getting_ready(self, home: Home, recipe: Recipe) -> AbstractContextManager[None]:
        """Return a context in which one run is planned and started, for whatever can be done meanwhile."""
        return nullcontext()

    @abstractmethod
    def start(self, launch: Launch, folder: Path, lock: int, plan: bytes) -> None:
        """Return as soon as the run is handed over. `plan` has its secrets, so it must not reach a file."""

    @abstractmethod
    def find_absence(self, folder: Path, host: str) -> Absence | None:
        """Return None while a worker has the run. `host` is where one last had it."""

    @abstractmethod
    def may_be_live(self, folder: Path) -> bool:
        """Return whether a run whose record can't be read may still be going."""

    @abstractmethod
    def cancel_if_waiting(self, folder: Path) -> None:
        """Take the run out of any queue. A worker that has it cancels by itself."""

    @abstractmethod
    def release(self, folder: Path, patience: float) -> None:
        """Give back what a cancelled run still holds, and wait for that for at most `patience` seconds."""

    def asking_in_background(self) -> AbstractContextManager[None]:
        """Return a context in which reading a run never waits for a scheduler, and may get its last answer."""
        return nullcontext()


class LocalLauncher(Launcher):
    """One detached process on this machine. It has no queue, and holds nothing once it has ended."""

    def check(self, launch: Launch) -> list[Check]:
        return []

    def getting_ready(self, home: Home, recipe: Recipe) -> AbstractContextManager[None]:
        workload = selected_workloads(recipe)[0]
        stages = [f"workbench.features.{target}" for target in (workload.runner, provider_of(workload).stages)]
        return detached.worker_in_waiting(_WORKER, home.variables(), stages)

    def start(self, launch: Launch, folder: Path, lock: int, plan: bytes) -> None:
        detached.spawn(_WORKER, folder, lock, plan, launch.home.variables())

    def find_absence(self, folder: Path, host: str) -> Absence | None:
        return None if detached.is_alive(folder, host) else Absence(Status.LOST, failure=worker_is_gone(folder))

    def may_be_live(self, folder: Path) -> bool:
        try:
            return detached.is_alive(folder, host="some other host")
        except OSError:
            return True

    def cancel_if_waiting(self, folder: Path) -> None:
        return

    def release(self, folder: Path, patience: float) -> None:
        return


def worker_is_gone(folder: Path, message: str = "") -> Failure:
    return Failure(
        message or "The run's worker is gone: it was killed, or the machine went down.",
        f"Its log is kept, and so is all that was compiled. Repeat it with: workbench rerun {folder.name}",
        kind=FailureKind.INFRASTRUCTURE,
    )


def launcher_for(recipe: Recipe) -> Launcher:
    for feature in installed_features():
        for spec in feature.launchers:
            if spec.is_selected(recipe):
                launcher: Launcher = load_target(spec.target)()
                return launcher
    return LocalLauncher()


def all_launchers() -> list[Launcher]:
    added = [load_target(spec.target)() for feature in installed_features() for spec in feature.launchers]
    return [LocalLauncher(), *added]
