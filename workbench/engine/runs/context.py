"""What the stages of one run share: its plan, its record, its log and its leases."""

import os
import time
from pathlib import Path

from workbench.adapters.sources.vault import Vault
from workbench.adapters.testing.runner import Runner
from workbench.base.settings import Home
from workbench.base.storage import try_lock
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Progress
from workbench.engine.runs.console import LogConsole
from workbench.features.slurm.jobs import Job

_SAVE_SECONDS = 0.25


class Session:
    def __init__(self, home: Home, folder: RunFolder, plan: Plan, job: Job | None = None) -> None:
        self.home = home
        self.folder = folder
        self.plan = plan
        self.job = job
        self.record = folder.record()
        self.vault = Vault(home)
        self.runner: Runner | None = None
        self.was_signalled = False
        self.done_of_total: tuple[int, int] | None = None
        self.console = LogConsole(folder.log.open("ab", buffering=0), self.is_cancelled, self._show_console)
        self._leases: dict[Path, int] = {}
        self._saved = 0.0

    def is_cancelled(self) -> bool:
        return self.was_signalled or self.folder.cancel_request.exists()

    def save(self) -> None:
        self._saved = time.monotonic()
        self.folder.write(self.record)

    def show(self, progress: Progress) -> None:
        if progress != self.record.progress and time.monotonic() - self._saved > _SAVE_SECONDS:
            self.record.progress = progress
            self.save()

    def _show_console(self) -> None:
        self.show(Progress(*self.done_of_total or self.console.bazel.progress or (0, 0), self.console.status[:8]))

    def lease(self, lock: Path, what: str) -> None:
        """Wait until no other run uses `what`. Every run leases in the same order, so none can wait in a circle."""
        began = time.time()
        while (descriptor := try_lock(lock)) is None:
            holder = lock.read_text().strip()
            waiting_for = f"{what}, which {holder} is using" if holder else what
            if self.record.waiting_for != waiting_for:
                self.record.status, self.record.waiting_for = "queued", waiting_for
                self.console.say(f"Waiting for {waiting_for}.")
                self.save()
            self.console.check_cancelled()
            time.sleep(0.1)
        self._leases[lock] = descriptor
        os.ftruncate(descriptor, 0)
        os.write(descriptor, f"run {self.record.id}".encode())
        if self.record.waiting_for:
            self.record.status, self.record.waiting_for = "running", ""
            # Time in the queue says nothing about how long the stage takes.
            if (stage := self.record.current_stage) and stage.started:
                stage.started += time.time() - began
            self.save()

    def release(self, *locks: Path) -> None:
        """The given leases, or all of them."""
        for lock in locks or list(self._leases):
            if (descriptor := self._leases.pop(lock, None)) is not None:
                os.ftruncate(descriptor, 0)
                os.close(descriptor)
