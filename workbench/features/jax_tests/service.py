"""Which tests a recipe means, and which ones a run has left to do."""

from workbench.adapters.sources.tree import Tree
from workbench.adapters.testing.results import FAILURES, read_results
from workbench.adapters.testing.selection import Selection, select_tests
from workbench.base.settings import Settings
from workbench.base.vocabulary import Outcome
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.jax_tests.options import JaxTestOptions


def selected_tests(recipe: Recipe, settings: Settings, tree: Tree, clone: str = "") -> Selection:
    options = recipe[JaxTestOptions]
    return select_tests(options.test, options.suite, options.saved_suites(settings), tree, clone)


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
