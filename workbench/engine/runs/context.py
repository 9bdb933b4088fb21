"""What the stages of one run share: its plan, its record, its log and its leases."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from workbench.adapters.envs.environment import Environment
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import WorkbenchError
from workbench.base.storage import save, try_lock
from workbench.base.vocabulary import Status
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Progress
from workbench.engine.runs.console import LogConsole

_SAVE_SECONDS = 0.25
# Bazel's count, and the eight actions that it shows.
_STATUS_LINES = 9


class NodeJob(ABC):
    """The scheduler's job that this process is, when it is one."""

    # Its node need not be fit to test on.
    only_builds: bool

    @abstractmethod
    def ending(self) -> WorkbenchError | None:
        """Return why the scheduler is ending the job, if it is."""


class RunContext:
    def __init__(self, folder: RunFolder, plan: Plan, job: NodeJob | None = None) -> None:
        self.home = folder.home
        self.folder = folder
        self.plan = plan
        self.job = job
        self.record = folder.record()
        self.vault = Vault(self.home)
        self._was_signalled = False
        self.done_of_total: tuple[int, int] | None = None
        # Set by a workload whose processes are not all under this one.
        self.take_stacks: Callable[[], str] | None = None
        self.console = LogConsole(folder.log.open("ab", buffering=0), self.is_cancelled, self._show_console)
        self._leases: dict[Path, int] = {}
        self._saved = 0.0

    @property
    def environment(self) -> Environment:
        return Environment(self.home, self.plan.env)

    def cancel(self) -> None:
        self._was_signalled = True

    def is_cancelled(self) -> bool:
        return self._was_signalled or self.folder.cancel_request.exists()

    def save(self) -> None:
        self._saved = time.monotonic()
        self.folder.write(self.record)

    def save_plan(self) -> None:
        """A scheduler's job plans only its own part, so its plan must not replace the run's."""
        if self.job is None:
            save(self.folder.plan_file, self.plan)

    def warn(self, message: str) -> None:
        if message not in self.record.warnings:
            self.record.warnings.append(message)
            self.console.say(f"warning: {message}")

    def show(self, progress: Progress) -> None:
        if progress != self.record.progress and time.monotonic() - self._saved > _SAVE_SECONDS:
            self.record.progress = progress
            self.save()

    def _show_console(self) -> None:
        done, total = self.done_of_total or self.console.bazel.progress or (0, 0)
        self.show(Progress(done, total, self.console.status[:_STATUS_LINES]))

    def lease(self, lock: Path, what: str) -> None:
        """Wait until no other run uses `what`. Every run leases in the same order, so none can wait in a circle."""

        def obstacle() -> str:
            if self.try_lease(lock):
                return ""
            holder = lock.read_text().strip()
            return f"{what}, which {holder} is using" if holder else what

        self.wait_until_clear(obstacle)

    def try_lease(self, lock: Path) -> bool:
        """Take a lease unless another run has it, and return whether this run has it now."""
        if lock not in self._leases and (descriptor := try_lock(lock)) is not None:
            self._leases[lock] = descriptor
            os.ftruncate(descriptor, 0)
            os.write(descriptor, f"run {self.record.id}".encode())
        return lock in self._leases

    def wait_until_clear(self, obstacle: Callable[[], str], pause: float = 0.1) -> None:
        """Stay queued for as long as `obstacle` returns something to wait for."""
        began = time.time()
        while waiting_for := obstacle():
            if self.record.waiting_for != waiting_for:
                self.record.status = Status.QUEUED
                self.record.waiting_for = waiting_for
                self.console.say(f"Waiting for {waiting_for}.")
                self.save()
            self.console.check_cancelled()
            time.sleep(pause)
        if self.record.waiting_for:
            self.record.status = Status.RUNNING
            self.record.waiting_for = ""
            # Time in the queue says nothing about how long the stage takes.
            if (stage := self.record.current_stage) and stage.started:
                stage.started += time.time() - began
            self.save()

    def release(self, *locks: Path) -> None:
        """Give back these leases, or with none named all of them."""
        for lock in locks or list(self._leases):
            if (descriptor := self._leases.pop(lock, None)) is not None:
                os.ftruncate(descriptor, 0)
                os.close(descriptor)
