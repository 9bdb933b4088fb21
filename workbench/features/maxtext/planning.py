"""Planning a run of MaxText: which MaxText, with which settings, and the step that starts it."""

import os
import posixpath
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from packaging.version import Version

from workbench.adapters.envs.environment import Environment
from workbench.adapters.upstream.bzlmod import Read
from workbench.base.checks import Check, error, ok
from workbench.base.errors import BadInput
from workbench.base.process import RUN_FOLDER, Step
from workbench.base.storage import digest
from workbench.base.vocabulary import StageName
from workbench.engine.planning.context import PlanContext, WorkloadPlanner
from workbench.engine.planning.python_choice import Condition, meets
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.command.options import CommandOptions
from workbench.features.command.planning import add_command, user_step
from workbench.features.maxtext import transformer_engine
from workbench.features.maxtext import upstream as maxtext
from workbench.features.maxtext.model import ChosenMaxText, MaxTextPlan, checkout_in
from workbench.features.maxtext.options import AUTO, MaxTextOptions
from workbench.features.maxtext.own_config import OwnConfig, read_own_config
from workbench.features.maxtext.releases import newest_release_for, read_from_release, read_release, release_wheel
from workbench.features.maxtext.settings import Settings
from workbench.features.nodes.options import NodeOptions
from workbench.features.nodes.planning import with_ranks
from workbench.features.wheels.pythons import expected_jax_version


class Found(NamedTuple):
    """The recipe's MaxText."""

    title: str
    maxtext: maxtext.MaxText
    # None for a checkout.
    wheel: Path | None
    read: Read


class MaxTextPlanner(WorkloadPlanner):
    def last_stage(self, recipe: Recipe, until: StageName) -> StageName:
        if recipe[MaxTextOptions].largest_batch:
            raise BadInput("--largest-batch finds its answer by compiling offline.", "Add --backend offline.")
        return until

    def python_conditions(self, context: PlanContext) -> list[Condition]:
        if not context.reaches(StageName.INSTALL):
            return []
        found = _find_maxtext(context, expected_jax_version(context.recipe, context.layout))
        return [meets(found.maxtext.python)]

    def plan(self, context: PlanContext, plan: Plan) -> None:
        if not context.reaches(StageName.INSTALL):
            return
        jax_version = context.needs.jax_version
        found = _find_maxtext(context, jax_version)
        settings = _settings(context, found)
        locked_jax = str(found.maxtext.jax_floor or "")
        plan.add(
            MaxTextPlan(ChosenMaxText(found.title, found.maxtext.requirements, str(found.wheel or ""), locked_jax))
        )
        plan.checks += settings.checks(found.title)
        plan.checks += _check_versions(found.maxtext, found.title, jax_version, plan.env.base.version)
        if context.reaches(StageName.TEST):
            plan.selection = digest([], True, context.recipe[MaxTextOptions].maxtext_option, context.recipe.backend)
            if settings.config:
                plan.selection = digest(plan.selection, settings.config.identity)
                plan.other_inputs = settings.config.identity
            plan.selection = with_ranks(context.recipe, plan.selection)
            self.plan_last_stage(context, plan, found, settings)

    def plan_last_stage(self, context: PlanContext, plan: Plan, found: Found, settings: Settings) -> None:
        if setting := transformer_engine.setting_that_needs_it(settings.chosen):
            plan.checks.append(transformer_engine.check_it_is_there(context.machine, setting))
            if transformer_engine.CHECK not in context.recipe.skip_check:
                trial = transformer_engine.trial_step(context.machine)
                plan.add(MaxTextPlan(plan[MaxTextPlan].maxtext, trial))
                plan.steps.append(trial)
        add_command(plan, maxtext_step(context, found, settings, ["-m", found.maxtext.module]), found.title)


def _settings(context: PlanContext, found: Found) -> Settings:
    typed = dict(option.split("=", 1) for option in context.recipe[MaxTextOptions].maxtext_option)
    if "jax_cache_dir" in typed:
        raise BadInput("jax_cache_dir can't be set: each set of wheels has its own.", "Leave it out.")
    config = _own_config(context, found, typed.get("model_name", ""))
    return Settings(
        context.recipe.backend, found.maxtext.keys, typed, config, context.recipe[NodeOptions].is_distributed
    )


def _own_config(context: PlanContext, found: Found, model_name: str) -> OwnConfig | None:
    """Read the user's config. A repeat of a run reads the copy that was kept, whatever has become of the file."""
    path = context.recipe[MaxTextOptions].maxtext_config
    if not path:
        return None
    configs = found.maxtext.root + posixpath.dirname(found.maxtext.config)
    kept = context.resolved.kept_files
    config = read_own_config(Path(kept.get(path, path)), lambda name: found.read(f"{configs}/{name}"), model_name)
    if (copy := config.keep(context.home)).exists():
        kept[path] = str(copy)
    return config


def maxtext_step(context: PlanContext, found: Found, settings: Settings, program: list[str]) -> Step:
    """Return the step in which Python runs `program`, with MaxText's config and settings as its arguments."""
    environment = Environment(context.home, context.machine.environment)
    root = environment.site_packages if found.wheel else checkout_in(environment) / found.maxtext.root
    config = settings.config.keep(context.home) if settings.config else root / found.maxtext.config
    argv = [environment.spec.python, *program, str(config), *settings.arguments()]
    step = user_step(context.machine, _working_folder(context.recipe), argv, RUN_FOLDER)
    variables = maxtext.VARIABLES | step.env
    if not found.wheel:
        variables["PYTHONPATH"] += f":{root}"
    if settings.config:
        # The user's folder may hold another MaxText.
        variables["PYTHONSAFEPATH"] = "1"
    if settings.config and settings.config.token:
        variables["HF_TOKEN"] = settings.config.token
    return msgspec.structs.replace(step, env=variables, unset=[*step.unset, *maxtext.UNSET])


def _working_folder(recipe: Recipe) -> str:
    """The paths in the user's own config start where the run was asked for, as they would without the workbench."""
    folder = recipe[CommandOptions].command_dir
    return folder if recipe[MaxTextOptions].maxtext_config and os.path.isdir(folder) else RUN_FOLDER


def _find_maxtext(context: PlanContext, jax_version: str) -> Found:
    named = context.recipe[MaxTextOptions].maxtext or AUTO
    wheel = None
    read: Read
    if source := context.resolved.sources.get("maxtext"):
        title = f"MaxText {source.label()}"
        read = context.vault.tree(source).read
        found = maxtext.read_maxtext(read)
    else:
        release = newest_release_for(context.home, jax_version, context.progress) if named == AUTO else named
        wheel = release_wheel(context.home, release.removeprefix("v"), context.progress)
        title = f"MaxText {release}"
        read = partial(read_from_release, wheel)
        found = read_release(wheel)
    if found is None:
        raise BadInput(f"{named} has no MaxText trainer.", "Give a release like 0.2.4, or a checkout of MaxText.")
    return Found(title, found, wheel, read)


def _check_versions(found: maxtext.MaxText, title: str, jax_version: str, python: str) -> list[Check]:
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
