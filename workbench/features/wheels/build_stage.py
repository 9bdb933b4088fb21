"""The build stage: check the sources out in the build folder, run build.py, and store the wheels."""

from pathlib import Path

from workbench.adapters.bazel.build import Build
from workbench.adapters.bazel.failure import build_failure
from workbench.adapters.bazel.outside import changed_files, spoiled_mark
from workbench.adapters.bazel.reads import forget_outside_repositories, outside_repositories
from workbench.adapters.bazel.server import interrupt_server
from workbench.adapters.bazel.slot import Slot
from workbench.adapters.host.tools import fetch_tools
from workbench.adapters.logs.diagnosis import diagnose
from workbench.adapters.store.wheels import Store, one_off_key
from workbench.base.errors import WorkbenchError
from workbench.base.storage import remove_tree, write_atomically
from workbench.base.vocabulary import Origin, WheelKind
from workbench.engine.records.plan import Plan
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.replanning import plan_again
from workbench.features.wheels.built_wheels import find_built, wheels_in
from workbench.features.wheels.intake import take_wheel
from workbench.features.wheels.keys import never_reused
from workbench.features.wheels.model import PlannedWheel, WheelsPlan


def prepare_slot(context: RunContext) -> None:
    """Lease the build folder, and check the sources out in it."""
    slot = Slot(context.plan[WheelsPlan].slot)
    context.lease(slot.lock, "the build folder")
    _plan_again_if_outdated(context)
    section = context.plan[WheelsPlan]
    if slot.stop_abandoned_build():
        context.console.say("Stopped what a lost run had left building.")
    link_programs(section)
    for build in section.builds:
        for folder, source in build.checkouts.items():
            context.console.check_cancelled()
            context.vault.keep(source, f"refs/runs/{context.record.id}/built-{Path(folder).name}")
            context.vault.check_out(source, Path(folder))
    if not all(build.outside.is_closed for build in section.builds):
        _remove_other_checkouts(section)


def link_programs(section: WheelsPlan) -> None:
    """Give the build folder's bin the programs that are not on a build's PATH."""
    folder = Path(section.slot, "bin")
    remove_tree(folder)
    folder.mkdir()
    for name, target in section.links.items():
        (folder / name).symlink_to(target)


def _plan_again_if_outdated(context: RunContext) -> None:
    """An rc file or the compiler may have changed while the run was queued, and the wheels' keys with it."""
    changed = [path for build in context.plan[WheelsPlan].builds for path in changed_inputs(context.plan, build)]
    if changed:
        context.console.say(f"{changed[0]} has changed since this run was planned, so it is planned again.")
        plan_again(context)
        fetch_tools(context.home, context.plan.downloads, context.console)


def _remove_other_checkouts(section: WheelsPlan) -> None:
    """A path such as ../xla would lead to an earlier run's copy, and that would be built unnoticed."""
    in_use = {Path(folder) for build in section.builds for folder in build.checkouts}
    for git_folder in Path(section.slot).glob("*/.git"):
        if git_folder.parent not in in_use:
            remove_tree(git_folder.parent)


def build_wheels(context: RunContext) -> None:
    section, store = context.plan[WheelsPlan], Store(context.home)
    from_source = {planned.kind: planned for planned in section.wheels if not planned.prebuilt}
    built: list[WheelKind] = []
    for build in section.builds:
        wheels = [from_source[kind] for kind in build.kinds]
        # The run that we queued behind may have built just these.
        if not all(store.find_whole(wheel.key) for wheel in wheels):
            _build_and_store(context, build, wheels, store)
            built += build.kinds
    context.release(Slot(section.slot).lock)
    for kind, planned in from_source.items():
        entry = store.find(planned.key)
        if entry is None:
            raise WorkbenchError(f"The stored {kind} wheel was removed as this run started.", "Run it again.")
        take_wheel(context, store.use(entry, Origin.BUILT if kind in built else Origin.STORED))


