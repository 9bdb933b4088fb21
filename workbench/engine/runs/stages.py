"""The five stages of a run. A stage that returns has passed."""

from collections.abc import Callable

from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.guard import Guard
from workbench.adapters.envs.install import Installer
from workbench.adapters.host.containers import remove_containers
from workbench.adapters.host.tools import fetch_tools
from workbench.adapters.store.prebuilt import obtain
from workbench.adapters.store.wheels import Store
from workbench.adapters.wheels.metadata import applicable
from workbench.base.storage import write_atomically
from workbench.engine.records.record import EnvName
from workbench.engine.runs.context import Session
from workbench.engine.runs.launch import keep_sources
from workbench.engine.runs.replanning import settle_in
from workbench.features.command.service import run_command
from workbench.features.jax_tests.stage import run_tests
from workbench.features.maxtext.install import install_maxtext
from workbench.features.wheels import wheel_checks
from workbench.features.wheels.build_stage import build, prepare_slot
from workbench.features.wheels.intake import take_wheel
from workbench.features.wheels.smoke_stage import smoke

_WORTH_A_NOTE = ("build-changes", "patches", "workarounds", "prebuilt", "repeated-variables")


def sources(session: Session) -> None:
    """Get all that the run needs from elsewhere, so that nothing is found missing after the build."""
    home, console = session.home, session.console
    for name, source in session.plan.resolved.fetched().items():
        console.say(f"{name}: {source.repo} at {source.label()}")
    keep_sources(session.vault, session.plan, session.record.id)
    settle_in(session)
    plan = session.plan
    for check in plan.checks:
        if check.level != "ok" or check.id in _WORTH_A_NOTE:
            console.say(f"{'note' if check.level == 'ok' else check.level}: {check.message}")
    fetch_tools(home, plan.downloads, console)
    store = Store(home)
    for planned in plan.wheels:
        if planned.prebuilt and plan.until not in ("sources", "build"):
            entry = wheel_checks.with_workarounds(store, obtain(store, planned.prebuilt, console), planned)
            take_wheel(session, store.use(entry, "prebuilt"))
    wheel_checks.check_set(plan, session.record.wheels)
    wheel_checks.check_against_rocm(plan, session.record.wheels)
    if plan.builds:
        prepare_slot(session)


def install(session: Session) -> None:
    if session.plan.is_provisional:
        settle_in(session)
        for wheel in session.record.wheels:
            wheel_checks.check_targets(session.plan, wheel, session.console)
    plan, environment = session.plan, Environment(session.home, session.plan.env)
    installer, wheels = Installer(environment, session.console, plan.recipe.find_links), session.record.wheels
    wheel_checks.check_set(plan, wheels)
    wheel_checks.check_against_rocm(plan, wheels)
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
        install_maxtext(session, installer, plan.maxtext)
    if plan.command:
        Guard(environment).add_installers()
    lines = [f"{name}=={found.version}\n" for name, found in sorted(environment.packages().items())]
    write_atomically(session.folder.packages, "".join(lines).encode())


def try_out(session: Session) -> None:
    (run_command if session.plan.command else run_tests)(session)


STAGE_WORK: dict[str, Callable[[Session], None]] = {
    "sources": sources, "build": build, "install": install, "smoke": smoke, "test": try_out,
}  # fmt: skip
