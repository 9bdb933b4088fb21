"""From what the user names to a run of the lab."""

from pathlib import Path

import msgspec

from workbench.adapters.sources.remotes import ProgressCallback, quiet
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import DEBUG_KEYS, Recipe
from workbench.engine.recipe.reading import override
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.folder import RunFolder, find_run
from workbench.engine.records.plan import Plan, stored_plan
from workbench.engine.records.record import Record
from workbench.features.lab.capture import has_same_sources
from workbench.features.lab.model import Blame, Findings, FirstNan
from workbench.features.lab.options import LabOptions, Task, run_named
from workbench.features.nodes.options import NODE_KEYS
from workbench.features.wheels.model import WheelsPlan


def run_called(home: Home, name: str) -> RunFolder | None:
    """Return the run that `41`, `run:41` or `last` means, or None for a file or a folder."""
    is_run = name.isdecimal() or (name.lower() == "last" and not Path(name).exists())
    return find_run(home, run_named(name) or name) if is_run or run_named(name) else None


def recipe_for_run(run: RunFolder) -> Recipe:
    """Return a recipe with the run's own build, and with its module or else its dumps."""
    if run.record().is_live:
        raise BadInput(f"Run {run.id} has not ended.", f"Wait for it with: workbench wait {run.id}")
    plan = stored_plan(run)
    recipe = with_secrets(plan.recipe, was_stored=True).without(*DEBUG_KEYS, *NODE_KEYS, "fresh")
    # The tags that named this version may be gone by now.
    if version := plan[WheelsPlan].prebuilt_version:
        recipe = recipe.replace(prebuilt_version=version)
    if recipe[LabOptions].hlo:
        return recipe
    return override(recipe, {"hlo": f"run:{run.id}"}, run.path)


def without_last_module(recipe: Recipe) -> Recipe:
    """Return the recipe without what was chosen for one module."""
    return recipe.without(*(key.name for key in LabOptions.declared_keys()), "xla_flag", "command_timeout")


def plan_lab(home: Home, recipe: Recipe, run: RunFolder | None, progress: ProgressCallback = quiet) -> Plan:
    """Plan the lab's run. For an earlier `run` it has the same trees and variables, unless the recipe differs."""
    if run is None:
        return make_plan(home, recipe, progress=progress)
    earlier = stored_plan(run)
    resolved = earlier.resolved if has_same_sources(recipe, earlier.recipe) else None
    return make_plan(home, recipe, progress=progress, resolved=resolved, earlier_variables=run.record().variables)


def answer_of(task: Task, record: Record, findings: Findings) -> dict[str, object]:
    """Return the JSON document of a task. What was not found is null or empty."""
    verdict = record.module.verdict if record.module else None
    size = record.module.instructions if record.module else None
    shrunk = findings.shrunk or {"before": size, "after": size, "trials": 0, "file": None}
    blame = findings.blame or Blame()
    triage: dict[str, object] = {
        "shrunk": findings.shrunk,
        "blame": findings.blame,
        "nan": findings.nan,
        "report": findings.report,
    }
    triage |= {"releases": findings.releases, "first_bad": findings.first_bad}
    parts = {Task.SHRINK: shrunk, Task.BLAME: blame, Task.NAN: findings.nan or FirstNan(), Task.TRIAGE: triage}
    about = {"run": record.id, "status": record.status, "executed": record.executed, "notes": findings.notes}
    return {"verdict": verdict, **msgspec.to_builtins(parts[task]), **about, "error": record.error}
