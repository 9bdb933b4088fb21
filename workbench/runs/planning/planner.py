"""From a recipe to a plan. Nothing of the user's changes, and nothing is built."""

import msgspec

from workbench.envs.install import create_step, pip_step
from workbench.host.rocm_setup import is_sdk, sdk_steps
from workbench.process import Step
from workbench.recipe.model import WHEEL_KINDS, Recipe, with_secrets
from workbench.recipe.writing import only_for
from workbench.runs.checks.check import ok, overruled
from workbench.runs.checks.machine_checks import check_machine
from workbench.runs.machine import Machine, Needs
from workbench.runs.plan import Plan, PlannedWheel, Resolved, stages_until
from workbench.runs.planning.builds import BuildPlanner
from workbench.runs.planning.commands import plan_command, plan_maxtext
from workbench.runs.planning.prebuilts import check_wheel_set, plan_prebuilts
from workbench.runs.planning.resolve import Resolver
from workbench.runs.planning.trial_steps import plan_tests, smoke_step
from workbench.runs.planning.wheel_choice import PLUGIN_KINDS, given_wheels, prebuilt_kinds
from workbench.runs.slot import Slot
from workbench.runs.slurm.submit import check_submission
from workbench.settings import Home
from workbench.sources.remotes import Progress, quiet
from workbench.sources.source import Source
from workbench.sources.vault import Vault
from workbench.upstream.layouts import probe_layout
from workbench.wheels.metadata import Wheel


def make_plan(
    home: Home,
    recipe: Recipe,
    until: str = "test",
    progress: Progress = quiet,
    resolved: Resolved | None = None,
    *,
    reuse: bool = True,
    on_node: bool = False,
    at_hand: list[Wheel] | None = None,
) -> Plan:
    """Give `resolved` to plan again for the very same trees. Without `reuse`, stored wheels are built again.

    A Slurm job plans `on_node`, and the second of a run's jobs has the first one's wheels `at_hand`.
    """
    recipe = with_secrets(only_for("run", recipe))
    machine = Machine(home, recipe, is_login_node=recipe.uses_slurm and not on_node)
    vault, stages = Vault(home), stages_until(until)
    runs_tests = "test" in stages and not recipe.runs_command
    is_rocm = not recipe.plugin_package
    uses_gpu = recipe.backend == "rocm" and "smoke" in stages
    # Mistakes that need no repository are reported before one is cloned.
    targets = machine.targets if recipe.gfx or recipe.backend == "rocm" else []
    environment = machine.environment
    resolved = resolved or Resolver(home, vault, recipe, progress).resolve(with_tests=runs_tests)

    jax_tree = vault.tree(resolved.jax) if resolved.jax and resolved.jax.tree else None
    builder = jax_tree or (resolved.plugin_repo and vault.tree(resolved.plugin_repo))
    facts = probe_layout(builder.read) if builder else None
    needs = Needs(runs_on_gpu=uses_gpu, installs="install" in stages, debugger=recipe.backtrace and "test" in stages)
    builds = BuildPlanner(machine, vault, resolved, needs, reuse=reuse)
    if at_hand is None:
        builds.plan()
    checks = [*resolved.notes, *builds.checks]
    wheels = list(builds.wheels)
    if at_hand is None and (needs.installs or not wheels):
        wheels += plan_prebuilts(machine, resolved, builds.wheels, facts.version if facts else "", checks)
        minimum_jaxlib = facts.minimum_jaxlib if facts and "jax" in builds.kinds else ""
        checks += check_wheel_set(wheels, minimum_jaxlib, is_rocm=is_rocm)
        named_by_rocm = set(PLUGIN_KINDS) <= set(prebuilt_kinds(recipe)) - set(given_wheels(recipe))
        needs.names_rocm_wheels = is_rocm and named_by_rocm
    wheels.sort(key=lambda wheel: WHEEL_KINDS.index(wheel.kind))
    jax_wheel = next((wheel.version for wheel in wheels if wheel.kind == "jax"), "")
    jax_wheel = next((str(wheel.name.version) for wheel in at_hand or () if wheel.kind == "jax"), jax_wheel)
    needs.jax_version = jax_wheel or (facts.version if facts and is_rocm else "")

    compiled = [] if machine.is_provisional else [build for build in builds.builds if build.output_base]
    changes = [Slot(builds.slot).changes(vault, build) for build in compiled]
    checks += [*changes, *check_machine(machine, needs)]
    checks += check_submission(home, recipe, until, targets) if machine.is_login_node else []
    command = maxtext = None
    if recipe.maxtext and needs.installs:
        maxtext, command = plan_maxtext(machine, resolved.maxtext, needs.jax_version, checks, progress)
    elif recipe.command and "test" in stages:
        command = plan_command(machine, checks)
    if recipe.backend == "cpu":
        checks.append(ok("backend", "CPU backend: the results say nothing about a GPU."))
    uses_rocm = uses_gpu or needs.builds_for_rocm or needs.names_rocm_wheels
    leading = _leading_wheel(wheels)
    plan = Plan(
        layout=leading.layout if leading else facts.name if facts else None,
        sources=_sources(resolved, leading),
        targets=targets,
        wheels=wheels,
        checks=overruled(checks, recipe.skip_check),
        steps=[],
        recipe=recipe,
        until=until,
        env=environment,
        resolved=resolved,
        slot=str(builds.slot),
        links=builds.links() if builds.builds else {},
        downloads=[bazel.download for bazel in needs.bazels.values() if bazel.download],
        builds=builds.builds,
        is_full_build=any(change.level == "warning" for change in changes),
        rocm=machine.rocm if uses_rocm else None,
        rocm_fingerprint=machine.rocm_fingerprint if uses_rocm else "",
        rocm_to_set_up=str(machine.rocm_choice.folder) if recipe.rocm and machine.rocm_choice.is_pending else "",
        command=command if "test" in stages else None,
        maxtext=maxtext,
        is_provisional=machine.is_provisional,
        gpus=machine.gpus if uses_gpu else [],
        smoke=smoke_step(machine, jax_tree) if "smoke" in stages else None,
    )
    if runs_tests and resolved.jax and jax_tree:
        plan.tests = plan_tests(machine, resolved.jax, jax_tree, needs.jax_version)
    plan.steps = [step for step in _steps(machine, plan) if step.stage in stages]
    return plan


