"""The last stage as a command: the user's own, or MaxText's training."""

import os
from pathlib import Path

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from workbench.adapters.envs.environment import Environment
from workbench.adapters.sources.remotes import Progress
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.base.checks import Check, error, ok, warning
from workbench.base.errors import BadInput, suggest
from workbench.base.process import RUN_FOLDER, Step
from workbench.engine.planning.jax_steps import shadowing_folder, user_step
from workbench.engine.planning.machine import Machine
from workbench.engine.records.plan import MaxTextPlan
from workbench.features.maxtext import upstream as maxtext
from workbench.features.maxtext.releases import newest_release_for, read_release, release_wheel


def plan_command(machine: Machine, checks: list[Check]) -> Step:
    recipe = machine.recipe
    cwd = recipe.command_dir or os.getcwd()
    if not os.path.isdir(cwd):
        raise BadInput(f"The command's folder {cwd} does not exist.", "Correct --command-dir.")
    if shadow := shadowing_folder(cwd):
        checks.append(
            warning("command", f"The command may import {shadow}, and not the installed jax.", "Run it elsewhere")
        )
    if maxtext.names_a_cache(recipe.command):
        checks.append(
            warning("command", "jax_cache_dir may serve programs that another build compiled.", "Leave it out")
        )
    return user_step(machine, cwd, recipe.command, RUN_FOLDER)


def plan_maxtext(
    machine: Machine, source: Source | None, jax_version: str, checks: list[Check], progress: Progress
) -> tuple[MaxTextPlan, Step]:
    recipe, spec = machine.recipe, machine.environment
    options = dict(option.split("=", 1) for option in recipe.maxtext_option)
    if recipe.command or "jax_cache_dir" in options:
        message = (
            "A recipe can't have both a command and MaxText."
            if recipe.command
            else "jax_cache_dir can't be set: each set of wheels has its own."
        )
        raise BadInput(message, "Leave it out.")
    title, found, wheel = _find_maxtext(machine, source, jax_version, progress)
    for key in options:
        if key.partition(".")[0] not in found.keys:
            checks.append(warning("maxtext", f"{title} has no setting '{key}' in base.yml.", suggest(key, found.keys)))
    checks += _fits(found, title, jax_version, spec.base.version)
    environment = Environment(machine.home, spec)
    root = environment.maxtext / found.root if source else environment.site_packages
    argv = [spec.python, "-m", found.module, str(root / found.config)]
    step = user_step(
        machine, RUN_FOLDER, argv + found.arguments(recipe.backend, f"{RUN_FOLDER}/maxtext", options), RUN_FOLDER
    )
    variables = maxtext.VARIABLES | step.env
    variables["PYTHONPATH"] += f":{root}" if source else ""
    step = msgspec.structs.replace(step, env=variables, unset=[*step.unset, *maxtext.UNSET])
    return MaxTextPlan(title, found.requirements, str(wheel or ""), str(found.jax_floor or "")), step


def maxtext_pythons(machine: Machine, source: Source | None, jax_version: str, progress: Progress) -> SpecifierSet:
    """Return the Pythons that the recipe's MaxText takes."""
    return _find_maxtext(machine, source, jax_version, progress)[1].python


def _find_maxtext(
    machine: Machine, source: Source | None, jax_version: str, progress: Progress
) -> tuple[str, maxtext.MaxText, Path | None]:
    """Return the title of the recipe's MaxText, what it needs, and its wheel if it is a release."""
    named, wheel = machine.recipe.maxtext, None
    if source:
        title, found = f"MaxText {source.label()}", maxtext.read_maxtext(Vault(machine.home).tree(source).read)
    else:
        release = newest_release_for(machine.home, jax_version, progress) if named == maxtext.AUTO else named
        wheel = release_wheel(machine.home, release.removeprefix("v"), progress)
        title, found = f"MaxText {release}", read_release(wheel)
    if found is None:
        raise BadInput(f"{named} has no MaxText trainer.", "Give a release like 0.2.4, or a checkout of MaxText.")
    return title, found, wheel


def _fits(found: maxtext.MaxText, title: str, jax_version: str, python: str) -> list[Check]:
    checks = []
    if found.jax_floor and jax_version and Version(jax_version) < found.jax_floor:
        message = f"{title} needs JAX {found.jax_floor} or later, and this is {jax_version}."
        checks.append(
            error("maxtext", message, f"Choose a newer JAX, or --maxtext {maxtext.AUTO} for a release that fits")
        )
    if not found.python.contains(python.removesuffix("-ft")):
        fitting = next((f"3.{minor}" for minor in range(10, 30) if found.python.contains(f"3.{minor}")), "VERSION")
        checks.append(error("maxtext", f"{title} needs Python {found.python}, not {python}.", f"--python {fitting}"))
    message = f"{title} goes with JAX {jax_version} and Python {python}."
    if found.jax_floor and jax_version and Version(jax_version) > found.jax_floor:
        message += f" It was locked for JAX {found.jax_floor}, so flax and the like are the newest that take this one."
    return checks or [ok("maxtext", message)]
