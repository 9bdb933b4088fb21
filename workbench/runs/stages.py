"""The five stages of a run. A stage that returns has passed."""

import socket
from collections.abc import Callable
from pathlib import Path

from workbench.envs.environment import Environment
from workbench.envs.guard import Guard
from workbench.envs.install import Installer
from workbench.envs.smoke import TIME_LIMIT, smoke_failure, smoke_identity
from workbench.envs.verify import find_damage
from workbench.errors import WorkbenchError
from workbench.host.containers import remove_containers
from workbench.host.tools import fetch_tools
from workbench.process import describe_exit
from workbench.recipe.model import WHEEL_KINDS
from workbench.runs import wheel_checks
from workbench.runs.built_wheels import find_built, wheels_in
from workbench.runs.command_stage import run_command
from workbench.runs.launch import keep_sources
from workbench.runs.plan import Build, MaxTextPlan
from workbench.runs.record import EnvName
from workbench.runs.session import Session
from workbench.runs.settling import settle_in
from workbench.runs.slot import Slot, interrupt_server
from workbench.runs.test_stage import run_tests, runner_of
from workbench.storage import digest, remove_tree, write_atomically
from workbench.wheels.metadata import Wheel, applicable, parse_name
from workbench.wheels.prebuilt import obtain
from workbench.wheels.store import Store


def sources(session: Session) -> None:
    """Get all that the run needs from elsewhere, so that nothing is found missing after the build."""
    home, console = session.home, session.console
    for name, source in session.plan.resolved.fetched().items():
        console.say(f"{name}: {source.repo} at {source.label()}")
    keep_sources(session.vault, session.plan, session.record.id)
    settle_in(session)
    plan = session.plan
    for check in plan.checks:
        if check.level != "ok" or check.id in ("build-changes", "patches", "workarounds", "prebuilt"):
            console.say(f"{'note' if check.level == 'ok' else check.level}: {check.message}")
    fetch_tools(home, plan.downloads, console)
    store = Store(home)
    for planned in plan.wheels:
        if planned.prebuilt and plan.until not in ("sources", "build"):
            entry = wheel_checks.with_workarounds(store, obtain(store, planned.prebuilt, console), planned)
            _add_wheel(session, store.use(entry, "prebuilt"))
    wheel_checks.check_set(plan, session.record.wheels)
    if plan.builds:
        _prepare_slot(session)


def _prepare_slot(session: Session) -> None:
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


def _add_wheel(session: Session, wheel: Wheel) -> None:
    session.record.wheels.append(wheel)
    session.record.wheels.sort(key=lambda added: WHEEL_KINDS.index(added.kind))
    session.console.say(f"{wheel.kind}: {Path(wheel.file).name} ({wheel.origin})")
    wheel_checks.check_targets(session.plan, wheel, session.console)
    wheel_checks.check_platform_tag(session.plan, wheel, session.console)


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
        _add_wheel(session, store.use(entry, "built" if kind in built else "stored"))


def _run_build(session: Session, one: Build, store: Store) -> None:
    console, slot = session.console, Slot(session.plan.slot)
    remove_tree(Path(one.outputs[0]))
    Path(one.outputs[0]).mkdir()
    before = wheels_in(one)
    console.bazel.reported_wheels.clear()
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
        raise WorkbenchError(f"The build of {', '.join(one.kinds)} ended with {describe_exit(code or 0)}.")
    wanted = [planned for planned in session.plan.wheels if planned.kind in one.kinds]
    files = [
        find_built(one, planned, session.plan.env.base.abi, before, console.bazel.reported_wheels) for planned in wanted
    ]
    for planned, file in zip(wanted, files, strict=True):
        store.add(planned.key, planned.kind, file, one.made_from, run=session.record.id)


def install(session: Session) -> None:
    if session.plan.is_provisional:
        settle_in(session)
        for wheel in session.record.wheels:
            wheel_checks.check_targets(session.plan, wheel, session.console)
    plan, environment = session.plan, Environment(session.home, session.plan.env)
    installer, wheels = Installer(environment, session.console, plan.recipe.find_links), session.record.wheels
    wheel_checks.check_set(plan, wheels)
    session.lease(environment.lock, f"the environment '{plan.env.name}'")
    if plan.smoke and plan.smoke.container:
        remove_containers(plan.smoke.container)
    if [wheel.sha256 for wheel in wheels] != [wheel.sha256 for wheel in environment.state.wheels]:
        session.lease(environment.visitors, f"a command to leave the environment '{plan.env.name}'")
    installer.install(wheels, session.record.id)
    environment.update(recipe=plan.recipe)
    session.release(environment.visitors)
    session.record.env = EnvName(plan.env.name, plan.env.python)
    if plan.tests and plan.resolved.jax:
        installer.satisfy(applicable(plan.tests.requirements, plan.env.base.version), essential=False)
        session.vault.check_out(plan.resolved.jax, environment.checkout)
    if plan.maxtext:
        _install_maxtext(session, installer, plan.maxtext)
    if plan.command:
        Guard(environment).add_installers()
    lines = [f"{name}=={found.version}\n" for name, found in sorted(environment.packages().items())]
    write_atomically(session.folder.packages, "".join(lines).encode())


def _install_maxtext(session: Session, installer: Installer, maxtext: MaxTextPlan) -> None:
    environment = installer.environment
    needs = applicable(maxtext.requirements, environment.spec.base.version)
    # Its lists are a lock file written as floors, and its own setup takes the lowest too.
    installer.satisfy(needs, essential=False, options=["--resolution=lowest-direct"])
    if source := session.plan.resolved.maxtext:
        session.vault.check_out(source, environment.maxtext)
    else:
        found = environment.packages().get("maxtext")
        if found is None or found.version != str(parse_name(maxtext.wheel).version):
            installer.add_wheel(maxtext.wheel)
    if damage := find_damage(environment, quickly=True):
        raise WorkbenchError(f"Installing {maxtext.title} changed {damage[0]}.", "workbench verify --restore")


def try_out(session: Session) -> None:
    (run_command if session.plan.command else run_tests)(session)


def smoke(session: Session) -> None:
    plan, console = session.plan, session.console
    assert plan.smoke is not None
    # A scheduler numbers each job's GPUs from 0, so only the UUID says which card it is. Partitions may share one.
    names = {
        digest(socket.gethostname(), gpu.device if gpu.uuid in ("", "GPU-XX") else gpu.uuid): gpu for gpu in plan.gpus
    }
    for name, gpu in sorted(names.items()):
        session.lease(session.home.locks / f"gpu-{name}", f"GPU {gpu.index}")
    environment = Environment(session.home, plan.env)
    identity = smoke_identity(environment, plan.smoke, plan.rocm_fingerprint, plan.gpus)
    if identity in environment.state.smoke_passed:
        console.say("The smoke test passed before, and nothing that it depends on has changed.")
        return
    if plan.tests:
        runner_of(session).warm_up()
    start = console.written
    code = console.run(plan.smoke, TIME_LIMIT)
    with session.folder.log.open("rb") as log:
        log.seek(start)
        if failure := smoke_failure(log.read().decode(errors="replace"), code):
            raise failure
    environment.update(smoke_passed=[identity, *environment.state.smoke_passed[:19]])


STAGE_WORK: dict[str, Callable[[Session], None]] = {
    "sources": sources, "build": build, "install": install, "smoke": smoke, "test": try_out,
}  # fmt: skip
