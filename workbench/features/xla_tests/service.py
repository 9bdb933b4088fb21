"""Listing XLA's tests, opening a debugger on one, and running a tool on this terminal."""

import os
import sys
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from workbench.adapters.host import masks
from workbench.adapters.host.containers import labelled
from workbench.adapters.host.debugger import no_debugger
from workbench.adapters.host.detect import any_count
from workbench.adapters.sources.remotes import ProgressCallback
from workbench.adapters.sources.vault import Vault
from workbench.adapters.testing.results import file_of, read_results
from workbench.base.errors import BadInput
from workbench.base.process import Step, run_in_foreground
from workbench.base.settings import Home
from workbench.base.vocabulary import StageName
from workbench.engine.planning.context import PlanContext
from workbench.engine.planning.debug_switches import under_debugger
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.needs import Needs, SourceNeeds
from workbench.engine.planning.resolve import Resolver
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.suggestions import Suggestion
from workbench.engine.records.baselines import RECENT_RUNS
from workbench.engine.records.folder import RunFolder, list_runs
from workbench.engine.runs.gpus import idle_just_now
from workbench.features.launch.service import plan_rerun
from workbench.features.xla_tests.model import Chosen, ToolJob, XlaTestPlan
from workbench.features.xla_tests.options import selects_xla_tests
from workbench.features.xla_tests.planning import begin_selection, select_tests
from workbench.features.xla_tests.running.wrapper import as_bazel_started, by_hand
from workbench.features.xla_tests.tools.planning import USUAL_TOOLS
from workbench.features.xla_tests.workspace.planning import chosen_xla
from workbench.features.xla_tests.workspace.stages import Starts


class Listing(NamedTuple):
    # The XLA that they are of.
    label: str
    tests: list[Chosen]
    # What is wrong with the choice, or what it leaves untested.
    notes: list[str]


def _context(home: Home, recipe: Recipe, progress: ProgressCallback) -> PlanContext:
    recipe, vault = recipe.with_settings(home.settings), Vault(home)
    resolved = Resolver(home, vault, recipe, SourceNeeds(xla_alone=True), progress).resolve(reads_jax=False)
    return PlanContext(Machine(home, recipe), vault, StageName.TEST, resolved, progress, Needs(), True, None)


def list_chosen(home: Home, recipe: Recipe, progress: ProgressCallback) -> Listing:
    context = _context(home, recipe, progress)
    label = chosen_xla(context).label()
    if not selects_xla_tests(context.recipe):
        return Listing(label, [], [])
    try:
        selection = select_tests(context)
    except BadInput as mistake:
        return Listing(label, [], [str(mistake)])
    return Listing(label, list(selection.chosen.values()), [check.message for check in selection.checks])


def list_all(home: Home, recipe: Recipe, progress: ProgressCallback) -> list[Chosen]:
    """Return every test that can run with the recipe's backend."""
    selection = begin_selection(_context(home, recipe, progress))
    selection.add_name("//xla/...")
    return list(selection.chosen.values())


def suggest_tools(_home: Home, _recipe: Recipe) -> list[Suggestion]:
    return [Suggestion(name, label) for name, label in USUAL_TOOLS.items()]


def last_run_with(home: Home, test_id: str) -> RunFolder:
    for record in islice(list_runs(home), RECENT_RUNS):
        folder = RunFolder(home, record.id)
        if record.tests and file_of(test_id) in read_results(folder.results).by_file():
            return folder
    raise BadInput(f"No recent run has {file_of(test_id)}.", f"Run it first: workbench run --test {test_id}")


def debugger_step(folder: RunFolder, test_id: str, flags: Mapping[str, Any]) -> Step:
    """Return the step that opens gdb on a test as that run built it. Bazel is not called."""
    plan = plan_rerun(folder.home, folder, only_test=test_id, flags={**flags, "backtrace": False})
    starts, job = Starts(plan), plan[XlaTestPlan].bazel_job
    assert job is not None
    test = job.tests[0].test if job.tests else None
    started = as_bazel_started(starts, test.label) if test and starts.may_be_current else None
    if started is None:
        fix = f"Run it again first: workbench rerun {folder.id} --fresh --test {test_id}"
        raise BadInput(f"XLA's build folder no longer has {file_of(test_id)} as run {folder.id} built it.", fix)
    machine = Machine(folder.home, plan.recipe)
    if not machine.toolchain.debugger:
        raise no_debugger()
    step = by_hand(started, job, test_id, plan.gpus).in_run(folder.path)
    step = under_debugger(machine, step, ["-ex", "set breakpoint pending on"])
    return _on_this_terminal(msgspec.structs.replace(step, env=step.env | {"TERM": os.environ.get("TERM", "dumb")}))


def open_debugger(folder: RunFolder, test_id: str, flags: Mapping[str, Any], say: Callable[[str], None]) -> int:
    step = debugger_step(folder, test_id, flags)
    if not folder.record().recipe.value("symbols"):
        say("For lines and variables, run the test with --symbols DIR, such as --symbols xla/service/gpu.")
    say("Set your breakpoints, then type: run")
    return run_in_foreground(step)


def run_tool(home: Home, recipe: Recipe, job: ToolJob, arguments: list[str]) -> int:
    """Run a stored tool here. What the debug switches make goes into the current folder."""
    step = job.run.in_run(Path.cwd())
    variables = step.env
    if any_count(recipe.gpus) and masks.ROCR in variables:
        variables = variables | masks.mask_for([gpu.device for gpu in idle_just_now(Machine(home, recipe))])
    step = msgspec.structs.replace(step, argv=[*step.argv, *arguments], env=variables)
    return run_in_foreground(_on_this_terminal(step))


def _on_this_terminal(step: Step) -> Step:
    if step.container is None:
        return step
    options = ["--interactive", "--tty"] if sys.stdin.isatty() and sys.stdout.isatty() else ["--interactive"]
    # A run removes leftover containers by their label, so this one gets none.
    return msgspec.structs.replace(step, container=labelled(step.container.with_options(*options), ""))
