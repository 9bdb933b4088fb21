"""Starting an experiment, and going on with one."""

from workbench.adapters.sources.remotes import ProgressCallback, quiet
from workbench.adapters.sources.vault import Vault
from workbench.base.errors import BadInput
from workbench.base.redaction import public_json
from workbench.base.settings import Home
from workbench.base.storage import digest
from workbench.base.vocabulary import StageName, Status
from workbench.engine.planning.checks.overruling import refuse_unless_ready
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.engine.studies.control import start_driver, stop_driver
from workbench.engine.studies.environments import python_for_both
from workbench.engine.studies.variables import current_variables
from workbench.features.ab.base import GIVE_SIDES, base_of, with_fitting_jax
from workbench.features.ab.environments import choose_environments
from workbench.features.ab.model import Experiment, ExperimentFolder, Side, SideName
from workbench.features.ab.options import AbOptions
from workbench.features.ab.program_files import hash_program_files, refuse_after_an_edit
from workbench.features.ab.refusals import refuse_unfair
from workbench.features.ab.sides import side_recipe
from workbench.features.xla_tests.model import XlaTestPlan
from workbench.features.xla_tests.options import wants_affected
from workbench.features.xla_tests.targets.graph import Graph, package_of

A, B = SideName


def start_experiment(
    home: Home, recipe: Recipe, until: StageName, progress: ProgressCallback = quiet
) -> ExperimentFolder:
    """Start an experiment, or go on with the one that was asked the same question and has not ended."""
    recipe = recipe.only_for("ab").with_settings(home.settings)
    options = recipe[AbOptions]
    if not options.a and not options.b:
        recipe = with_fitting_jax(recipe)
    refuse_unfair(recipe, side_recipe(recipe, A), side_recipe(recipe, B))
    experiment = _plan_experiment(home, recipe, until, progress)
    if folder := _find_unfinished(home, experiment.identity):
        if not (earlier := folder.study()).is_live:
            # The stored recipe has lost its secrets.
            earlier.recipe = recipe
            start_driver(folder, earlier)
        return folder
    folder = ExperimentFolder.new(home)
    for name, side in experiment.sides.items():
        for source_name, source in side.resolved.fetched().items():
            # B's first run may be hours away, and its clone may be gone by then.
            Vault(home).keep(source, f"refs/experiments/{folder.id}/{name}/{source_name}")
    start_driver(folder, experiment)
    return folder


def resume_experiment(folder: ExperimentFolder, pairs: int | None = None) -> None:
    """Go on with an experiment that has stopped. With `pairs`, that is its budget from now on."""
    experiment = folder.study()
    if pairs is not None or experiment.error or experiment.status in (Status.LOST, Status.CANCELLED):
        refuse_after_an_edit(experiment)
    if pairs is not None:
        experiment = stop_driver(folder)
        experiment.recipe = experiment.recipe.replace(pairs=pairs)
    if not experiment.is_live:
        start_driver(folder, experiment)


def _plan_experiment(home: Home, recipe: Recipe, until: StageName, progress: ProgressCallback) -> Experiment:
    """Plan both sides, so that what can't run is refused before anything is built."""
    options = recipe[AbOptions]
    plan_b = make_plan(home, side_recipe(recipe, B), until, progress)
    refuse_unless_ready(plan_b)
    base = None if options.a or options.b else base_of(home, plan_b, progress)
    implied = base.settings if base else []
    plan_a = make_plan(home, side_recipe(recipe, A, implied), until, progress)
    refuse_unless_ready(plan_a)
    if base and _trees_of(plan_a) == _trees_of(plan_b):
        raise BadInput(f"{base.label_of_change} has the same files as its base.", GIVE_SIDES)
    sides = {
        A: Side(base.label if base else _label(options.a), plan_a.resolved, implied),
        B: Side(base.label_of_change if base else _label(options.b), plan_b.resolved),
    }
    if wants_affected(plan_a.recipe) and wants_affected(plan_b.recipe):
        sides[A].implied += _tests_affected_in_b(home, plan_a, plan_b)
    plans = {A: plan_a, B: plan_b}
    _share_a_python(home, sides, plans, progress)
    files = hash_program_files(recipe)
    identity = digest(public_json(recipe), until, _trees_of(plan_a), _trees_of(plan_b), files)
    experiment = Experiment(recipe=recipe, until=until, sides=sides, identity=identity, program_files=files)
    choose_environments(home, experiment, plans)
    return experiment


def _label(settings: list[str]) -> str:
    return ", ".join(settings) or "the recipe as it is"


def _trees_of(plan: Plan) -> dict[str, str]:
    return {name: source.tree or source.commit for name, source in plan.sources.items() if source}


def _share_a_python(
    home: Home, sides: dict[SideName, Side], plans: dict[SideName, Plan], progress: ProgressCallback
) -> None:
    """Give both sides one Python where two releases would each get their own, and the user has chosen none."""
    if any(plan.recipe.python or plan.recipe.env or plan.recipe.own_python for plan in plans.values()):
        return
    if python := python_for_both(home, list(plans.values()), progress):
        for name, plan in plans.items():
            sides[name].implied.append(f"python={python}")
            plans[name] = make_plan(home, plan.recipe.replace(python=python), plan.until, progress, plan.resolved)


def _tests_affected_in_b(home: Home, plan_a: Plan, plan_b: Plan) -> list[str]:
    """Return the settings that give A those of B's tests that it has. A's own change would choose others."""
    job = plan_b[XlaTestPlan].bazel_job
    xla = plan_a.resolved.xla
    assert job and xla
    if not job.tests:
        raise BadInput(job.why_none, "Name tests with --test, or raise --affected-depth.")
    graph = Graph(Vault(home).tree(xla))
    settings = []
    for chosen in job.tests:
        label, package = chosen.test.label, package_of(chosen.test.label)
        if package in graph.build_files and any(test.label == label for test in graph.tests_in(package)):
            settings += [f"test={label}::{case}" for case in chosen.cases] or [f"test={label}"]
    if not settings:
        raise BadInput("Every affected test is new, so A has none of them.", "Use: workbench run --suite affected")
    return settings


def _find_unfinished(home: Home, identity: str) -> ExperimentFolder | None:
    for earlier in ExperimentFolder.all(home):
        is_same = earlier.identity == identity and earlier.variables == current_variables()
        if is_same and earlier.status not in (Status.PASSED, Status.FAILED):
            return ExperimentFolder(home, earlier.id)
    return None
