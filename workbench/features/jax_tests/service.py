"""Which tests a recipe means, and which ones a run has left to do."""

from workbench.adapters.sources.tree import Tree
from workbench.adapters.testing.results import FAILURES, read_results
from workbench.adapters.testing.selection import Selection, select_tests
from workbench.base.settings import Home, Settings
from workbench.base.vocabulary import Outcome
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.suggestions import Suggestion
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.jax_tests.options import AFFECTED, JaxTestOptions

_SUITE_NOTES = {
    "smoke": "four core files",
    "quick": "smoke, with one generated case each",
    "multi-gpu": "needs several GPUs",
    AFFECTED: "XLA's own tests that its change touches",
}


def selected_tests(recipe: Recipe, settings: Settings, tree: Tree, clone: str = "") -> Selection:
    options = recipe[JaxTestOptions]
    return select_tests(options.test, options.suite, options.saved_suites(settings), tree, clone)


def suggest_suites(home: Home, recipe: Recipe) -> list[Suggestion]:
    saved = recipe[JaxTestOptions].saved_suites(home.settings)
    notes = _SUITE_NOTES | {name: ", ".join(tests) for name, tests in saved.items()}
    return [Suggestion(name, note) for name, note in notes.items()]


def unfinished_tests(folder: RunFolder, plan: Plan) -> list[str]:
    """Return the tests that failed or did not run, and what was asked of the files that were never reached."""
    results = read_results(folder.results)
    tests = [result.pytest_id for result in results.with_outcome(*FAILURES, Outcome.NOT_RUN)]
    job = plan[JaxTestPlan].tests
    if job and folder.record().tests:
        # The results of version 0.1.0 leave out a file that was never reached.
        reached = {evidence.file for evidence in results.evidence} | results.by_file().keys()
        for file, names in job.selection.names_by_file().items():
            if file not in reached:
                tests += names
    return tests


def with_only_tests(recipe: Recipe, earlier: Plan, tests: list[str]) -> Recipe:
    """Return a recipe for some of the tests that an earlier run had."""
    job = earlier[JaxTestPlan].tests
    # A suite's variables, such as the number of generated cases, decide which ids exist.
    variables = [f"{name}={value}" for name, value in job.selection.variables.items()] if job else []
    return recipe.replace(test=tests, suite=[], set_env=[*variables, *recipe.set_env])
