"""Starting a bisection, and the user's say in one that has begun."""

from contextlib import suppress
from itertools import permutations

from workbench.adapters.host.tools import fetch_tools
from workbench.adapters.sources.history import pins_of
from workbench.adapters.sources.remotes import ProgressCallback, find_revision, quiet
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.spec import PINNED, parse_source, within
from workbench.adapters.sources.vault import Vault
from workbench.adapters.upstream.releases import XLA_REPOSITORIES
from workbench.base.errors import BadInput
from workbench.base.process import PlainConsole
from workbench.base.redaction import public_json
from workbench.base.settings import Home
from workbench.base.storage import digest, write_atomically
from workbench.base.vocabulary import StageName, Status
from workbench.engine.features import runs_command
from workbench.engine.planning.checks.overruling import refuse_unless_ready
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan
from workbench.engine.runs.launch import cancel_run
from workbench.engine.studies.folder import current_variables
from workbench.features.bisect.histories import holder_of, recipe_at
from workbench.features.bisect.model import Bisection, BisectionFolder, Step
from workbench.features.bisect.observing import STEP_TIME
from workbench.features.bisect.options import BisectOptions
from workbench.features.bisect.search import Point, Rev

VERDICTS = ("good", "bad", "skip")


def start_bisection(
    home: Home, recipe: Recipe, until: StageName, progress: ProgressCallback = quiet
) -> BisectionFolder:
    """The same question again goes on with the bisection that has not yet answered it."""
    recipe = recipe.only_for("bisect")
    ends = _Ends(home, recipe, progress)
    good, bad = ends.points()
    if good == bad:
        raise BadInput("The good end and the bad end are the same commit.", "Check --good and --bad.")
    _check_metric(recipe)
    recipe = recipe.replace(patch=[*ends.patches, *recipe.patch])
    plans = [make_plan(home, recipe_at(recipe, end), until, progress) for end in (bad, good)]
    for plan in plans:
        refuse_unless_ready(plan)
    identity = digest(public_json(recipe), until, good, bad)
    if folder := _unanswered(home, identity):
        resume(folder)
        return folder
    if python := _python_for_both(home, plans, progress):
        recipe = recipe.replace(python=python)
    finds_fix = recipe[BisectOptions].find_fix or ends.is_older(bad, good)
    old, new = (bad, good) if finds_fix else (good, bad)
    folder = BisectionFolder.new(home)
    folder.start(Bisection(recipe=recipe, until=until, old=old, new=new, finds_fix=finds_fix, identity=identity))
    return folder


def _check_metric(recipe: Recipe) -> None:
    if recipe[BisectOptions].metric == STEP_TIME and not runs_command(recipe):
        raise BadInput("A step time comes from MaxText or from a command.", "Add --maxtext auto, or -- COMMAND.")
    if recipe[BisectOptions].metric == STEP_TIME and recipe.is_offline:
        raise BadInput("Offline, nothing runs, so there is no step time.", "Choose a backend that runs the steps.")
    if recipe[BisectOptions].metric and recipe[BisectOptions].manual:
        raise BadInput("--metric and --manual are two ways to judge.", "Leave one out.")


def _unanswered(home: Home, identity: str) -> BisectionFolder | None:
    """Return the bisection that was asked this question under the same variables, and has not ended."""
    for earlier in BisectionFolder.all(home):
        is_same = earlier.identity == identity and earlier.variables in (None, current_variables())
        if is_same and earlier.status not in (Status.PASSED, Status.FAILED):
            return BisectionFolder(home, earlier.id)
    return None


def _python_for_both(home: Home, plans: list[Plan], progress: ProgressCallback) -> str:
    """Return one Python that both ends take, if each would get another, so that only the commits differ."""
    for plan, other in permutations(plans):
        version = plan.env.base.version
        if version != other.env.base.version:
            # A Python that the recipe names is never fetched, and this end needs it in any case.
            pythons = [download for download in plan.downloads if download.specs[0].startswith("python=")]
            fetch_tools(home, pythons, PlainConsole(progress))
            recipe = other.recipe.replace(python=version)
            with suppress(BadInput):
                if not make_plan(home, recipe, other.until, progress, other.resolved).errors:
                    return version
    return ""


