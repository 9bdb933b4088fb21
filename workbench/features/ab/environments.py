"""An environment for each side, so that taking turns installs nothing."""

from itertools import count
from pathlib import Path

from workbench.adapters.envs.environment import FOR_STUDIES, Environment
from workbench.base.errors import BadInput
from workbench.base.settings import Home
from workbench.base.storage import digest, try_lock, write_atomically
from workbench.engine.features import workload_of
from workbench.engine.planning.planner import source_needs_of
from workbench.engine.recipe.model import DEBUG_KEYS, Recipe
from workbench.engine.records.plan import Plan
from workbench.features.ab.model import Experiment, Side, SideName

# Sides that differ only in these need the same things installed.
_KEYS_OF_A_PROCESS = {
    "set_env", "xla_flag", "gpus", "topology", "gpu_spec", "command", "command_dir", "command_timeout",
    "maxtext_option", "maxtext_config", "hlo", "hlo_module", "seed", "timed_runs", "pytest_option", "test_workers",
    *DEBUG_KEYS,
}  # fmt: skip


def choose_environments(home: Home, experiment: Experiment, plans: dict[SideName, Plan]) -> None:
    """Note in the experiment where each side installs. The user's environments serve where nothing must be swapped."""
    a, b = (plan.recipe for plan in plans.values())
    differing = {name for name in {*a.values, *b.values} if a.value(name) != b.value(name)}
    experiment.shares_environment = differing <= _KEYS_OF_A_PROCESS
    would_swap = not experiment.shares_environment and len({plan.env.name for plan in plans.values()}) == 1
    if would_swap and (a.into or b.into):
        fix = "Leave --into out, or give each side its own: --a into=PYTHON --b into=PYTHON"
        raise BadInput("One Python can't hold the wheels of both sides.", fix)
    for name, plan in plans.items():
        _choose_for(experiment.sides[name], plan, Environment(home, plan.env), would_swap=would_swap)


def _choose_for(side: Side, plan: Plan, users: Environment, *, would_swap: bool) -> None:
    recipe = plan.recipe
    may_need_users = bool(recipe.env) or workload_of(recipe).may_use_own_packages(recipe)
    has_users_packages = may_need_users and bool(users.state.wheels)
    if recipe.own_python or source_needs_of(recipe).xla_alone:
        side.has_own_environment = False
    elif not would_swap:
        side.has_own_environment = not (recipe.env or has_users_packages)
    elif has_users_packages:
        side.lent_packages = str(users.site_packages)
        if not recipe.python and not recipe.container:
            side.implied.append(f"python={plan.env.base.path}")


class OwnEnvironments:
    """Two environments that no other live experiment uses. Later experiments take them over, and so install little."""

    def __init__(self, home: Home, experiment: Experiment) -> None:
        self._home = home
        self._experiment = experiment
        # The lock lasts as long as the driver's process.
        self._number = next(number for number in count() if try_lock(home.locks / f"experiment-{number}") is not None)

    def place(self, recipe: Recipe, side: SideName) -> Recipe:
        if not self._experiment.sides[side].has_own_environment:
            return recipe
        owner = SideName.A if self._experiment.shares_environment else side
        return recipe.replace(env=f"{FOR_STUDIES}-{digest('experiment', self._number, owner)[:8]}")

    def lend_packages(self, plan: Plan, side: SideName) -> None:
        """Let the side's environment import what it lacks from the user's, or stop one that did."""
        chosen = self._experiment.sides[side]
        if not chosen.has_own_environment:
            return
        link = Path(plan.env.site_packages, "workbench_lent_packages.pth")
        if chosen.lent_packages:
            # Unlike a plain path, this also follows the user's editable installs.
            write_atomically(link, f"import site; site.addsitedir({chosen.lent_packages!a})\n".encode())
        else:
            link.unlink(missing_ok=True)
