"""The smoke stage: try the installed wheels before any long work, on leased GPUs or by compiling offline."""

import socket

from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.smoke import TIME_LIMIT, smoke_failure, smoke_identity
from workbench.adapters.offline.empty_libraries import provide_libraries
from workbench.adapters.offline.smoke import FIGURES_FILE, KeptFigures, offline_failure, read_figures
from workbench.base.process import Step
from workbench.base.storage import digest, load, save
from workbench.engine.runs.context import Session
from workbench.features.jax_tests.stage import runner_of

_PASSED_BEFORE = "The smoke test passed before, and nothing that it depends on has changed."


def smoke(session: Session) -> None:
    plan = session.plan
    assert plan.smoke is not None
    environment = Environment(session.home, plan.env)
    identity = smoke_identity(environment, plan.smoke, plan.rocm_fingerprint, plan.gpus)
    if plan.recipe.is_offline:
        _compile_offline(session, plan.smoke, environment, identity)
        return
    _lease_gpus(session)
    if not plan.recipe.fresh and identity in environment.state.smoke_passed:
        session.console.say(_PASSED_BEFORE)
        return
    if plan.tests:
        runner_of(session).warm_up()
    if failure := smoke_failure(*_run(session, plan.smoke)):
        raise failure
    others = [earlier for earlier in environment.state.smoke_passed if earlier != identity]
    environment.update(smoke_passed=[identity, *others[:19]])


def _lease_gpus(session: Session) -> None:
    # A scheduler numbers each job's GPUs from 0, so only the UUID says which card it is. Partitions may share one.
    host = socket.gethostname()
    names = {digest(host, gpu.device if gpu.uuid in ("", "GPU-XX") else gpu.uuid): gpu for gpu in session.plan.gpus}
    for name, gpu in sorted(names.items()):
        session.lease(session.home.locks / f"gpu-{name}", f"GPU {gpu.index}")


def _run(session: Session, step: Step) -> tuple[str, int | None]:
    """Run the smoke test, and return its output and its exit code."""
    start = session.console.written
    exit_code = session.console.run(step.in_run(session.folder.path), TIME_LIMIT)
    with session.folder.log.open("rb") as log:
        log.seek(start)
        return log.read().decode(errors="replace"), exit_code


def _compile_offline(session: Session, step: Step, environment: Environment, identity: str) -> None:
    plan, console = session.plan, session.console
    if names := provide_libraries(environment, plan.rocm):
        console.say(f"Empty libraries stand in for ROCm's: {', '.join(names)}")
    kept_file = environment.folder / "offline-smoke.json"
    kept = load(kept_file, KeptFigures)
    # With no command, compiling is what the user asked for.
    if kept and kept.identity == identity and plan.command and not plan.recipe.fresh:
        console.say(_PASSED_BEFORE)
    elif failure := offline_failure(*_run(session, step)):
        raise failure
    else:
        kept = KeptFigures(identity=identity, figures=read_figures(session.folder.path / FIGURES_FILE))
        save(kept_file, kept)
    assert kept is not None
    session.record.compiled = [found.against(plan.memory_limits[found.target], "smoke") for found in kept.figures]
