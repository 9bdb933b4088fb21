"""Starting a bisection, and the user's verdicts in one that has begun."""

from workbench.adapters.sources.remotes import ProgressCallback, quiet
from workbench.base.errors import BadInput
from workbench.base.redaction import public_json
from workbench.base.settings import Home
from workbench.base.storage import digest
from workbench.base.vocabulary import StageName, Status
from workbench.engine.features import runs_command
from workbench.engine.planning.checks.overruling import refuse_unless_ready
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.engine.studies.control import resume_study, start_driver, stop_driver
from workbench.engine.studies.environments import python_for_both
from workbench.engine.studies.measuring import STEP_TIME
from workbench.engine.studies.variables import current_variables
from workbench.features.bisect.ends import is_ancestor, resolve_ends
from workbench.features.bisect.evidence import Verdict
from workbench.features.bisect.model import Bisection, BisectionFolder, Trial, recipe_at
from workbench.features.bisect.options import RELEASES, BisectOptions
from workbench.features.bisect.points import Point
from workbench.features.bisect.releases import is_older, release_ends, releases_between
from workbench.features.lab.options import LabOptions, Task


def start_bisection(
    home: Home, recipe: Recipe, until: StageName, progress: ProgressCallback = quiet
) -> BisectionFolder:
    """Start a bisection, or resume the one that was asked the same question and has not answered it."""
    recipe = recipe.only_for("bisect").with_settings(home.settings)
    if recipe[BisectOptions].bisect_in == RELEASES:
        return _start_among_releases(home, recipe, until, progress)
    good, bad, patches = resolve_ends(home, recipe, progress)
    _check_metric(recipe)
    recipe = recipe.replace(patch=[*patches, *recipe.patch])
    plans = [make_plan(home, recipe_at(recipe, end), until, progress) for end in (bad, good)]
    for plan in plans:
        refuse_unless_ready(plan)
    identity = digest(public_json(recipe), until, _commits_at(good), _commits_at(bad))
    if folder := _find_unanswered(home, identity):
        resume_study(folder)
        return folder
    if python := python_for_both(home, plans, progress):
        recipe = recipe.replace(python=python)
    finds_fix = recipe[BisectOptions].find_fix or is_ancestor(home, bad, good)
    old, new = (bad, good) if finds_fix else (good, bad)
    bisection = Bisection(
        recipe=recipe, until=until, old=old, new=new, finds_fix=finds_fix, identity=identity, shares_caches=False
    )
    folder = BisectionFolder.new(home)
    start_driver(folder, bisection)
    return folder


def _commits_at(point: Point) -> dict[str, object]:
    """Return an end as it goes into a question's identity. That must never change, or no stored search is resumed."""
    revs = {"jax": point.jax, "xla": point.xla}
    return {
        name: rev and {"commit": rev.commit, "replays": rev.replays, "repo": rev.repo} for name, rev in revs.items()
    }


def _start_among_releases(home: Home, recipe: Recipe, until: StageName, progress: ProgressCallback) -> BisectionFolder:
    """Each release gets a Python that it has wheels for, since no one Python may suit them all."""
    good, bad = release_ends(recipe, until)
    _check_metric(recipe)
    identity = digest(public_json(recipe), until, good, bad)
    if folder := _find_unanswered(home, identity):
        resume_study(folder)
        return folder
    finds_fix = is_older(bad, good)
    old, new = (bad, good) if finds_fix else (good, bad)
    progress("Asking the index for its releases")
    releases = releases_between(recipe, Machine(home, recipe).rocm_major, old, new)
    for end in (bad, good):
        refuse_unless_ready(make_plan(home, recipe_at(recipe, end), until, progress))
    bisection = Bisection(
        recipe=recipe,
        until=until,
        old=old,
        new=new,
        finds_fix=finds_fix,
        identity=identity,
        releases=releases,
        shares_caches=False,
    )
    folder = BisectionFolder.new(home)
    start_driver(folder, bisection)
    return folder


def _check_metric(recipe: Recipe) -> None:
    options = recipe[BisectOptions]
    if options.metric == STEP_TIME and not runs_command(recipe):
        raise BadInput("A step time comes from MaxText or from a command.", "Add --maxtext auto, or -- COMMAND.")
    if options.metric == STEP_TIME and recipe.is_offline:
        raise BadInput("Offline, nothing runs, so there is no step time.", "Choose a backend that runs the steps.")
    if options.metric == STEP_TIME and recipe[LabOptions].hlo:
        raise BadInput("A module has no steps.", "Give --metric a pattern for a number in its log.")
    if recipe[LabOptions].lab != Task.RUN and recipe[LabOptions].hlo:
        raise BadInput("A bisection only replays its module.", "Leave --lab out.")
    if options.metric and options.manual:
        raise BadInput("--metric and --manual are two ways to judge.", "Leave one out.")


def _find_unanswered(home: Home, identity: str) -> BisectionFolder | None:
    """Return the bisection that was asked this question under the same variables, and has not ended."""
    for earlier in BisectionFolder.all(home):
        is_same = earlier.identity == identity and earlier.variables in (None, current_variables())
        if is_same and earlier.status not in (Status.PASSED, Status.FAILED):
            return BisectionFolder(home, earlier.id)
    return None


def judge(folder: BisectionFolder, verdict: Verdict, number: int | None = None) -> None:
    """Give the user's verdict on the commits of step `number`, by default the last that has finished, and go on."""
    point = _finished_trial(folder.study(), number).point
    bisection = stop_driver(folder)
    for trial in bisection.trials_of(point):
        trial.user_verdict = verdict
    start_driver(folder, bisection)


def take_back(folder: BisectionFolder, number: int | None = None) -> None:
    """Forget all that is known of the commits of step `number`, by default the last with a verdict, and go on."""
    bisection = folder.study()
    if number is None:
        judged = [each for each, trial in enumerate(bisection.trials, 1) if trial.verdict]
        number = max(judged, default=None)
    point = _finished_trial(bisection, number).point
    bisection = stop_driver(folder)
    bisection.trials = [trial for trial in bisection.trials if trial.point != point]
    start_driver(folder, bisection)


def _finished_trial(bisection: Bisection, number: int | None) -> Trial:
    """Return the trial of this number, counted from 1, or else the last that has finished."""
    done = [trial for trial in bisection.trials if trial.is_done]
    if not done or (number and number > len(done)):
        fix = f"'workbench bisection {bisection.id}' lists the steps."
        raise BadInput(f"Step {number or 1} has not finished.", fix)
    return done[number - 1] if number else done[-1]
