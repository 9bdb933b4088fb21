"""Where a study's runs install their wheels. The user's environments end up as they were."""

import os

from workbench.adapters.envs.environment import FOR_STUDIES, Environment, Loan, is_for_studies, list_environments
from workbench.adapters.sources.remotes import ProgressCallback, quiet
from workbench.adapters.sources.vault import Vault
from workbench.base.debug_log import explained
from workbench.base.errors import WorkbenchError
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
    if recipe.env or recipe.into or by_hand or StageName.INSTALL not in stages_until(until):
        return make_plan(home, recipe, until, progress, resolved)
    if workload_of(recipe).may_use_own_packages(recipe):
        plan = make_plan(home, recipe, until, progress, resolved)
        if Environment(home, plan.env).state.wheels:
            return plan
        resolved = plan.resolved
    return make_plan(home, recipe.replace(env=FOR_STUDIES), until, progress, resolved)


def borrow(home: Home, plan: Plan, study: str) -> bool:
    """Note what the user's environment holds before `plan` changes it. Return whether it has to be given back."""
    if is_for_studies(plan.env.name) or StageName.INSTALL not in stages_until(plan.until):
        return False
    environment = Environment(home, plan.env)
    if plan.env.is_ours and not environment.state.wheels:
        return False
    user = _study_using(environment)
    # Two studies that share an environment share its loan too.
    if not user or (user != study and environment.loan is None):
        environment.lend()
    return True


def give_back(home: Home, name: str) -> str:
    """Put back the wheels that a borrowed environment had. Return a warning if that can't be done."""
    spec = next((state.spec for state in list_environments(home) if state.spec.name == name), None)
    if spec is None or (loan := Environment(home, spec).loan) is None:
        return ""
    environment = Environment(home, spec)
    try:
        # Wheels that the user has installed meanwhile stay.
        if _study_using(environment):
            _restore(environment, loan)
    except (WorkbenchError, OSError) as error:
        way_back = f"workbench switch {name} {loan.run or ('--back' if loan.wheels else '--original')}"
        return f"'{name}' still has this study's wheels: {explained(error).message} To go back: {way_back}"
    environment.end_loan()
    return ""


def _study_using(environment: Environment) -> str:
    """Return the study whose run filled the environment, unless that run was the user's choice before the loan."""
    run, loan = environment.state.run, environment.loan
    if run is None or (loan and loan.run == run):
        return ""
    record = RunFolder(environment.home, run).read()
    return record.study if record else ""


def _restore(environment: Environment, loan: Loan) -> None:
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
