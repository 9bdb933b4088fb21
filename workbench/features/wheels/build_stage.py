"""The build stage: check the sources out in the build folder, run build.py, and store the wheels."""

from pathlib import Path

from workbench.adapters.bazel.build import Build
from workbench.adapters.bazel.failure import build_failure
from workbench.adapters.bazel.outside import changed_files, spoiled_mark
from workbench.adapters.bazel.reads import forget_outside_repositories, outside_repositories
from workbench.adapters.bazel.slot import Slot, interrupt_server
from workbench.adapters.host.tools import fetch_tools
from workbench.adapters.logs.diagnosis import diagnose
from workbench.adapters.store.wheels import Store, one_off_key
from workbench.base.errors import WorkbenchError
from workbench.base.storage import remove_tree, write_atomically
from workbench.base.vocabulary import Origin
from workbench.engine.records.plan import Plan
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.replanning import plan_again
from workbench.features.wheels.built_wheels import find_built, wheels_in
from workbench.features.wheels.intake import take_wheel
from workbench.features.wheels.keys import never_reused
from workbench.features.wheels.model import PlannedWheel, WheelsPlan


def prepare_slot(context: RunContext) -> None:
    slot = Slot(context.plan[WheelsPlan].slot)
    context.lease(slot.lock, "the build folder")
    if changed := [path for one in context.plan[WheelsPlan].builds for path in _changed_inputs(context, one)]:
        context.console.say(f"{changed[0]} has changed since this run was planned, so it is planned again.")
        plan_again(context)
        fetch_tools(context.home, context.plan.downloads, context.console)
    plan = context.plan
    if slot.stop_abandoned_build():
        context.console.say("Stopped what a lost run had left building.")
    remove_tree(slot.path / "bin")
    (slot.path / "bin").mkdir()
    for name, target in plan[WheelsPlan].links.items():
        (slot.path / "bin" / name).symlink_to(target)
    for build in plan[WheelsPlan].builds:
        for folder, source in build.checkouts.items():
            context.console.check_cancelled()
            context.vault.keep(source, f"refs/runs/{context.record.id}/built-{Path(folder).name}")
            context.vault.check_out(source, Path(folder))
    if not all(build.outside.is_closed for build in plan[WheelsPlan].builds):
        _remove_other_checkouts(plan)


def _remove_other_checkouts(plan: Plan) -> None:
    """A path such as ../xla would lead to an earlier run's copy, and that would be built unnoticed."""
    in_use = {Path(folder) for build in plan[WheelsPlan].builds for folder in build.checkouts}
    for git_folder in Path(plan[WheelsPlan].slot).glob("*/.git"):
        if git_folder.parent not in in_use:
            remove_tree(git_folder.parent)


def build_wheels(context: RunContext) -> None:
    plan, store = context.plan, Store(context.home)
    from_source = {planned.kind: planned for planned in plan[WheelsPlan].wheels if not planned.prebuilt}
    built: list[str] = []
    for one in plan[WheelsPlan].builds:
        # The run that we queued behind may have built just this.
        if not all(store.find_whole(from_source[kind].key) for kind in one.kinds):
            _run_build(context, one, store)
            built += one.kinds
    context.release(Slot(plan[WheelsPlan].slot).lock)
    for kind, planned in from_source.items():
        if (entry := store.find(planned.key)) is None:
            raise WorkbenchError(f"The stored {kind} wheel was removed as this run started.", "Run it again.")
        take_wheel(context, store.use(entry, Origin.BUILT if kind in built else Origin.STORED))


def _run_build(context: RunContext, one: Build, store: Store) -> None:
    console, slot = context.console, Slot(context.plan[WheelsPlan].slot)
    remove_tree(Path(one.outputs[0]))
    Path(one.outputs[0]).mkdir()
    before = wheels_in(one)
    console.bazel.reported_wheels.clear()
    log_start = console.written
    if one.output_base:
        slot.begin(one)
        if one.outside.is_closed:
            forget_outside_repositories(one)
        console.escalate = lambda: interrupt_server(Path(one.output_base))
        context.record.build = console.bazel.stats
    try:
        code = console.run(one.step)
    finally:
        console.escalate = lambda: None
        console.bazel.progress = None
        slot.building.unlink(missing_ok=True)
        if _changed_unwatched_inputs(context, one):
            # Bazel has cached results of the new files under the old ones' name.
            write_atomically(spoiled_mark(context.home.build, one.output_base.rpartition("-")[2]), b"")
    if problem := console.bazel.stats.remote_cache_problem:
        context.warn(f"The remote cache failed, so Bazel built without it: {problem}")
    changed = _changed_inputs(context, one)
    if code != 0 and changed:
        raise WorkbenchError(f"The build failed, and {changed[0]} changed while it ran.", "Run it again.")
    if code != 0:
        _distrust_bazel_that_did_not_start(context, log_start)
        raise build_failure(one, code or 0, context.folder.log, log_start)
    wanted = [planned for planned in context.plan[WheelsPlan].wheels if planned.kind in one.kinds]
    files = [
        find_built(one, planned, context.plan.env.base.abi, before, console.bazel.reported_wheels) for planned in wanted
    ]
    if changed:
        context.warn(f"{changed[0]} changed during the build, so its wheels are for this run alone.")
        _give_one_off_keys(context, wanted)
    elif read := _read_outside(one):
        context.warn(never_reused(read).message)
        for planned in wanted:
            store.note_not_kept(planned.key, read)
        _give_one_off_keys(context, wanted)
    for planned, file in zip(wanted, files, strict=True):
        store.add(planned.key, planned.kind, file, one.made_from, run=context.record.id)


def _changed_inputs(context: RunContext, one: Build) -> list[str]:
    """Return what is no longer as it was when the wheels' keys were made."""
    return [*changed_files(one.outside.watched_files), *_changed_unwatched_inputs(context, one)]


def _changed_unwatched_inputs(context: RunContext, one: Build) -> list[str]:
    changed, plan = changed_files(one.outside.unwatched_files), context.plan
    if plan.rocm and one.output_base and plan.rocm.fingerprint() != plan.rocm_fingerprint:
        changed.append(plan.rocm.path)
    return changed


def _read_outside(one: Build) -> str:
    """Return something that Bazel read and that the plan did not know of, or nothing."""
    repositories = outside_repositories(one) if one.output_base and one.outside.is_closed else {}
    return next((f"{path} (Bazel's repository {name})" for name, path in repositories.items()), "")


def _give_one_off_keys(context: RunContext, wheels: list[PlannedWheel]) -> None:
    for planned in wheels:
        planned.key = one_off_key()
    context.save_plan()


def _distrust_bazel_that_did_not_start(context: RunContext, log_start: int) -> None:
    """Have the next run try a fetched Bazel again, and mend it."""
    if any(finding.id == "bazel-cannot-start" for finding in diagnose(context.folder.log, log_start)):
        for download in context.plan.downloads:
            if download.specs[0].startswith("bazel="):
                download.ready_mark.unlink(missing_ok=True)
