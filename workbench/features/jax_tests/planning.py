"""The commands that try the installed wheels: the smoke test and the tests."""

import os
import re
from pathlib import Path

import msgspec

from workbench.adapters.envs import smoke
from workbench.adapters.envs.environment import INSIDE, Environment
from workbench.adapters.host import resources
from workbench.adapters.host.detect import targets_of
from workbench.adapters.offline.smoke import FIGURES_FILE, OFFLINE_SCRIPT
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Tree
from workbench.adapters.testing.known_failures import load_known_failures
from workbench.adapters.testing.lanes import lane_for_all, plan_lanes
from workbench.adapters.testing.runner import Job
from workbench.adapters.testing.selection import select_tests
from workbench.adapters.upstream import test_setup
from workbench.base.errors import BadInput
from workbench.base.process import RUN_FOLDER, Step
from workbench.engine.planning.jax_steps import debugged, jax_step
from workbench.engine.planning.machine import Machine

# Upstream's conftest.py sits beside its jax/, and any other import mode would put that on the path.
_OPTIONS = ["--import-mode=importlib", "-p", "no:cacheprovider"]
_OURS_TO_SET = {
    r"-n(\d+|auto|logical)?|--numprocesses.*|--dist.*|--forked": "Use --test-workers.",
    r"--capture.*": "The workbench keeps each test's output itself.",
    r"--reruns.*": "Use --retries.",
}


def _trial_step(machine: Machine, tree: Tree | None, stage: str, cwd: str, argv: list[str]) -> Step:
    on_rocm = machine.recipe.backend == "rocm" and not machine.recipe.runs_command
    defaults = test_setup.rocm_test_variables(tree.read if tree else lambda _path: None) if on_rocm else {}
    return jax_step(machine, stage, cwd, argv, defaults, ["PYTHONPATH", "PYTEST_ADDOPTS"])


def smoke_step(machine: Machine, tree: Tree | None) -> Step:
    recipe = machine.recipe
    if recipe.is_offline:
        argv = [machine.environment.python, str(OFFLINE_SCRIPT), f"{RUN_FOLDER}/{FIGURES_FILE}"]
        step = _trial_step(machine, tree, "smoke", "/", argv)
        # With no command, the smoke test's program is the only one to dump or log.
        return step if recipe.runs_command else debugged(machine, step, RUN_FOLDER)
    argv = [machine.environment.python, str(smoke.SCRIPT), recipe.backend]
    return _trial_step(machine, tree, "smoke", "/", argv + ["--plugins-must-load"] * bool(recipe.plugin_package))


def pytest_step(machine: Machine, tree: Tree | None, arguments: list[str]) -> Step:
    """In the environment's own checkout of the tests."""
    spec = machine.environment
    argv = [spec.python, str(INSIDE / "workbench_pytest.py"), machine.recipe.backend, "--capture=no", "--quiet"]
    return _trial_step(
        machine, tree, "test", str(Environment(machine.home, spec).checkout), [*argv, *_OPTIONS, *arguments]
    )


def plan_tests(machine: Machine, jax: Source, tree: Tree, jax_version: str) -> Job:
    recipe, spec = machine.recipe, machine.environment
    for option in recipe.pytest_option:
        for pattern, fix in _OURS_TO_SET.items():
            if re.fullmatch(pattern, option.split()[0]):
                raise BadInput(f"The pytest option '{option}' would hide crashes and their causes.", fix)
    selection = select_tests(recipe, machine.home.settings, tree, jax.path)
    step = pytest_step(machine, tree, [*recipe.pytest_option, *(["-k", recipe.keyword] if recipe.keyword else [])])
    step = msgspec.structs.replace(step, env=selection.variables | step.env)
    gpus = machine.gpus if recipe.backend == "rocm" else []
    known = test_setup.deselected_upstream(tree.read) if recipe.backend == "rocm" else {}
    usual = machine.home.config / "known_failures.toml"
    for path in [
        *([usual] if usual.exists() else []),
        *([Path(recipe.known_failures)] if recipe.known_failures else []),
    ]:
        known |= load_known_failures(path, jax_version, targets_of(gpus))
    # The script, unlike `python -m pytest`, keeps the checkout off the import path on every Python.
    pytest = (
        [spec.python, "-I", "-m", "pytest"]
        if spec.container
        else [os.path.join(os.path.dirname(spec.python), "pytest")]
    )
    return Job(
        selection,
        debugged(machine, step, RUN_FOLDER, "hlo/{process}"),
        recipe.backend,
        plan_lanes(gpus, resources.cores(), resources.memory(), recipe.test_workers),
        recipe.test_timeout,
        recipe.retries,
        requirements=test_setup.requirements_of(tree.read),
        known_failures=known,
        multi_gpu_lane=lane_for_all(gpus) if len(gpus) > 1 else None,
        multi_gpu_files=[file for file in selection.files if file in test_setup.MULTI_GPU_FILES]
        if len(gpus) > 1
        else [],
        plain_pytest=[*pytest, *_OPTIONS, *recipe.pytest_option],
        shows_all_output=bool(recipe.xla_log),
    )
