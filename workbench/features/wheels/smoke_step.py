"""The command of the smoke test."""

from workbench.adapters.envs import smoke
from workbench.adapters.offline.smoke import FIGURES_FILE, OFFLINE_SCRIPT
from workbench.adapters.sources.tree import Tree
from workbench.base.process import RUN_FOLDER, Step
from workbench.base.vocabulary import StageName
from workbench.engine.features import runs_command
from workbench.engine.planning.debug_switches import with_debug_switches
from workbench.engine.planning.jax_steps import upstream_step
from workbench.engine.planning.machine import Machine


def smoke_step(machine: Machine, tree: Tree | None) -> Step:
    recipe = machine.recipe
    if recipe.is_offline:
        argv = [machine.environment.python, str(OFFLINE_SCRIPT), f"{RUN_FOLDER}/{FIGURES_FILE}"]
        step = upstream_step(machine, tree, StageName.SMOKE, "/", argv)
        # With no command, the smoke test's program is the only one to dump or log.
        return step if runs_command(recipe) else with_debug_switches(machine, step, RUN_FOLDER)
    argv = [machine.environment.python, str(smoke.SCRIPT), recipe.backend]
    return upstream_step(
        machine, tree, StageName.SMOKE, "/", argv + ["--plugins-must-load"] * bool(recipe.plugin_package)
    )