class _Ends:
    """Fills `patches` with the edits of a working tree that is held still, since the user will go on editing it."""

    def __init__(self, home: Home, recipe: Recipe, progress: ProgressCallback) -> None:
        self.home, self.recipe, self.progress = home, recipe, progress
        self.patches: list[str] = []

    def points(self) -> tuple[Point, Point]:
        recipe = self.recipe
        if not recipe[BisectOptions].good or not recipe[BisectOptions].bad:
            raise BadInput("A bisection needs both ends.", "Give --good and --bad.")
        if recipe[BisectOptions].bisect_in and (recipe[BisectOptions].good_xla or recipe[BisectOptions].bad_xla):
            raise BadInput("--good-xla and --bad-xla are for a search in both repositories.", "Leave --in out.")
        if recipe[BisectOptions].bisect_in == "xla":
            jax = self._rev("jax", recipe.jax or "HEAD", is_held=True)
            return Point(jax, self._xla(recipe[BisectOptions].good, jax)), Point(
                jax, self._xla(recipe[BisectOptions].bad, jax)
            )
        good, bad = (
            self._rev("jax", within(recipe.jax, end)) for end in (recipe[BisectOptions].good, recipe[BisectOptions].bad)
        )
        if recipe[BisectOptions].bisect_in == "jax" and parse_source(recipe.xla).ref != PINNED:
            held = self._xla(recipe.xla, bad, is_held=True)
            return Point(good, held), Point(bad, held)
        return Point(good, self._xla(recipe[BisectOptions].good_xla, good)), Point(
            bad, self._xla(recipe[BisectOptions].bad_xla, bad)
        )

    def _xla(self, text: str, jax: Rev, *, is_held: bool = False) -> Rev | None:
        if not text or parse_source(text).ref == PINNED:
            return None
        pin = pins_of(find_revision(self.home, jax.repo, jax.commit)[0], [jax.commit])[jax.commit]
        usual = self.home.settings.xla_repo or (pin.repo if pin else XLA_REPOSITORIES[0])
        return self._rev("xla", within(self.recipe.xla, text), usual, is_held=is_held)

    def _rev(self, side: str, text: str, usual: str = "", *, is_held: bool = False) -> Rev:
        spec, vault = parse_source(text), Vault(self.home)
        name = spec.repo or usual or self.home.settings.jax_repo
        repository, commit = find_revision(self.home, name, spec.ref or "HEAD", self.progress)
        if spec.ref is None and repository.work_tree:
            tree = vault.snapshot(repository)
            if edits := vault.edits(Source(name, commit, tree, objects=repository.objects)):
                if not is_held:
                    raise BadInput(
                        f"{name} has uncommitted edits, and an end must be a commit.",
                        f"Commit them, or give {name}@HEAD.",
                    )
                write_atomically(patch := self.home.repos / "held" / f"{tree}.patch", edits)
                self.patches.append(f"{side}:{patch}")
        return Rev(commit, (), name)

    def is_older(self, one: Point, other: Point) -> bool:
        first, second = (one.jax, other.jax) if one.jax != other.jax else (one.xla, other.xla)
        if first is None or second is None:
            return False
        _, repository = holder_of(self.home, first, second)
        return repository.ask("merge-base", "--is-ancestor", first.commit, second.commit) is not None


def resume(folder: BisectionFolder) -> None:
    if not (bisection := folder.study()).is_live:
        folder.start(bisection)


def cancel(folder: BisectionFolder) -> Bisection:
    bisection = folder.stop()
    if bisection.status in (Status.LOST, Status.WAITING):
        for step in bisection.steps:
            if step.run and not step.is_done:
                cancel_run(RunFolder(folder.home, step.run))
        bisection.status = Status.CANCELLED
        folder.give_back_environments(bisection)
        folder.write(bisection)
    return bisection


def judge(folder: BisectionFolder, verdict: str, number: int | None = None) -> None:
    """The user's word on a step's commits. By default it is on the last step that has finished."""
    point = _step(folder.study(), number).point
    bisection = folder.stop()
    for step in bisection.steps:
        step.said = verdict if step.point == point else step.said
    folder.start(bisection)


def take_back(folder: BisectionFolder, number: int | None = None) -> None:
    """Forget all that is known of a step's commits. The search tries them again if it still needs to."""
    bisection = folder.study()
    judged = [index for index, step in enumerate(bisection.steps, 1) if step.verdict]
    point = _step(bisection, number or (judged[-1] if judged else None)).point
    bisection = folder.stop()
    bisection.steps = [step for step in bisection.steps if step.point != point]
    folder.start(bisection)


def _step(bisection: Bisection, number: int | None) -> Step:
    done = [step for step in bisection.steps if step.is_done]
    if not done or (number and number > len(done)):
        raise BadInput(
            f"Step {number or 1} has not finished.", f"'workbench bisection {bisection.id}' lists the steps."
        )
    return done[(number or 0) - 1]