def _leading_wheel(wheels: list[PlannedWheel]) -> PlannedWheel | None:
    from_source = {wheel.kind: wheel for wheel in wheels if wheel.sources}
    return next((from_source[kind] for kind in ("pjrt", "jaxlib", "plugin") if kind in from_source), None)


def _sources(resolved: Resolved, leading: PlannedWheel | None) -> dict[str, Source | None]:
    sources = {
        "jax": resolved.jax,
        "xla": leading.sources.get("xla") if leading else resolved.plugin_xla or resolved.xla,
    }
    return sources | ({"plugin_repo": resolved.plugin_repo} if resolved.plugin_repo else {})


def _steps(machine: Machine, plan: Plan) -> list[Step]:
    """The commands, for people to read. A built wheel's platform tag is not known yet, and shows as `*`."""
    home = machine.home
    steps = [download.step(home) for download in plan.downloads if not download.is_here]
    if plan.rocm_to_set_up and is_sdk(plan.recipe) and machine.rocm_choice.folder:
        steps += sdk_steps(home, plan.recipe, plan.targets, machine.rocm_choice.folder)
    files = []
    for wheel in plan.wheels:
        folder = home.store / (wheel.key or wheel.kind)
        is_local = wheel.prebuilt and wheel.prebuilt.file.startswith("/")
        stored = next(folder.glob("*.whl"), None) if wheel.key else None
        if wheel.prebuilt and not stored and not is_local:
            steps.append(wheel.prebuilt.download_step(str(folder)))
        pattern = folder / f"{wheel.package.replace('-', '_')}-{wheel.version}-*.whl"
        files.append(wheel.prebuilt.file if wheel.prebuilt and is_local else str(stored or pattern))
    steps += [build.step for build in plan.builds]
    steps += [create_step(home, plan.env)] if plan.env.is_ours else []
    steps.append(pip_step(home, plan.env, "install", ["--no-deps", "--reinstall", *files]))
    steps += [pip_step(home, plan.env, "install", plan.tests.requirements)] if plan.tests else []
    steps += filter(None, [plan.smoke, plan.command])
    if job := plan.tests:
        for file, ids in job.selection.files.items():
            steps.append(msgspec.structs.replace(job.step, argv=[*job.step.argv, *(ids or [file])]))
    return steps
