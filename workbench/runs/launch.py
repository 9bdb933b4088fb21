"""Starting, repeating and cancelling runs."""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from itertools import count, islice
from pathlib import Path

import msgspec

from workbench.errors import BadInput, NotReady, WorkbenchError
from workbench.runs.checks.check import OVERRULABLE, Check
from workbench.runs.folder import RunFolder, list_runs, public_json, run_numbers
from workbench.runs.plan import Plan, stages_until
from workbench.runs.planning.planner import make_plan
from workbench.runs.record import Record, Stage
from workbench.runs.slot import Slot
from workbench.settings import Home
from workbench.storage import digest, load, locked, try_lock, write_atomically
from workbench.testing.results import FAILURES, read_results

RECENT_RUNS = 100


class ChecksFailed(NotReady):
    def __init__(self, checks: list[Check]) -> None:
        errors = [check for check in checks if check.level == "error"]
        listing = "".join(f"\n  {check.id}: {check.message}\n    fix: {check.fix}" for check in errors)
        flags = " ".join(dict.fromkeys(f"--skip-check {check.id}" for check in errors if check.id in OVERRULABLE))
        super().__init__(f"This machine is not ready:{listing}", f"To go on all the same: {flags}" if flags else "")
        self.checks = checks


def start_run(home: Home, plan: Plan) -> RunFolder:
    """Returns as soon as the worker is on its own."""
    if plan.errors:
        raise ChecksFailed(plan.checks)
    # gc must see either no run, or one whose plan says what it needs.
    with locked(home.locks / "gc", shared=True):
        folder = _new_folder(home)
        lock = try_lock(folder.lock)
        assert lock is not None
        try:
            folder.log.touch()
            write_atomically(folder.plan_file, public_json(plan))
            folder.write(_first_record(home, folder, plan))
            _spawn_worker(home, folder, plan, lock)
        finally:
            os.close(lock)
    return folder


def _new_folder(home: Home) -> RunFolder:
    home.runs.mkdir(parents=True, exist_ok=True)
    for number in count(max(run_numbers(home), default=0) + 1):
        try:
            RunFolder(home, number).path.mkdir()
            break
        except FileExistsError:
            continue
    return RunFolder(home, number)


def _spawn_worker(home: Home, folder: RunFolder, plan: Plan, lock: int) -> None:
    variables = os.environ | ({"WORKBENCH_HOME": str(home.root)} if home.root else {})
    # The stored plan hides credentials, so the worker gets the whole one in a file without a name.
    with tempfile.TemporaryFile() as whole_plan, (folder.path / "worker.log").open("ab") as output:
        whole_plan.write(msgspec.json.encode(plan))
        whole_plan.seek(0)
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "workbench.runs.worker", str(folder.id), str(lock)],
            cwd="/",
            env=variables,
            stdin=whole_plan,
            stdout=output,
            stderr=output,
            pass_fds=[lock],
            start_new_session=True,
        )
    threading.Thread(target=worker.wait, daemon=True).start()


def _first_record(home: Home, folder: RunFolder, plan: Plan) -> Record:
    recipe, job = plan.recipe, plan.tests
    selection = digest(job.selection, recipe.keyword, recipe.backend, recipe.plugin_package) if job else ""
    built = [kind for build in plan.builds for kind in build.kinds]
    kinds = {"build": digest(Path(plan.slot).name, built, plan.is_full_build), "test": selection}
    stages = [Stage(name, kind=kinds.get(name, plan.env.name)) for name in stages_until(plan.until)]
    earlier = [stage for record in islice(list_runs(home), RECENT_RUNS) for stage in record.stages]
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
        warnings=[check.message for check in plan.checks if check.level == "warning" and check.id != "build-changes"],
        targets=plan.targets, rocm=plan.rocm.version if plan.rocm else "", selection=selection,
        created=time.time(), host=socket.gethostname(), folder=str(folder.path),
    )  # fmt: skip


def plan_rerun(home: Home, folder: RunFolder, *, only_failed: bool) -> Plan:
    """The same trees again, edits included, whatever has happened to the branches and checkouts since."""
    earlier = load(folder.plan_file, Plan)
    if earlier is None:
        raise BadInput(f"The plan of run {folder.id} is damaged.", "Start it afresh with: workbench run")
    recipe = earlier.recipe
    if b"***" in msgspec.json.encode([recipe.index_url, recipe.find_links, recipe.wheel, recipe.rocm_index_url]):
        fix = "Start it afresh with workbench run, or keep the login in ~/.netrc."
        raise BadInput(f"Run {folder.id} used a URL with credentials, which are never stored.", fix)
    # The tags that named this version may be gone by now.
    fetched = [wheel.prebuilt for wheel in earlier.wheels if wheel.prebuilt]
    if version := next((wheel.version for wheel in fetched if not wheel.file and not wheel.is_private), ""):
        recipe = msgspec.structs.replace(recipe, prebuilt_version=version)
    if only_failed:
        unfinished = read_results(folder.results).with_outcome(*FAILURES, "not_run")
        if not unfinished:
            raise BadInput(f"Run {folder.id} has no failed tests.", "Leave --failed out to repeat all of it.")
        tests = [result.pytest_id for result in unfinished]
        # A suite's variables, such as the number of generated cases, decide which ids exist.
        variables = (
            [f"{name}={value}" for name, value in earlier.tests.selection.variables.items()] if earlier.tests else []
        )
        recipe = msgspec.structs.replace(recipe, test=tests, suite=[], set_env=[*variables, *recipe.set_env])
    return make_plan(home, recipe, earlier.until, resolved=earlier.resolved)


def request_cancel(folder: RunFolder) -> None:
    """A file, not a signal, so that it works from another host and can never hit another process."""
    folder.cancel_request.touch()


def cancel_run(folder: RunFolder, patience: float = 90) -> Record:
    record = folder.record()
    if record.is_live:
        request_cancel(folder)
        deadline = time.monotonic() + patience
        while (record := folder.record()).is_live:
            if time.monotonic() > deadline:
                raise WorkbenchError(
                    f"Run {folder.id} has not stopped yet.", f"Its worker is pid {record.pid} on {record.host}."
                )
            time.sleep(0.05)
    if record.status == "lost" and (plan := load(folder.plan_file, Plan)):
        slot = Slot(plan.slot)
        if (lease := try_lock(slot.lock)) is not None:
            slot.stop_abandoned_build()
            os.close(lease)
    return record
