"""Leasing a run's GPUs on a machine that others use too."""

import os
import socket
from pathlib import Path

from workbench.adapters.host.detect import any_count, interchangeable_gpus
from workbench.adapters.host.gpu import Gpu
from workbench.adapters.host.sensors import GpuUsage, Sensors
from workbench.base.errors import NotReady
from workbench.base.settings import Home
from workbench.base.storage import digest, is_locked, try_lock
from workbench.base.text import counted
from workbench.base.vocabulary import StageName
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.planner import make_plan
from workbench.engine.runs.context import RunContext

_LOOK_AGAIN_SECONDS = 0.5
_USERS_NAMED = 2


def take_gpus(context: RunContext) -> None:
    """Lease the plan's GPUs, or with `any:N` that many idle ones. Afterwards `context.plan` names those that it has."""
    plan = context.plan
    if not plan.gpus:
        return
    if count := any_count(plan.recipe.gpus):
        _take_idle_gpus(context, count)
        return
    for lock, gpu in sorted({_lock_of(context.home, gpu): gpu for gpu in plan.gpus}.items()):
        if not (context.record.study and _holder_of(lock) == context.record.study):
            context.lease(lock, f"GPU {gpu.index}")
    for gpu, usage in zip(plan.gpus, Sensors(plan.gpus).read(), strict=True):
        if usage.processes:
            advice = f"--gpus any:{len(plan.gpus)} waits for idle ones."
            context.warn(f"GPU {gpu.index} is in use by {_users_of(usage)}, so memory may run out. {advice}")


class StudyLease:
    """GPUs that a study keeps from one of its runs to the next. Those runs then need no lease of their own."""

    def __init__(self, home: Home, study: str) -> None:
        self._home = home
        self._study = study
        self._descriptors: list[int] = []

    @property
    def is_held(self) -> bool:
        return bool(self._descriptors)

    def take(self, gpus: list[Gpu]) -> str:
        """Take all of these or none. Return what stands in the way, or "" once they are taken."""
        for lock, gpu in {_lock_of(self._home, gpu): gpu for gpu in gpus}.items():
            if (descriptor := try_lock(lock)) is None:
                self.release()
                return f"GPU {gpu.index}, which {_holder_of(lock) or 'another run'} is using"
            self._descriptors.append(descriptor)
            os.ftruncate(descriptor, 0)
            os.write(descriptor, self._study.encode())
        return ""

    def release(self) -> None:
        while self._descriptors:
            descriptor = self._descriptors.pop()
            os.ftruncate(descriptor, 0)
            os.close(descriptor)


def _holder_of(lock: Path) -> str:
    """Return who has a lease now. One that was killed has left its name behind."""
    return lock.read_text().strip() if is_locked(lock) else ""


def idle_gpus(home: Home, gpus: list[Gpu]) -> list[Gpu]:
    """Return those that have no process and no lease just now."""
    usages = zip(gpus, Sensors(gpus).read(), strict=True)
    return [gpu for gpu, usage in usages if not usage.processes and not is_locked(_lock_of(home, gpu))]


def idle_just_now(machine: Machine) -> list[Gpu]:
    """Return the GPUs that `any:N` means for a command outside a run, which takes no lease and does not wait."""
    count = any_count(machine.recipe.gpus) or 0
    idle = idle_gpus(machine.home, interchangeable_gpus(machine.detection.gpus, count))
    if len(idle) < count:
        raise NotReady(f"Too few GPUs are idle: {len(idle)} of the {count}.", "'workbench run' waits for them.")
    return idle[:count]


def _lock_of(home: Home, gpu: Gpu) -> Path:
    # A scheduler numbers each job's GPUs from 0, so only the UUID says which card it is. Partitions may share one.
    card = digest(socket.gethostname(), gpu.device if gpu.uuid in ("", "GPU-XX") else gpu.uuid)
    return home.locks / f"gpu-{card}"


def _users_of(usage: GpuUsage) -> str:
    named = ", ".join(process.label() for process in usage.processes[:_USERS_NAMED])
    others = len(usage.processes) - _USERS_NAMED
    return f"{named} and {others} more" if others > 0 else named


def _take_idle_gpus(context: RunContext, count: int) -> None:
    candidates = interchangeable_gpus(Machine(context.home, context.plan.recipe).detection.gpus, count)
    sensors = Sensors(candidates)
    taken: list[Gpu] = []

    def obstacle() -> str:
        in_use: dict[str, list[str]] = {}
        for gpu, usage in zip(candidates, sensors.read(), strict=True):
            lock = _lock_of(context.home, gpu)
            if usage.processes or not context.try_lease(lock):
                holder = lock.read_text().strip() if lock.exists() else ""
                user = _users_of(usage) or holder or "another run"
                in_use.setdefault(user, []).append(str(gpu.index))
                continue
            taken.append(gpu)
            if len(taken) == count:
                return ""
        # It takes all or none, so that two waiting runs never each hold a half.
        for gpu in taken:
            context.release(_lock_of(context.home, gpu))
        taken.clear()
        users = "; ".join(f"{user} has {','.join(indexes)}" for user, indexes in in_use.items())
        return f"{counted(count, 'idle GPU')}: {users}"

    context.wait_until_clear(obstacle, _LOOK_AGAIN_SECONDS)
    context.console.say(f"Took {counted(count, 'idle GPU')}: {', '.join(str(gpu.index) for gpu in taken)}.")
    _plan_for(context, taken)


def _plan_for(context: RunContext, gpus: list[Gpu]) -> None:
    """Give the remaining steps the masks of these GPUs. The recipe still says `any`, for whoever repeats the run."""
    plan, record = context.plan, context.record
    if gpus == plan.gpus:
        return
    exact = make_plan(
        context.home,
        plan.recipe.replace(gpus=[str(gpu.index) for gpu in gpus]),
        plan.until,
        resolved=plan.resolved,
        on_node=True,
        built_wheels=record.wheels,
        earlier_variables=plan.earlier_variables,
    )
    on_gpus = (StageName.SMOKE, StageName.TEST)
    plan.steps = [step for step in plan.steps if step.stage not in on_gpus]
    plan.steps += [step for step in exact.steps if step.stage in on_gpus]
    plan.gpus = exact.gpus
    # The stored plan keeps what the earlier stages did, which the new one no longer has.
    context.save_plan()
    exact.recipe = plan.recipe
    context.plan = exact
