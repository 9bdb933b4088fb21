"""Planning MaxText's training."""

from pathlib import Path

import msgspec
from packaging.version import Version

from workbench.adapters.envs.environment import Environment
from workbench.base.checks import Check, error, ok, warning
from workbench.base.errors import BadInput, suggest
from workbench.base.process import RUN_FOLDER, Step
from workbench.base.storage import digest
from workbench.base.vocabulary import StageName
from workbench.engine.planning.context import PlanContext, WorkloadPlanner
from workbench.engine.planning.offline import offline_refusal
from workbench.engine.planning.python_choice import Condition, meets
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.command.planning import add_command, user_step
from workbench.features.maxtext import upstream as maxtext
from workbench.features.maxtext.model import ChosenMaxText, MaxTextPlan, checkout_in
from workbench.features.maxtext.options import AUTO, MaxTextOptions
from workbench.features.maxtext.releases import newest_release_for, read_release, release_wheel
from workbench.features.wheels.pythons import expected_jax_version


class MaxTextPlanner(WorkloadPlanner):
    def last_stage(self, recipe: Recipe, until: StageName) -> StageName:
        if recipe.is_offline:
            raise offline_refusal("MaxText's training executes its program")
        return until

    def python_conditions(self, context: PlanContext) -> list[Condition]:
        if not context.reaches(StageName.INSTALL):
            return []
        _, found, _ = _find_maxtext(context, expected_jax_version(context.recipe, context.layout))
        return [meets(found.python)]

    def plan(self, context: PlanContext, plan: Plan) -> None:
        if not context.reaches(StageName.INSTALL):
            return
        recipe, jax_version = context.recipe, context.needs.jax_version
        settings = dict(option.split("=", 1) for option in recipe[MaxTextOptions].maxtext_option)
        if "jax_cache_dir" in settings:
            raise BadInput("jax_cache_dir can't be set: each set of wheels has its own.", "Leave it out.")
        title, found, wheel = _find_maxtext(context, jax_version)
        plan.add(MaxTextPlan(ChosenMaxText(title, found.requirements, str(wheel or ""), str(found.jax_floor or ""))))
        for key in settings:
            if key.partition(".")[0] not in found.keys:
                message = f"{title} has no setting '{key}' in base.yml."
                plan.checks.append(warning("maxtext", message, suggest(key, found.keys)))
        plan.checks += _fits(found, title, jax_version, plan.env.base.version)
        if context.reaches(StageName.TEST):
            add_command(plan, _training_step(context, found, settings), title)
            plan.selection = digest([], True, recipe[MaxTextOptions].maxtext_option, recipe.backend)


def _training_step(context: PlanContext, found: maxtext.MaxText, settings: dict[str, str]) -> Step:
    environment = Environment(context.home, context.machine.environment)
    is_from_source = context.resolved.sources.get("maxtext") is not None
    root = checkout_in(environment) / found.root if is_from_source else environment.site_packages
    argv = [environment.spec.python, "-m", found.module, str(root / found.config)]
    argv += found.arguments(context.recipe.backend, f"{RUN_FOLDER}/maxtext", settings)
    step = user_step(context.machine, RUN_FOLDER, argv, RUN_FOLDER)
    variables = maxtext.VARIABLES | step.env
    if is_from_source:
        variables["PYTHONPATH"] += f":{root}"
    return msgspec.structs.replace(step, env=variables, unset=[*step.unset, *maxtext.UNSET])


def _find_maxtext(context: PlanContext, jax_version: str) -> tuple[str, maxtext.MaxText, Path | None]:
    """Return the title of the recipe's MaxText, what it needs, and its wheel if it is a release."""
    named = context.recipe[MaxTextOptions].maxtext
    wheel = None
    if source := context.resolved.sources.get("maxtext"):
        title = f"MaxText {source.label()}"
        found = maxtext.read_maxtext(context.vault.tree(source).read)
    else:
        release = newest_release_for(context.home, jax_version, context.progress) if named == AUTO else named
        wheel = release_wheel(context.home, release.removeprefix("v"), context.progress)
        title = f"MaxText {release}"
        found = read_release(wheel)
    if found is None:
        raise BadInput(f"{named} has no MaxText trainer.", "Give a release like 0.2.4, or a checkout of MaxText.")
    return title, found, wheel


def _fits(found: maxtext.MaxText, title: str, jax_version: str, python: str) -> list[Check]:
    checks = []
    if found.jax_floor and jax_version and Version(jax_version) < found.jax_floor:
        message = f"{title} needs JAX {found.jax_floor} or later, and this is {jax_version}."
        checks.append(
            error(
                "maxtext",
                message,
                f"Choose a newer JAX, or --maxtext {AUTO} for a release that fits",
                f"maxtext={AUTO}",
            )
        )
    if not found.python.contains(python.removesuffix("-ft")):
        fitting = next((f"3.{minor}" for minor in range(10, 30) if found.python.contains(f"3.{minor}")), "VERSION")
        checks.append(
            error(
                "maxtext",
                f"{title} needs Python {found.python}, not {python}.",
                f"--python {fitting}",
                f"python={fitting}",
            )
        )
    message = f"{title} goes with JAX {jax_version} and Python {python}."
    if found.jax_floor and jax_version and Version(jax_version) > found.jax_floor:
        message += f" It was locked for JAX {found.jax_floor}, so flax and the like are the newest that take this one."
    return checks or [ok("maxtext", message)]
