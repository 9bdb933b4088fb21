"""The smoke stage: lease the GPUs, and try the installed wheels before any long work."""

import socket

from workbench.envs.environment import Environment
from workbench.envs.smoke import TIME_LIMIT, smoke_failure, smoke_identity
from workbench.runs.session import Session
from workbench.runs.test_stage import runner_of
from workbench.storage import digest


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
