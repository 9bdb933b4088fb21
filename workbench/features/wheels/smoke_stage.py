"""The smoke stage: try the installed wheels before any long work, on leased GPUs or by compiling offline."""

from collections.abc import Callable

from workbench.adapters.envs.environment import Environment
from workbench.adapters.envs.smoke import TIME_LIMIT, smoke_failure, smoke_identity
from workbench.adapters.offline.empty_libraries import provide_libraries
from workbench.adapters.offline.smoke import FIGURES_FILE, KeptFigures, offline_failure, read_figures
from workbench.base.process import Step
from workbench.base.storage import load, save
from workbench.base.vocabulary import StageName
from workbench.engine.runs.context import RunContext
from workbench.features.wheels.model import WheelsPlan

_PASSES_REMEMBERED = 20
_PASSED_BEFORE = "The smoke test passed before, and nothing that it depends on has changed."


def run_smoke_test(context: RunContext, warm_up: Callable[[], None]) -> None:
    plan, environment = context.plan, context.environment
    step = plan[WheelsPlan].smoke
    assert step is not None
    identity = smoke_identity(environment, step, plan.rocm_fingerprint, plan.gpus)
    if plan.recipe.is_offline:
        _compile_offline(context, step, environment, identity)
        return
    # Nothing tells us when a package of the user's own has changed under the same version.
    may_be_reused = not (plan.recipe.fresh or plan.recipe.installed)
    if may_be_reused and identity in environment.state.smoke_passed:
        context.console.say(_PASSED_BEFORE)
        return
    warm_up()
    if failure := smoke_failure(*_run(context, step)):
        raise failure
    if plan.recipe.installed:
        return
    others = [earlier for earlier in environment.state.smoke_passed if earlier != identity]
    environment.update(smoke_passed=[identity, *others[: _PASSES_REMEMBERED - 1]])


def _run(context: RunContext, step: Step) -> tuple[str, int | None]:
    """Run the smoke test, and return its output and its exit code."""
    start = context.console.written
    exit_code = context.console.run(step.in_run(context.folder.path), TIME_LIMIT)
    with context.folder.log.open("rb") as log:
        log.seek(start)
        return log.read().decode(errors="replace"), exit_code


def _compile_offline(context: RunContext, step: Step, environment: Environment, identity: str) -> None:
    plan, console = context.plan, context.console
    if names := provide_libraries(environment, plan.rocm):
        console.say(f"Empty libraries stand in for ROCm's: {', '.join(names)}")
    kept_file = environment.folder / "offline-smoke.json"
    kept = load(kept_file, KeptFigures)
    # With no command, compiling is what the user asked for.
    if kept and kept.identity == identity and plan.until == StageName.TEST and not plan.recipe.fresh:
        console.say(_PASSED_BEFORE)
    elif failure := offline_failure(*_run(context, step)):
        raise failure
    else:
        kept = KeptFigures(identity=identity, figures=read_figures(context.folder.path / FIGURES_FILE))
        save(kept_file, kept)
    assert kept is not None
    context.record.compiled = [found.against(plan.memory_limits[found.target], "smoke") for found in kept.figures]
