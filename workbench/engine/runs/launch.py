"""Starting and cancelling runs."""

import os
import socket
import time

from workbench.adapters.sources.vault import Vault
from workbench.base import detached
from workbench.base.errors import WorkbenchError
from workbench.base.json_values import encode
from workbench.base.settings import Home
from workbench.base.storage import load, locked, remove_tree, save, try_lock
from workbench.base.vocabulary import Status
from workbench.engine.features import load_target, provider_of, workload_of
from workbench.engine.planning.checks.overruling import refuse_unless_ready
from workbench.engine.records.expected import expected_stages
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.launcher import Launch, launcher_for
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import Record


def start_run(home: Home, plan: Plan, study: str = "") -> RunFolder:
    """Start a run, and return as soon as its launcher has it."""
    refuse_unless_ready(plan)
    home.create()
    # gc must see either no run, or one whose plan says what it needs.
    with locked(home.locks / "gc", shared=True):
        folder = RunFolder(home, detached.claim_number(home.runs))
        lock = None
        try:
            lock = try_lock(folder.lock)
            assert lock is not None
            folder.log.touch()
            save(folder.plan_file, plan)
            folder.write(_first_record(home, folder, plan, study))
            launcher = launcher_for(plan.recipe)
            if launcher.runs_elsewhere:
                keep_sources(Vault(home), plan, folder.id)
            launcher.start(Launch(home, plan.recipe, plan.until, plan.targets), folder.path, lock, encode(plan))
        except (OSError, WorkbenchError):
            remove_tree(folder.path)
            raise
        finally:
            if lock is not None:
                os.close(lock)
    return folder


def keep_sources(vault: Vault, plan: Plan, run: int) -> None:
    for name, source in plan.resolved.fetched().items():
        vault.keep(source, f"refs/runs/{run}/{name}")


def _first_record(home: Home, folder: RunFolder, plan: Plan, study: str) -> Record:
    return Record(
        id=folder.id,
        status=Status.QUEUED,
        recipe=plan.recipe,
        until=plan.until,
        sources=plan.sources,
        stages=expected_stages(home, plan, study),
        warnings=plan.warnings,
        targets=plan.targets,
        rocm=plan.rocm.version if plan.rocm else "",
        selection=plan.selection,
        created=time.time(),
        host=socket.gethostname(),
        folder=str(folder.path),
        study=study,
        executed=not plan.recipe.is_offline,
        variables=plan.variables,
    )


def request_cancel(folder: RunFolder) -> None:
    """Ask a run to stop. It is a file and no signal, so that it works from another host and hits no other process."""
    folder.cancel_request.touch()
    launcher_for(folder.record().recipe).cancel_if_waiting(folder.path)


def cancel_run(folder: RunFolder, patience: float = 90) -> Record:
    """Stop a run, and return its record once it has ended."""
    record = folder.record()
    # The job numbers of a run that has ended may be another job's by now, or on another cluster.
    if record.is_live:
        request_cancel(folder)
        record = _wait_for_end(folder, patience)
        launcher_for(record.recipe).release(folder.path, patience)
    if record.status == Status.LOST and (plan := load(folder.plan_file, Plan)):
        provider = load_target(provider_of(workload_of(plan.recipe)).stages)
        provider.clean_up_lost_run(folder.home, plan)
    return record


def _wait_for_end(folder: RunFolder, patience: float) -> Record:
    deadline = time.monotonic() + patience
    while (record := folder.record()).is_live:
        if time.monotonic() > deadline:
            fix = f"Its worker is pid {record.pid} on {record.host}."
            raise WorkbenchError(f"Run {folder.id} has not stopped yet.", fix)
        time.sleep(0.05)
    return record
