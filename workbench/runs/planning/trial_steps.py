"""The commands that try the installed wheels: the smoke test and the tests."""

import os
import re
from pathlib import Path

from workbench.envs import smoke
from workbench.envs.environment import INSIDE, Environment
from workbench.errors import BadInput
from workbench.host import masks, resources
from workbench.host.detect import targets_of
from workbench.process import Step
from workbench.runs.machine import Machine
from workbench.sources.source import Source
from workbench.sources.vault import Tree
from workbench.testing.known_failures import load_known_failures
from workbench.testing.lanes import lane_for_all, plan_lanes
from workbench.testing.runner import Job
from workbench.testing.selection import select_tests
from workbench.upstream import test_setup

# Each would test something other than the installed wheels, or take the choice of GPU from us.
_UNSET = [
    "PYTHONPATH",
    "PYTHONHOME",
    "JAX_PLATFORM_NAME",
    "JAX_COMPILATION_CACHE_DIR",
    "JAX_ENABLE_ROCM_XDIST",
    "PYTEST_ADDOPTS",
]
_OURS_TO_SET = {
    r"-n(\d+|auto|logical)?|--numprocesses.*|--dist.*|--forked": "Use --test-workers.",
    r"--capture.*": "The workbench keeps each test's output itself.",
    r"--reruns.*": "Use --retries.",
}


def _variables(machine: Machine, tree: Tree | None) -> tuple[dict[str, str], list[str]]:
    """What to set and what to unset for any process that runs JAX."""
    recipe = machine.recipe
    if named := [name for name in recipe.variables() if name in (masks.ROCR, masks.HIP, masks.CUDA)]:
        raise BadInput(f"{named[0]} can't be set for the tests, since each process gets its own.", "Use --gpus.")
    path = f"{os.path.dirname(machine.environment.python)}:{os.environ.get('PATH', '')}"
    # Without cached bytecode every process would compile jax afresh. In our own environment, that is ours to decide.
    unset = [*_UNSET, *["PYTHONDONTWRITEBYTECODE"] * machine.environment.is_ours]
    if recipe.backend == "cpu":
        return {"JAX_PLATFORMS": "cpu", "PATH": path} | recipe.variables(), unset
    # Callbacks need the CPU too.
    variables = {"JAX_PLATFORMS": "rocm,cpu", "PATH": path}
    variables |= test_setup.rocm_test_variables(tree.read if tree else lambda _path: None)
    if own_flags := os.environ.get("XLA_FLAGS"):
        variables["XLA_FLAGS"] += f" {own_flags}"
    if machine.rocm:
        variables |= machine.rocm.variables(path, os.environ.get("LD_LIBRARY_PATH", ""))
    if machine.gpus:
        variables |= lane_for_all(machine.gpus).variables
    return variables | recipe.variables(), [*unset, *test_setup.ROCM_UNSET]


def smoke_step(machine: Machine, tree: Tree | None) -> Step:
    recipe = machine.recipe
    argv = [machine.environment.python, str(smoke.SCRIPT), recipe.backend]
    return Step(
        "smoke", "/", argv + (["--plugins-must-load"] if recipe.plugin_package else []), *_variables(machine, tree)
    )


def plan_tests(machine: Machine, jax: Source, tree: Tree, jax_version: str) -> Job:
    recipe, spec = machine.recipe, machine.environment
    for option in recipe.pytest_option:
        for pattern, fix in _OURS_TO_SET.items():
            if re.fullmatch(pattern, option.split()[0]):
                raise BadInput(f"The pytest option '{option}' would hide crashes and their causes.", fix)
    selection = select_tests(recipe, machine.home.settings, tree, jax.path)
    variables, unset = _variables(machine, tree)
    # Upstream's conftest.py sits beside its jax/, and any other import mode would put that on the path.
    options = ["--import-mode=importlib", "-p", "no:cacheprovider", *recipe.pytest_option]
    argv = [spec.python, str(INSIDE / "workbench_pytest.py"), recipe.backend, "--capture=no", "--quiet", *options]
    argv += ["-k", recipe.keyword] if recipe.keyword else []
    checkout = str(Environment(machine.home, spec).checkout)
    gpus = machine.gpus if recipe.backend == "rocm" else []
    known = test_setup.deselected_upstream(tree.read) if recipe.backend == "rocm" else {}
    usual = machine.home.config / "known_failures.toml"
    for path in [
        *([usual] if usual.exists() else []),
        *([Path(recipe.known_failures)] if recipe.known_failures else []),
    ]:
        known |= load_known_failures(path, jax_version, targets_of(gpus))
    return Job(
        selection,
        Step("test", checkout, argv, selection.variables | variables, unset),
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
        # The script, unlike `python -m pytest`, keeps the checkout off the import path on every Python.
        plain_pytest=[os.path.join(os.path.dirname(spec.python), "pytest"), *options],
    )
