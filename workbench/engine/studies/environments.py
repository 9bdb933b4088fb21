"""Where a study's runs install their wheels. The user's environments end up as they were."""

import os
from contextlib import suppress
from itertools import permutations

from workbench.adapters.envs.environment import FOR_STUDIES, Environment, Loan, is_for_studies, list_environments
from workbench.adapters.host.tools import fetch_tools
from workbench.adapters.sources.remotes import ProgressCallback, quiet
from workbench.adapters.sources.vault import Vault
from workbench.base.debug_log import explained
from workbench.base.errors import BadInput, WorkbenchError
from workbench.base.process import PlainConsole
from workbench.base.settings import Home
from workbench.base.storage import load
from workbench.base.vocabulary import StageName, stages_until
from workbench.engine.features import workload_of
from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.folder import RunFolder
from workbench.engine.records.plan import Plan, Resolved
from workbench.engine.runs.switch import put_originals_back, switch
from workbench.engine.studies.model import Study


def plan_for_study(
    home: Home,
    recipe: Recipe,
    until: StageName,
    progress: ProgressCallback = quiet,
    resolved: Resolved | None = None,
    *,
    by_hand: bool = False,
) -> Plan:
    """Plan a run in an environment that is kept for studies, unless it needs one of the user's.

    It does when the recipe names one, when the user will try the run `by_hand`, and when a command or an option of
    pytest may use packages that the user has installed.
    """
    if recipe.env or recipe.own_python or by_hand or StageName.INSTALL not in stages_until(until):
        return make_plan(home, recipe, until, progress, resolved)
    if workload_of(recipe).may_use_own_packages(recipe):
        plan = make_plan(home, recipe, until, progress, resolved)
        if Environment(home, plan.env).state.wheels:
            return plan
        resolved = plan.resolved
    return make_plan(home, recipe.replace(env=FOR_STUDIES), until, progress, resolved)


def python_for_both(home: Home, plans: list[Plan], progress: ProgressCallback) -> str:
    """Return one Python that both plans take, if each would get another, so that the Python is no difference."""
    for plan, other in permutations(plans):
        version = plan.env.base.version
        if version == other.env.base.version:
            continue
        # A Python that the recipe names is never fetched, and this plan needs it in any case.
        pythons = [download for download in plan.downloads if download.specs[0].startswith("python=")]
        fetch_tools(home, pythons, PlainConsole(progress))
        recipe = other.recipe.replace(python=version)
        with suppress(BadInput):
            if not make_plan(home, recipe, other.until, progress, other.resolved).errors:
                return version
    return ""


def borrow(home: Home, plan: Plan, study_name: str) -> bool:
    """Note what the user's environment holds before `plan` changes it. Return whether it has to be given back."""
    if is_for_studies(plan.env.name) or StageName.INSTALL not in stages_until(plan.until):
        return False
    environment = Environment(home, plan.env)
    if plan.env.is_ours and not environment.state.wheels:
        return False
    borrower = _study_using(environment)
    # Two studies that share an environment share its loan too.
    if not borrower or (borrower != study_name and environment.loan is None):
        environment.lend()
    return True


def give_back_all(home: Home, study: Study) -> None:
    """Put back the wheels of each environment that the study has borrowed, or warn in the study where that fails."""
    for name in study.borrowed:
        if warning := _give_back(home, name):
            study.warnings.append(warning)
    study.borrowed = []


def _give_back(home: Home, name: str) -> str:
    """Put back the wheels that a borrowed environment had. Return a warning if that can't be done."""
    specs = {state.spec.name: state.spec for state in list_environments(home)}
    if name not in specs:
        return ""
    environment = Environment(home, specs[name])
    if (loan := environment.loan) is None:
        return ""
    try:
        # Wheels that the user has installed meanwhile stay.
        if _study_using(environment):
            _restore(environment, loan)
    except (WorkbenchError, OSError) as error:
        way_back = f"workbench switch {name} {_switch_argument(loan)}"
        return f"'{name}' still has this study's wheels: {explained(error).message} To go back: {way_back}"
    environment.end_loan()
    return ""


def _switch_argument(loan: Loan) -> str:
    """Return the argument with which `workbench switch` puts back what was lent."""
    if loan.run:
        return str(loan.run)
    return "--back" if loan.wheels else "--original"


def _study_using(environment: Environment) -> str:
    """Return the study whose run filled the environment, unless that run was the user's choice before the loan."""
    run = environment.state.run
    loan = environment.loan
    if run is None or (loan and loan.run == run):
        return ""
    record = RunFolder(environment.home, run).read()
    return record.study if record else ""


def _restore(environment: Environment, loan: Loan) -> None:
    """Give the environment the wheels, the checkout of tests and the age that it had before the loan."""
    console = PlainConsole(print)
    if loan.wheels:
        switch(environment, loan.wheels, console, loan.run)
    else:
        put_originals_back(environment, console)
    environment.update(previous=loan.previous, recipe=loan.recipe)
    plan = load(RunFolder(environment.home, loan.run or 0).plan_file, Plan)
    if plan and plan.resolved.jax and plan.resolved.jax.tree and environment.checkout.exists():
        Vault(environment.home).check_out(plan.resolved.jax, environment.checkout)
    # Commands without --env take the environment that was changed last.
    os.utime(environment.state_file, (loan.changed, loan.changed))
