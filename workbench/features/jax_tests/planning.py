"""Planning JAX's tests."""

import os
import re
from pathlib import Path

import msgspec

from workbench.adapters.envs.environment import INSIDE, Environment, EnvSpec
from workbench.adapters.envs.install import pip_step
from workbench.adapters.host import resources
from workbench.adapters.host.detect import targets_of
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.tree import Tree
from workbench.adapters.testing.job import TestJob
from workbench.adapters.testing.known_failures import load_known_failures
from workbench.adapters.testing.lanes import lane_for_all, plan_lanes
from workbench.adapters.upstream import test_setup
from workbench.base.errors import BadInput
from workbench.base.process import RUN_FOLDER, Step
from workbench.base.storage import digest
from workbench.base.vocabulary import Backend, StageName
from workbench.engine.planning.context import PlanContext, WorkloadPlanner
from workbench.engine.planning.debug_switches import with_debug_switches
from workbench.engine.planning.jax_steps import upstream_step
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.offline import offline_refusal
from workbench.engine.recipe.model import Recipe
from workbench.engine.records.plan import Plan
from workbench.features.jax_tests.model import JaxTestPlan
from workbench.features.jax_tests.options import JaxTestOptions
from workbench.features.jax_tests.service import selected_tests

TESTS_EXECUTE = "JAX's tests execute their programs"
_NAMES_SHOWN = 4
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
        if not recipe.installed:
            plan.steps.append(pip_step(context.home, plan.env, "install", job.requirements))
        for file, ids in job.selection.files.items():
            plan.steps.append(msgspec.structs.replace(job.step, argv=[*job.step.argv, *(ids or [file])]))
        plan.facts["tests"] = first_few(job.selection.arguments())


def first_few(names: list[str]) -> str:
    shown, others = names[:_NAMES_SHOWN], names[_NAMES_SHOWN:]
    return f"{', '.join(shown)} and {len(others)} more" if others else ", ".join(shown)


def pytest_step(machine: Machine, tree: Tree | None, arguments: list[str]) -> Step:
    """Return a step that runs pytest in the environment's own checkout of the tests."""
    environment = Environment(machine.home, machine.environment)
    argv = [environment.spec.python, str(INSIDE / "workbench_pytest.py"), machine.recipe.backend]
    argv += ["--capture=no", "--quiet", *_OPTIONS, *arguments]
    return upstream_step(machine, tree, StageName.TEST, str(environment.checkout), argv)


def plan_tests(machine: Machine, jax: Source, tree: Tree, jax_version: str) -> TestJob:
    recipe, options = machine.recipe, machine.recipe[JaxTestOptions]
    _refuse_options_that_are_ours(options.pytest_option)
    selection = selected_tests(recipe, machine.home.settings, tree, jax.path)
    arguments = list(options.pytest_option)
    if options.keyword:
        arguments += ["-k", options.keyword]
    step = pytest_step(machine, tree, arguments)
    step = msgspec.structs.replace(step, env=selection.variables | step.env)
    gpus = machine.gpus if recipe.backend == Backend.ROCM else []
    multi_gpu_lane = None
    multi_gpu_files = []
    if len(gpus) > 1:
        multi_gpu_lane = lane_for_all(gpus)
        multi_gpu_files = [file for file in selection.files if file in test_setup.MULTI_GPU_FILES]
    return TestJob(
        selection,
        with_debug_switches(machine, step, RUN_FOLDER, "hlo/{process}"),
        recipe.backend,
        plan_lanes(gpus, resources.cores(), resources.memory(), options.test_workers),
        options.test_timeout,
        options.retries,
        requirements=test_setup.requirements_of(tree.read),
        known_failures=_known_failures(machine, tree, jax_version, targets_of(gpus)),
        multi_gpu_lane=multi_gpu_lane,
        multi_gpu_files=multi_gpu_files,
        plain_pytest=[*_plain_pytest(machine.environment), *_OPTIONS, *options.pytest_option],
        shows_all_output=bool(recipe.xla_log),
    )


def _refuse_options_that_are_ours(pytest_options: list[str]) -> None:
    for option in pytest_options:
        for pattern, fix in _OURS_TO_SET.items():
            if re.fullmatch(pattern, option.split()[0]):
                raise BadInput(f"The pytest option '{option}' would hide crashes and their causes.", fix)


def _known_failures(machine: Machine, tree: Tree, jax_version: str, targets: list[str]) -> dict[str, str]:
    """Return the reason for each pattern of tests: upstream's list, then the user's usual one, then the recipe's."""
    known = {}
    if machine.recipe.backend == Backend.ROCM:
        known.update(test_setup.deselected_upstream(tree.read))
    return known | users_known_failures(machine, jax_version, targets)


def users_known_failures(machine: Machine, jax_version: str, targets: list[str]) -> dict[str, str]:
    known = {}
    usual = machine.home.config / "known_failures.toml"
    if usual.exists():
        known.update(load_known_failures(usual, jax_version, targets))
    if named := machine.recipe[JaxTestOptions].known_failures:
        known.update(load_known_failures(Path(named), jax_version, targets))
    return known


def _plain_pytest(env: EnvSpec) -> list[str]:
    """Return the start of the command that repeats a test without the workbench."""
    if env.container:
        return [env.python, "-I", "-m", "pytest"]
    # The script, unlike `python -m pytest`, keeps the checkout off the import path on every Python.
    return [os.path.join(os.path.dirname(env.python), "pytest")]