def _build_and_store(context: RunContext, build: Build, wheels: list[PlannedWheel], store: Store) -> None:
    console = context.console
    remove_tree(Path(build.outputs[0]))
    Path(build.outputs[0]).mkdir()
    wheels_before = wheels_in(build)
    log_start = console.written
    exit_code = run_build(context, build)
    changed = changed_inputs(context.plan, build)
    if exit_code != 0 and changed:
        raise WorkbenchError(f"The build failed, and {changed[0]} changed while it ran.", "Run it again.")
    if exit_code != 0:
        _distrust_bazel_that_did_not_start(context, log_start)
        raise build_failure(build, exit_code or 0, context.folder.log, log_start)
    abi = context.plan.env.base.abi
    files = [find_built(build, wheel, abi, wheels_before, console.bazel.reported_wheels) for wheel in wheels]
    if changed:
        context.warn(f"{changed[0]} changed during the build, so its wheels are for this run alone.")
        _give_one_off_keys(context, wheels)
    elif unplanned_input := _unplanned_input(build):
        context.warn(never_reused(unplanned_input).message)
        for wheel in wheels:
            store.note_not_kept(wheel.key, unplanned_input)
        _give_one_off_keys(context, wheels)
    for wheel, file in zip(wheels, files, strict=True):
        store.add(wheel.key, wheel.kind, file, build.made_from, run=context.record.id)


def run_build(context: RunContext, build: Build) -> int | None:
    """Run the build's command, and return its exit code."""
    console, slot = context.console, Slot(context.plan[WheelsPlan].slot)
    console.bazel.reported_wheels.clear()
    if build.output_base:
        slot.begin(build)
        if build.outside.is_closed:
            forget_outside_repositories(build)
        console.escalate = lambda: interrupt_server(Path(build.output_base))
        context.record.build = console.bazel.stats
    try:
        exit_code = console.run(build.step)
    finally:
        console.escalate = lambda: False
        console.bazel.progress = None
        slot.building.unlink(missing_ok=True)
        if _changed_unwatched_inputs(context.plan, build):
            # Bazel has cached results of the new files under the old ones' name.
            toolchain = build.output_base.rpartition("-")[2]
            write_atomically(spoiled_mark(context.home.build, toolchain), b"")
    if problem := console.bazel.stats.remote_cache_problem:
        context.warn(f"The remote cache failed, so Bazel built without it: {problem}")
    return exit_code


def changed_inputs(plan: Plan, build: Build) -> list[str]:
    """Return what is no longer as it was when the wheels' keys were made."""
    return [*changed_files(build.outside.watched_files), *_changed_unwatched_inputs(plan, build)]


def _changed_unwatched_inputs(plan: Plan, build: Build) -> list[str]:
    """Return those of the changed inputs that Bazel does not see change."""
    changed = changed_files(build.outside.unwatched_files)
    if plan.rocm and build.output_base and plan.rocm.fingerprint() != plan.rocm_fingerprint:
        changed.append(plan.rocm.path)
    return changed


def _unplanned_input(build: Build) -> str:
    """Return something that Bazel read and that the plan did not know of, or nothing."""
    if not build.output_base or not build.outside.is_closed:
        return ""
    repositories = outside_repositories(build)
    return next((f"{path} (Bazel's repository {name})" for name, path in repositories.items()), "")


def _give_one_off_keys(context: RunContext, wheels: list[PlannedWheel]) -> None:
    for wheel in wheels:
        wheel.key = one_off_key()
    context.save_plan()


def _distrust_bazel_that_did_not_start(context: RunContext, log_start: int) -> None:
    """Have the next run try a fetched Bazel again, and mend it."""
    if any(finding.id == "bazel-cannot-start" for finding in diagnose(context.folder.log, log_start)):
        for download in context.plan.downloads:
            if download.specs[0].startswith("bazel="):
                download.ready_mark.unlink(missing_ok=True)
