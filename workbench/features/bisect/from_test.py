"""The question for a bisection, from a test that failed in a run."""

from itertools import islice

from workbench.adapters.sources.source import Source
from workbench.adapters.testing.results import Result, read_results
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.vocabulary import Outcome
from workbench.engine.recipe.keys import keys_only_for
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.baselines import RECENT_RUNS, baseline_runs
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import stored_plan
from workbench.engine.records.record import Record
from workbench.features.jax_tests.service import with_only_tests


def recipe_to_bisect(home: Home, record: Record, test: Result) -> Recipe:
    """Return the run's recipe for this test alone. Its good end is the last run that passed it, if there is one."""
    bad = _commits_of(record)
    if not any(bad):
        raise BadInput(f"Run {record.id} had no JAX commit to search from.", "Mark two commits on Commits (1).")
    recipe = with_secrets(record.recipe, was_stored=True).without(*keys_only_for("bisect"))
    recipe = with_only_tests(recipe, stored_plan(RunFolder(home, record.id)), [test.pytest_id])
    recipe = _with_end(recipe, "bad", bad)
    passing = _last_run_that_passed(home, record, test)
    if passing is None:
        return recipe
    good = _commits_of(passing)
    if good == bad:
        message = f"This test passed in run {passing.id} on the very same commits, so no commit is to blame."
        raise BadInput(message, "Press = to see the edits and choices that differ.")
    return _with_end(recipe, "good", good)


def _with_end(recipe: Recipe, end: str, commits: tuple[str, str]) -> Recipe:
    jax, xla = commits
    if jax:
        return recipe.replace(**{end: jax, f"{end}_xla": xla})
    # The run built XLA by itself.
    return recipe.replace(bisect_in="xla", **{end: xla})


def _commits_of(record: Record) -> tuple[str, str]:
    """Return a run's JAX and its XLA, which is empty if it was the pinned one."""
    xla = record.sources.get("xla")
    return _name_of(record.sources.get("jax")), "" if xla and xla.pinned else _name_of(xla)


def _name_of(source: Source | None) -> str:
    return f"{source.repo}@{source.commit}" if source else ""


def _last_run_that_passed(home: Home, record: Record, test: Result) -> Record | None:
    for other in islice(baseline_runs(home, before=record.id), RECENT_RUNS):
        is_alike = bool(other.sources.get("jax")) == bool(record.sources.get("jax"))
        if other.tests and other.recipe.backend == record.recipe.backend and is_alike:
            result = read_results(RunFolder(home, other.id).results).tests.get(test.id)
            if result and result.outcome == Outcome.PASSED:
                return other
    return None
