"""Planning JAX's tests."""

import os
import re
from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import INSIDE, Environment
from workbench.adapters.envs.install import pip_step
from workbench.adapters.host import resources
from workbench.adapters.host.detect import targets_of
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.tree import Tree
from workbench.adapters.testing.known_failures import load_known_failures
from workbench.adapters.testing.lanes import lane_for_all, plan_lanes
from workbench.adapters.testing.runner import TestJob
from workbench.adapters.upstream import test_setup
from workbench.base.errors import BadInput
from workbench.base.process import RUN_FOLDER, Step
from workbench.base.storage import digest
from workbench.base.vocabulary import Backend, StageName
from workbench.engine.planning.context import PlanContext, WorkloadPlanner
from workbench.engine.planning.jax_steps import debugged, upstream_step
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.offline import offline_refusal
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.jax_tests.options import JaxTestOptions
from workbench.features.jax_tests.service import selected_tests

TESTS_EXECUTE = "JAX's tests execute their programs"
# Upstream's conftest.py sits beside its jax/, and any other import mode would put that on the path.
_OPTIONS = ["--import-mode=importlib", "-p", "no:cacheprovider"]
_OURS_TO_SET = {
    r"-n(\d+|auto|logical)?|--numprocesses.*|--dist.*|--forked": "Use --test-workers.",
    r"--capture.*": "The workbench keeps each test's output itself.",
    r"--reruns.*": "Use --retries.",
}


class JaxTestPlanner(WorkloadPlanner):
    reads_jax_source = True

    def last_stage(self, recipe: Recipe, until: StageName) -> StageName:
        if not recipe.is_offline:
            return until
        options = recipe[JaxTestOptions]
        if options.test or options.suite or options.keyword:
            raise offline_refusal(TESTS_EXECUTE)
        return StageName.SMOKE if until == StageName.TEST else until

    def plan(self, context: PlanContext, plan: Plan) -> None:
        recipe, jax = context.recipe, context.resolved.jax
        if not context.reaches(StageName.TEST) or jax is None or context.jax_tree is None:
            return
        job = plan_tests(context.machine, jax, context.jax_tree, context.needs.jax_version)
        plan.add(JaxTestPlan(job))
        plan.selection = digest(job.selection, recipe[JaxTestOptions].keyword, recipe.backend, recipe.plugin_package)
        plan.steps.append(pip_step(context.home, plan.env, "install", job.requirements))
        for file, ids in job.selection.files.items():
            plan.steps.append(msgspec.structs.replace(job.step, argv=[*job.step.argv, *(ids or [file])]))
        names = job.selection.arguments()
        plan.facts["tests"] = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def pytest_step(machine: Machine, tree: Tree | None, arguments: list[str]) -> Step:
    """In the environment's own checkout of the tests."""
    spec = machine.environment
    argv = [spec.python, str(INSIDE / "workbench_pytest.py"), machine.recipe.backend, "--capture=no", "--quiet"]
    return upstream_step(
        machine, tree, StageName.TEST, str(Environment(machine.home, spec).checkout), [*argv, *_OPTIONS, *arguments]
    )


def plan_tests(machine: Machine, jax: Source, tree: Tree, jax_version: str) -> TestJob:
    recipe, spec = machine.recipe, machine.environment
    for option in recipe[JaxTestOptions].pytest_option:
        for pattern, fix in _OURS_TO_SET.items():
            if re.fullmatch(pattern, option.split()[0]):
                raise BadInput(f"The pytest option '{option}' would hide crashes and their causes.", fix)
    selection = selected_tests(recipe, machine.home.settings, tree, jax.path)
    step = pytest_step(
        machine,
        tree,
        [
            *recipe[JaxTestOptions].pytest_option,
            *(["-k", recipe[JaxTestOptions].keyword] if recipe[JaxTestOptions].keyword else []),
        ],
    )
    step = msgspec.structs.replace(step, env=selection.variables | step.env)
    gpus = machine.gpus if recipe.backend == Backend.ROCM else []
    known = test_setup.deselected_upstream(tree.read) if recipe.backend == Backend.ROCM else {}
    usual = machine.home.config / "known_failures.toml"
    for path in [
        *([usual] if usual.exists() else []),
        *([Path(recipe[JaxTestOptions].known_failures)] if recipe[JaxTestOptions].known_failures else []),
    ]:
        known |= load_known_failures(path, jax_version, targets_of(gpus))
    # The script, unlike `python -m pytest`, keeps the checkout off the import path on every Python.
    pytest = (
        [spec.python, "-I", "-m", "pytest"]
        if spec.container
        else [os.path.join(os.path.dirname(spec.python), "pytest")]
    )
    return TestJob(
        selection,
        debugged(machine, step, RUN_FOLDER, "hlo/{process}"),
        recipe.backend,
        plan_lanes(gpus, resources.cores(), resources.memory(), recipe[JaxTestOptions].test_workers),
        recipe[JaxTestOptions].test_timeout,
        recipe[JaxTestOptions].retries,
        requirements=test_setup.requirements_of(tree.read),
        known_failures=known,
        multi_gpu_lane=lane_for_all(gpus) if len(gpus) > 1 else None,
        multi_gpu_files=[file for file in selection.files if file in test_setup.MULTI_GPU_FILES]
        if len(gpus) > 1
        else [],
        plain_pytest=[*pytest, *_OPTIONS, *recipe[JaxTestOptions].pytest_option],
        shows_all_output=bool(recipe.xla_log),
    )
