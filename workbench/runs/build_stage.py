"""The build stage: check the sources out in the build folder, run build.py, and store the wheels."""

from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.logs.diagnosis import diagnose
from workbench.runs.build_failure import build_failure
from workbench.runs.built_wheels import find_built, wheels_in
from workbench.runs.plan import Build
from workbench.runs.session import Session
from workbench.runs.slot import Slot, interrupt_server
from workbench.runs.wheel_intake import take_wheel
from workbench.storage import remove_tree
from workbench.wheels.store import Store


def prepare_slot(session: Session) -> None:
    plan, slot = session.plan, Slot(session.plan.slot)
    session.lease(slot.lock, "the build folder")
    if slot.stop_abandoned_build():
        session.console.say("Stopped what a lost run had left building.")
    remove_tree(slot.path / "bin")
    (slot.path / "bin").mkdir()
    for name, target in plan.links.items():
        (slot.path / "bin" / name).symlink_to(target)
    for build in plan.builds:
        for folder, source in build.checkouts.items():
            session.console.check_cancelled()
            session.vault.keep(source, f"refs/runs/{session.record.id}/built-{Path(folder).name}")
            session.vault.check_out(source, Path(folder))


def build(session: Session) -> None:
    plan, store = session.plan, Store(session.home)
    keys = {planned.kind: planned.key for planned in plan.wheels if not planned.prebuilt}
    built: list[str] = []
    for one in plan.builds:
        # The run that we queued behind may have built just this.
        if not all(store.find_whole(keys[kind]) for kind in one.kinds):
            _run_build(session, one, store)
            built += one.kinds
    session.release(Slot(plan.slot).lock)
    for kind, key in keys.items():
        if (entry := store.find(key)) is None:
            raise WorkbenchError(f"The stored {kind} wheel was removed as this run started.", "Run it again.")
        take_wheel(session, store.use(entry, "built" if kind in built else "stored"))


def _run_build(session: Session, one: Build, store: Store) -> None:
    console, slot = session.console, Slot(session.plan.slot)
    remove_tree(Path(one.outputs[0]))
    Path(one.outputs[0]).mkdir()
    before = wheels_in(one)
    console.bazel.reported_wheels.clear()
    log_start = console.written
    if one.output_base:
        slot.begin(one)
        console.escalate = lambda: interrupt_server(Path(one.output_base))
        session.record.build = console.bazel.stats
    try:
        code = console.run(one.step)
    finally:
        console.escalate = lambda: None
        console.bazel.progress = None
        slot.building.unlink(missing_ok=True)
    if problem := console.bazel.stats.remote_cache_problem:
        warning = f"The remote cache failed, so Bazel built without it: {problem}"
        if warning not in session.record.warnings:
            session.record.warnings.append(warning)
    if code != 0:
        _distrust_bazel_that_did_not_start(session, log_start)
        raise build_failure(one, code or 0, session.folder.log, log_start)
    wanted = [planned for planned in session.plan.wheels if planned.kind in one.kinds]
    files = [
        find_built(one, planned, session.plan.env.base.abi, before, console.bazel.reported_wheels) for planned in wanted
    ]
    for planned, file in zip(wanted, files, strict=True):
        store.add(planned.key, planned.kind, file, one.made_from, run=session.record.id)


def _distrust_bazel_that_did_not_start(session: Session, log_start: int) -> None:
    """Have the next run try a fetched Bazel again, and mend it."""
    if any(finding.id == "bazel-cannot-start" for finding in diagnose(session.folder.log, log_start)):
        for download in session.plan.downloads:
            download.ready_mark.unlink(missing_ok=True)
