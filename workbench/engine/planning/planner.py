"""From a recipe to a plan. Nothing of the user's changes, and nothing is built."""

import os
from collections.abc import Mapping
from pathlib import Path

from workbench.adapters.host.rocm_setup import sdk_steps
from workbench.adapters.host.variables import repeatable, steering_variables
from workbench.adapters.sources.remotes import ProgressCallback, quiet
from workbench.adapters.sources.vault import Vault
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.checks import ok
from workbench.base.process import Step
from workbench.base.settings import Home
from workbench.base.vocabulary import Backend, StageName, stages_until
from workbench.engine.features import all_workloads, load_target, provider_of, workload_of
from workbench.engine.planning.checks.machine_checks import check_machine
from workbench.engine.planning.checks.offline import check_unused_offline_keys
from workbench.engine.planning.checks.overruling import overruled
from workbench.engine.planning.checks.repeating import check_repeated_variables
from workbench.engine.planning.context import PlanContext, ProviderPlanner, WorkloadPlanner
from workbench.engine.planning.machine import Machine
from workbench.engine.planning.needs import Needs, SourceNeeds
from workbench.engine.planning.offline import memory_limits, refuse_what_executes
from workbench.engine.planning.python_choice import choose_python
from workbench.engine.planning.resolve import Resolver
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.secrets import with_secrets
from workbench.engine.records.launcher import Launch, launcher_for
from workbench.engine.records.plan import Plan, Resolved


def make_plan(
    home: Home,
    recipe: Recipe,
    until: StageName = StageName.TEST,
    progress: ProgressCallback = quiet,
    resolved: Resolved | None = None,
    *,
    reuse: bool = True,
    on_node: bool = False,
    built_wheels: list[Wheel] | None = None,
    earlier_variables: Mapping[str, str] | None = None,
) -> Plan:
    """Resolve the sources, ask the provider and the workload for their steps, and check the machine.

    Give `resolved` to plan again for the very same trees. Without `reuse`, stored wheels are built again.
    A scheduler's job plans `on_node`, and the second of a run's jobs has the first one's `built_wheels`.
    A repeat gives the `earlier_variables` that the first run recorded.
    """
    recipe = with_secrets(recipe.only_for("run").with_settings(home.settings))
    spec = workload_of(recipe)
    workload: WorkloadPlanner = load_target(spec.planner)()
    provider: ProviderPlanner = load_target(provider_of(spec).planner)()
    launcher = launcher_for(recipe)

    # Mistakes that need no repository are reported before one is cloned.
    until = workload.last_stage(recipe, until)
    refuse_what_executes(recipe)
    source_needs = provider.source_needs(recipe)
    machine = Machine(
        home,
        recipe,
        is_login_node=launcher.runs_elsewhere and not on_node,
        builds_plugin=source_needs.builds_plugin,
        repeated=repeatable(earlier_variables or {}),
    )
    targets = machine.targets if recipe.gfx or recipe.loads_rocm_plugin else []
    limits = memory_limits(machine) if recipe.is_offline else {}
    machine.validate_environment()

    # One vault serves the whole plan, so that each tree is listed and each file is read only once.
    vault = Vault(home)
    if resolved is None:
        reads_jax = workload.reads_jax_source and until == StageName.TEST
        resolver = Resolver(home, vault, recipe, source_needs, progress)
        resolved = resolver.resolve(reads_jax=reads_jax, others=spec.source_keys)
    context = PlanContext(machine, vault, until, resolved, progress, _usual_needs(recipe, until), reuse, built_wheels)
    if not machine.python_is_decided:
        # The workload's come first, since the provider's may ask the package index.
        choose_python(machine, [*workload.python_conditions(context), *provider.python_conditions(context)])

    plan = _begin_plan(context, targets, limits)
    _add_variables(plan, machine, earlier_variables)
    workload.note_needs(context)
    provider.plan(context, plan)
    _add_machine(plan, context)
    if machine.is_login_node:
        plan.checks += launcher.check(Launch(home, recipe, until, targets))
    workload.plan(context, plan)
    _finish(plan, machine)
    return plan


def source_needs_of(recipe: Recipe) -> SourceNeeds:
    provider: ProviderPlanner = load_target(provider_of(workload_of(recipe)).planner)()
    return provider.source_needs(recipe)


def _usual_needs(recipe: Recipe, until: StageName) -> Needs:
    stages = stages_until(until)
    return Needs(
        runs_on_gpu=recipe.backend == Backend.ROCM and StageName.SMOKE in stages,
        compiles_offline=recipe.is_offline and StageName.SMOKE in stages,
        installs=StageName.INSTALL in stages,
        debugger=recipe.backtrace and StageName.TEST in stages,
    )


def _begin_plan(context: PlanContext, targets: list[str], limits: dict[str, int]) -> Plan:
    resolved = context.resolved
    sources = {"jax": resolved.jax, "xla": resolved.plugin_xla or resolved.xla}
    if resolved.plugin_repo:
        sources["plugin_repo"] = resolved.plugin_repo
    return Plan(
        layout=context.layout.name if context.layout else None,
        sources=sources,
        targets=targets,
        checks=list(resolved.notes),
        recipe=context.recipe,
        until=context.until,
        env=context.machine.environment,
        resolved=resolved,
        is_provisional=context.machine.is_provisional,
        memory_limits=limits,
        # In JSON, every workload has its field.
        sections={workload.name: None for workload in all_workloads()},
    )


def _add_variables(plan: Plan, machine: Machine, earlier_variables: Mapping[str, str] | None) -> None:
    plan.variables = steering_variables(os.environ | machine.repeated)
    if earlier_variables is not None:
        plan.earlier_variables = dict(earlier_variables)
        plan.checks += check_repeated_variables(earlier_variables)


def _add_machine(plan: Plan, context: PlanContext) -> None:
    """Check the machine for what the run needs, and note the tools, ROCm and GPUs that it will use."""
    machine, needs = context.machine, context.needs
    plan.checks += check_machine(machine, needs)
    plan.downloads += [bazel.download for bazel in needs.bazels.values() if bazel.download]
    if machine.python_download:
        plan.downloads.append(machine.python_download)
    installs_plugin = needs.installs and plan.recipe.backend == Backend.ROCM
    if installs_plugin or needs.builds_for_rocm or needs.names_rocm_wheels or needs.compiles_offline:
        plan.rocm = machine.rocm
        plan.rocm_fingerprint = machine.rocm_fingerprint
    if plan.recipe.rocm and machine.rocm_choice.is_pending:
        plan.rocm_to_set_up = str(machine.rocm_choice.folder)
    if needs.runs_on_gpu:
        plan.gpus = machine.gpus


def _finish(plan: Plan, machine: Machine) -> None:
    """Put the checks in the order of their weight, and the steps in the order in which they run."""
    recipe = plan.recipe
    if recipe.backend == Backend.CPU:
        plan.checks.append(ok("backend", "CPU backend: the results say nothing about a GPU."))
    plan.checks += check_unused_offline_keys(recipe)
    plan.checks = overruled(plan.checks, recipe.skip_check)
    steps = [*_fetching_steps(plan, machine), *plan.steps]
    plan.steps = [step for stage in stages_until(plan.until) for step in steps if step.stage == stage]


def _fetching_steps(plan: Plan, machine: Machine) -> list[Step]:
    steps = [download.step(machine.home) for download in plan.downloads if not download.is_here]
    wanted = plan.recipe.rocm_request
    if plan.rocm_to_set_up and wanted.is_sdk:
        steps += sdk_steps(machine.home, wanted, plan.targets, Path(plan.rocm_to_set_up))
    return steps
