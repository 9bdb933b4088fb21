"""Getting the dumps of a run that kept none, by doing its command or its failed test once more."""

import shlex
from pathlib import Path

from workbench.adapters.testing.results import FAILURES, first_failure, read_results
from workbench.base.errors import BadInput, FailureKind, WorkbenchError
from workbench.engine.features import load_target, workload_of
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.keys import KEYS, Group
from workbench.engine.recipe.model import DEBUG_KEYS, Recipe
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan, stored_plan
from workbench.engine.records.record import Record
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.parts import WorkloadRunner
from workbench.features.jax_tests.service import with_only_tests
from workbench.features.lab.options import LabOptions

# The earlier run may have taken its programs from the compilation cache.
_SECONDS_TO_COMPILE = 900


def dumps_of_run(context: RunContext, earlier: RunFolder) -> Path:
    """Return a folder with the dumps of the earlier run's program, or of its one test."""
    test = context.plan.recipe[LabOptions].of_test
    record = earlier.record()
    failures = read_results(earlier.results).with_outcome(*FAILURES) if record.tests else []
    if not test:
        failure = first_failure(failures)
        test = failure.pytest_id if failure else ""
    # The dumps of a run of tests are those of all its tests.
    if earlier.dumps.is_dir() and (not test or context.plan.recipe[LabOptions].hlo_module):
        return earlier.dumps
    if not (test or record.command):
        message = f"Run {earlier.id} has no dumps, and no command or failed test that could make some."
        raise BadInput(message, "Run it with --dump-hlo.")
    context.console.say(f"Doing {test or 'the command'} of run {earlier.id} again, with HLO dumps on.")
    _do_again(context, _plan_with_dumps(context, stored_plan(earlier), test, seconds_to_dump(record)))
    if not context.folder.dumps.is_dir():
        others = [failure.pytest_id for failure in failures if failure.pytest_id != test]
        fix = f"workbench explain {earlier.id}"
        if others:
            fix = f"Other tests failed too. Try one with: --of-test {shlex.quote(others[0])}"
        raise BadInput(f"{test or 'It'} gave no module to XLA, so its failure is not the compiler's.", fix)
    return context.folder.dumps


def seconds_to_dump(record: Record) -> int | None:
    """Return ample time for a training whose loss became NaN to compile its step again, or None for any other run.

    The NaN may have come after hours, but every step is the same module.
    """
    training = record.command.training if record.command else None
    stage = record.current_stage
    if not (stage and training and training.nan_step is not None and training.median_seconds):
        return None
    before_the_steps = max(stage.seconds - training.steps * training.median_seconds, 0)
    return round(2 * before_the_steps) + _SECONDS_TO_COMPILE


def _plan_with_dumps(context: RunContext, earlier: Plan, test: str, seconds: int | None) -> Plan:
    """Return a plan for the earlier run's workload in this run's environment."""
    own = context.plan
    workload_keys = [name for name, key in KEYS.items() if key.group == Group.WORKLOAD]
    earlier_recipe = with_secrets(earlier.recipe, was_stored=True)
    workload = {name: value for name, value in earlier_recipe.values.items() if name in workload_keys}
    recipe = own.recipe.without(*workload_keys, *DEBUG_KEYS).replace(**workload, dump_hlo=True)
    if seconds:
        recipe = recipe.replace(command_timeout=seconds)
    if test:
        recipe = with_only_tests(recipe, earlier, [test]).replace(retries=0)
    resolved = earlier.resolved if has_same_sources(recipe, earlier.recipe) else None
    plan = make_plan(context.home, recipe, resolved=resolved, on_node=True, built_wheels=context.record.wheels)
    if plan.env.name != own.env.name:
        message = f"That workload would run in the environment '{plan.env.name}', and this run has '{own.env.name}'."
        raise BadInput(message, f"Give --python {plan.env.base.version}.")
    return plan


def has_same_sources(recipe: Recipe, other: Recipe) -> bool:
    names = [name for name, key in KEYS.items() if key.group in (Group.SOURCE, Group.ON_TOP, Group.BUILD)]
    return all(recipe.value(name) == other.value(name) for name in (*names, "plugin_repo", "backend"))


def _do_again(context: RunContext, plan: Plan) -> None:
    """Run another workload in this run. It is expected to fail, and only its dumps and its log are kept."""
    own_plan, record, folder = context.plan, context.record, context.folder
    findings = list(record.findings)
    context.plan = plan
    try:
        runner: WorkloadRunner = load_target(workload_of(plan.recipe).runner)(context)
        runner.install()
        runner.run()
    except WorkbenchError as error:
        if error.kind not in (FailureKind.TEST, FailureKind.TIME_LIMIT):
            raise
    finally:
        context.plan = own_plan
        context.done_of_total = None
        record.command, record.tests, record.findings = None, None, findings
        for file in (folder.results, folder.junit, folder.steps):
            file.unlink(missing_ok=True)
