"""Installing another build beside the run's own: a published release, or the wheels of an earlier run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from workbench.adapters.envs.environment import FOR_STUDIES, Environment
from workbench.adapters.envs.install import Installer
from workbench.adapters.host.tools import fetch_tools
from workbench.adapters.offline.empty_libraries import provide_libraries
from workbench.adapters.store.prebuilt import obtain
from workbench.adapters.store.wheels import Store
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.storage import digest, locked
from workbench.base.vocabulary import Backend, Origin, WheelKind
from workbench.engine.planning.checks.overruling import refuse_unless_ready
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import find_run
from workbench.engine.records.plan import Plan
from workbench.engine.runs.context import RunContext
from workbench.features.lab.model import LabPlan, Replaying
from workbench.features.lab.options import run_named
from workbench.features.lab.replayer import Replayer
from workbench.features.wheels.choice import loaded_kinds
from workbench.features.wheels.intake import patched_copy
from workbench.features.wheels.model import WheelsPlan
from workbench.features.wheels.options import WheelOptions
from workbench.features.wheels.published import with_release

# What another build takes over from the run: the machine, and where wheels come from.
_SHARED_KEYS = (
    "backend", "gfx", "topology", "gpu_spec", "rocm", "rocm_index_url", "rocm_find_links", "rocm_major",
    "container", "container_option", "image_source", "index_url", "find_links", "skip_check", "set_env",
    "test_workers", "command_timeout", "hlo", "seed",
)  # fmt: skip


class OtherBuild(NamedTuple):
    plan: Plan
    wheels: list[Wheel]
    replaying: Replaying
    replayer: Replayer


def plan_other_build(context: RunContext, name: str) -> Plan:
    """Return the plan for a release, or for `run:N`. Each has an environment of its own, which never changes."""
    own = context.plan.recipe
    recipe = Recipe(**{key: value for key, value in own.values.items() if key in _SHARED_KEYS})
    # The run holds these GPUs, whichever way the recipe chose them.
    recipe = recipe.replace(gpus=[str(gpu.index) for gpu in context.plan.gpus])
    if number := run_named(name):
        record = find_run(context.home, number).record()
        if record.recipe.backend == Backend.CPU:
            recipe = recipe.without("gpus").replace(backend=Backend.CPU)
        files = [wheel.file for wheel in record.wheels if wheel.kind in loaded_kinds(recipe)]
        # With a release named, no JAX is cloned. That release also gives any wheel that the run did not have.
        recipe = with_release(recipe, record.wheels[0].name.version.base_version).replace(wheel=files)
    else:
        recipe = with_release(recipe, name)
    options = recipe[WheelOptions]
    identity = digest(options.prebuilt_version, options.wheel, options.index_url, options.find_links)
    plan = make_plan(context.home, recipe.replace(env=f"{FOR_STUDIES}-{identity[:8]}"))
    refuse_unless_ready(plan)
    return plan


def missing_wheels(context: RunContext, plan: Plan) -> list[str]:
    """Return the packages that installing the plan would download."""
    store = Store(context.home)
    return [wheel.package for wheel in plan[WheelsPlan].wheels if not (wheel.key and store.find_whole(wheel.key))]


def obtain_wheels(context: RunContext, plan: Plan) -> list[Wheel]:
    store = Store(context.home)
    fetch_tools(context.home, plan.downloads, context.console)
    wheels = []
    for planned in plan[WheelsPlan].wheels:
        assert planned.prebuilt is not None
        entry = patched_copy(store, obtain(store, planned.prebuilt, context.console), planned)
        wheels.append(store.use(entry, Origin.PREBUILT))
    return wheels


def is_own_build(context: RunContext, plan: Plan, wheels: list[Wheel]) -> bool:
    """Return whether these wheels would do just what the run's own do. A JAX that the user installed has no hash."""
    own = {wheel.name.package: wheel.sha256 for wheel in context.record.wheels}
    versions = {name: package.version for name, package in context.environment.packages().items()}

    def is_own(wheel: Wheel) -> bool:
        name = wheel.name
        return (
            own[name.package] == wheel.sha256
            if name.package in own
            else versions.get(name.package) == str(name.version)
        )

    compiled = [wheel for wheel in wheels if wheel.kind != WheelKind.JAX]
    return plan.recipe.backend == context.plan.recipe.backend and all(map(is_own, compiled))


@contextmanager
def installed(context: RunContext, plan: Plan, wheels: list[Wheel]) -> Iterator[OtherBuild]:
    environment = Environment(context.home, plan.env)
    context.lease(environment.lock, f"the environment '{plan.env.name}'")
    Installer(environment, context.console, plan.recipe[WheelOptions].find_links).install(wheels, None)
    if plan.recipe.is_offline:
        provide_libraries(environment, plan.rocm)
    replaying = plan[LabPlan].module
    assert replaying is not None
    with locked(environment.visitors, shared=True):
        # Two runs that each kept one such lease could wait for each other's.
        context.release(environment.lock)
        with closing(Replayer(replaying.server, context.console.check_cancelled)) as replayer:
            yield OtherBuild(plan, wheels, replaying, replayer)
