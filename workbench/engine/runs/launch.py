"""Starting, repeating and cancelling runs."""

import os
import socket
import statistics
import time
from itertools import islice
from pathlib import Path

import msgspec

from workbench.adapters.bazel.slot import Slot
from workbench.adapters.envs.environment import Environment
from workbench.adapters.host.containers import remove_containers
from workbench.adapters.sources.vault import Vault
from workbench.adapters.testing.results import FAILURES, read_results
from workbench.base import detached
from workbench.base.checks import OVERRULABLE, Check
from workbench.base.errors import BadInput, NotReady, WorkbenchError
from workbench.base.settings import Home
from workbench.base.storage import digest, load, locked, remove_tree, save, try_lock
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import with_secrets
from workbench.engine.records.baselines import baseline_runs
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan, stages_until, stored_plan
from workbench.engine.records.record import Record, Stage
from workbench.features.slurm.jobs import cancel_jobs, jobs_of, state_of
from workbench.features.slurm.submit import submit

RECENT_RUNS = 100


class ChecksFailed(NotReady):
    def __init__(self, checks: list[Check]) -> None:
        errors = [check for check in checks if check.level == "error"]
        listing = "".join(f"\n  {check.id}: {check.message}\n    fix: {check.fix}" for check in errors)
        flags = " ".join(dict.fromkeys(f"--skip-check {check.id}" for check in errors if check.id in OVERRULABLE))
        super().__init__(f"This machine is not ready:{listing}", f"To go on all the same: {flags}" if flags else "")
        self.checks = checks


def refuse_unless_ready(plan: Plan) -> None:
    if plan.errors:
        raise ChecksFailed(plan.checks)


def start_run(home: Home, plan: Plan, study: str = "") -> RunFolder:
    """Returns as soon as the worker, or Slurm, has it."""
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
            if plan.recipe.uses_slurm:
                # The nodes may not see the user's clones.
                keep_sources(Vault(home), plan, folder.id)
                submit(home, folder.path, plan.recipe, plan.until, plan.targets)
            else:
                detached.spawn(
                    "workbench.engine.runs.stage_loop", folder.path, lock, msgspec.json.encode(plan), home.variables()
                )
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
    recipe, job = plan.recipe, plan.tests
    selection = digest(job.selection, recipe.keyword, recipe.backend, recipe.plugin_package) if job else ""
    if plan.command:
        selection = digest(recipe.command, bool(recipe.maxtext), recipe.maxtext_option, recipe.backend)
    built = [kind for build in plan.builds for kind in build.kinds]
    kinds = {"build": digest(Path(plan.slot).name, built, plan.is_full_build), "test": selection}
    stages = [Stage(name, kind=kinds.get(name, plan.env.name)) for name in stages_until(plan.until)]
    earlier = [stage for record in islice(baseline_runs(home, study), RECENT_RUNS) for stage in record.stages]
    for stage in stages:
        ran_whole = ("passed", "failed") if stage.name == "test" else ("passed",)
        times = [
            old.seconds
            for old in earlier
            if (old.name, old.kind) == (stage.name, stage.kind) and old.status in ran_whole
        ]
        stage.expected_seconds = statistics.median(times[:3]) if times else None
    return Record(
        id=folder.id, status="queued", recipe=recipe, until=plan.until, sources=plan.sources, stages=stages,
        warnings=plan.warnings,
        targets=plan.targets, rocm=plan.rocm.version if plan.rocm else "", selection=selection,
        created=time.time(), host=socket.gethostname(), folder=str(folder.path),
        study=study, executed=not recipe.is_offline, variables=plan.variables,
    )  # fmt: skip


def plan_rerun(home: Home, folder: RunFolder, *, only_failed: bool) -> Plan:
    """The same trees again, edits included, whatever has happened to the branches and checkouts since."""
    earlier = stored_plan(folder)
    recipe = with_secrets(earlier.recipe, was_stored=True)
    # The tags that named this version may be gone by now.
    if version := earlier.prebuilt_version:
        recipe = msgspec.structs.replace(recipe, prebuilt_version=version)
    if only_failed:
        tests = unfinished_tests(folder, earlier)
        if not tests:
            raise BadInput(f"Run {folder.id} has no failed tests.", "Leave --failed out to repeat all of it.")
        # A suite's variables, such as the number of generated cases, decide which ids exist.
        variables = (
            [f"{name}={value}" for name, value in earlier.tests.selection.variables.items()] if earlier.tests else []
        )
        recipe = msgspec.structs.replace(recipe, test=tests, suite=[], set_env=[*variables, *recipe.set_env])
    inherited = folder.record().variables
    return make_plan(home, recipe, earlier.until, resolved=earlier.resolved, earlier_variables=inherited)


def unfinished_tests(folder: RunFolder, plan: Plan) -> list[str]:
    """Return the tests that failed or did not run, and what was asked of the files that were never reached."""
    results = read_results(folder.results)
    tests = [result.pytest_id for result in results.with_outcome(*FAILURES, "not_run")]
    if plan.tests and folder.record().tests:
        # The results of version 0.1.0 leave out a file that was never reached.
        reached = {evidence.file for evidence in results.evidence} | results.by_file().keys()
        for file, names in plan.tests.selection.names_by_file().items():
            if file not in reached:
                tests += names
    return tests


def request_cancel(folder: RunFolder) -> None:
    """A file, not a signal, so that it works from another host and can never hit another process."""
    folder.cancel_request.touch()
    cancel_jobs(jobs_of(folder.path), only_waiting=True)


def cancel_run(folder: RunFolder, patience: float = 90) -> Record:
    record = folder.record()
    # The job numbers of a run that has ended may be another job's by now, or on another cluster.
    jobs = jobs_of(folder.path) if record.is_live else []
    if record.is_live:
        request_cancel(folder)
        deadline = time.monotonic() + patience
        while (record := folder.record()).is_live:
            if time.monotonic() > deadline:
                raise WorkbenchError(
                    f"Run {folder.id} has not stopped yet.", f"Its worker is pid {record.pid} on {record.host}."
                )
            time.sleep(0.05)
    if jobs:
        cancel_jobs(jobs, only_waiting=False)
        deadline = time.monotonic() + patience
        while not all(state_of(job, fresh=True).has_ended for job in jobs) and time.monotonic() < deadline:
            time.sleep(0.5)
    if record.status == "lost" and (plan := load(folder.plan_file, Plan)):
        slot = Slot(plan.slot)
        if (lease := try_lock(slot.lock)) is not None:
            slot.stop_abandoned_build()
            os.close(lease)
        if plan.smoke and plan.smoke.container and (lease := try_lock(Environment(folder.home, plan.env).lock)):
            remove_containers(plan.smoke.container)
            os.close(lease)
    return record
