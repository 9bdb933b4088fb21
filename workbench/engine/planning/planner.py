"""From a recipe to a plan. Nothing of the user's changes, and nothing is built."""

import os
from collections.abc import Mapping

from workbench.adapters.bazel.slot import Slot
from workbench.adapters.host.variables import repeatable, steering_variables
from workbench.adapters.sources.remotes import Progress, quiet
from workbench.adapters.sources.source import Source
from workbench.adapters.sources.vault import Vault
from workbench.adapters.upstream.layouts import probe_layout
from workbench.adapters.wheels.metadata import Wheel
from workbench.base.checks import Check, ok, overruled
from workbench.base.settings import Home
from workbench.engine.planning.checks.machine_checks import check_machine
from workbench.engine.planning.checks.offline import check_unused_offline_keys
from workbench.engine.planning.checks.repeating import check_repeated_variables
from workbench.engine.planning.machine import Machine, Needs
from workbench.engine.planning.offline import memory_limits, refuse_what_executes
from workbench.engine.planning.python_choice import choose_python, expected_jax_version, jax_conditions, meets
from workbench.engine.planning.resolve import Resolver
from workbench.engine.planning.rocm_needs import rocm_parts_for
from workbench.engine.recipe.model import WHEEL_KINDS, Recipe, with_secrets
from workbench.engine.recipe.writing import only_for
from workbench.engine.records.plan import Plan, PlannedWheel, Resolved, stages_until
from workbench.features.jax_tests.planning import plan_tests, smoke_step
from workbench.features.maxtext.planning import maxtext_pythons, plan_command, plan_maxtext
from workbench.features.slurm.submit import check_submission
from workbench.features.wheels.builds import BuildPlanner
from workbench.features.wheels.choice import PLUGIN_KINDS, given_wheels, prebuilt_kinds
from workbench.features.wheels.listed_steps import listed_steps
from workbench.features.wheels.prebuilts import check_wheel_set, plan_prebuilts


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
    earlier_variables: Mapping[str, str] | None = None,
) -> Plan:
    """Give `resolved` to plan again for the very same trees. Without `reuse`, stored wheels are built again.

    A Slurm job plans `on_node`, and the second of a run's jobs has the first one's wheels `at_hand`.
    A repeat gives the `earlier_variables` that the first run recorded.
    """
    recipe = with_secrets(only_for("run", recipe))
    if recipe.is_offline:
        refuse_what_executes(recipe)
        if until == "test" and not recipe.runs_command:
            until = "smoke"
    is_login_node = recipe.uses_slurm and not on_node
    machine = Machine(home, recipe, is_login_node=is_login_node, repeated=repeatable(earlier_variables or {}))
    planner = _Planner(machine, until, progress, resolved, reuse=reuse)
    planner.plan_wheels(at_hand)
    if earlier_variables is not None:
        planner.checks += check_repeated_variables(earlier_variables)
    plan = planner.finish()
    plan.variables = steering_variables(os.environ | machine.repeated)
    plan.earlier_variables = None if earlier_variables is None else dict(earlier_variables)
    return plan


class _Planner:
    def __init__(
        self, machine: Machine, until: str, progress: Progress, resolved: Resolved | None, *, reuse: bool
    ) -> None:
        home, recipe = machine.home, machine.recipe
        self.machine = machine
        self.recipe = recipe
        self.until = until
        self.progress = progress
        self.stages = stages_until(until)
        self.runs_tests = "test" in self.stages and not recipe.runs_command
        self.vault = Vault(home)
        # Mistakes that need no repository are reported before one is cloned.
        self.targets = machine.targets if recipe.gfx or recipe.loads_rocm_plugin else []
        self.memory_limits = memory_limits(machine) if recipe.is_offline else {}
        machine.validate_environment()

        self.resolved = resolved or Resolver(home, self.vault, recipe, progress).resolve(with_tests=self.runs_tests)
        jax, plugin_repo = self.resolved.jax, self.resolved.plugin_repo
        self.jax_tree = self.vault.tree(jax) if jax and jax.tree else None
        builder = self.jax_tree or (plugin_repo and self.vault.tree(plugin_repo))
        self.layout = probe_layout(builder.read) if builder else None
        self._choose_python()

        self.needs = Needs(
            runs_on_gpu=recipe.backend == "rocm" and "smoke" in self.stages,
            compiles_offline=recipe.is_offline and "smoke" in self.stages,
            installs="install" in self.stages,
            debugger=recipe.backtrace and "test" in self.stages,
        )
        self.builds = BuildPlanner(machine, self.vault, self.resolved, self.needs, reuse=reuse)
        self.checks: list[Check] = list(self.resolved.notes)
        self.wheels: list[PlannedWheel] = []

    def _choose_python(self) -> None:
        machine = self.machine
        if machine.python_is_decided:
            return
        conditions = jax_conditions(machine, self.layout, self.jax_tree)
        if self.recipe.maxtext and "install" in self.stages:
            jax_version = expected_jax_version(self.recipe, self.layout)
            # This one comes first, since JAX's may ask the package index.
            conditions.insert(0, meets(maxtext_pythons(machine, self.resolved.maxtext, jax_version, self.progress)))
        choose_python(machine, conditions)

    def plan_wheels(self, at_hand: list[Wheel] | None) -> None:
        """Decide where each wheel comes from, and so which JAX version the run has."""
        if at_hand is None:
            self.builds.plan()
            self.checks += self.builds.checks
            self.wheels += self.builds.wheels
            if self.needs.builds_for_rocm:
                self.needs.rocm_parts = rocm_parts_for(self.machine.home, self.resolved)
            if self.needs.installs or not self.wheels:
                self._add_prebuilt_wheels()
        self.wheels.sort(key=lambda wheel: WHEEL_KINDS.index(wheel.kind))
        versions = {wheel.kind: wheel.version for wheel in self.wheels}
        versions |= {wheel.kind: str(wheel.name.version) for wheel in at_hand or ()}
        source_version = self.layout.version if self.layout and not self.recipe.plugin_package else ""
        self.needs.jax_version = versions.get("jax") or source_version
        self.needs.wheel_keys = [wheel.key for wheel in at_hand or self.wheels if wheel.kind in PLUGIN_KINDS]

    def _add_prebuilt_wheels(self) -> None:
        recipe, layout = self.recipe, self.layout
        is_rocm = not recipe.plugin_package
        source_version = layout.version if layout else ""
        self.wheels += plan_prebuilts(self.machine, self.resolved, self.builds.wheels, source_version, self.checks)
        minimum_jaxlib = layout.minimum_jaxlib if layout and "jax" in self.builds.kinds else ""
        self.checks += check_wheel_set(self.wheels, minimum_jaxlib, is_rocm=is_rocm)
        from_index = set(prebuilt_kinds(recipe)) - set(given_wheels(recipe))
        self.needs.names_rocm_wheels = is_rocm and not recipe.is_offline and set(PLUGIN_KINDS) <= from_index

    def finish(self) -> Plan:
        machine, recipe, builds = self.machine, self.recipe, self.builds
        changes = self._build_changes()
        self.checks += [*changes, *check_machine(machine, self.needs)]
        if machine.is_login_node:
            self.checks += check_submission(machine.home, recipe, self.until, self.targets)
        leading = _leading_wheel(self.wheels)
        source_layout = self.layout.name if self.layout else None
        plan = Plan(
            layout=leading.layout if leading else source_layout,
            sources=_sources(self.resolved, leading),
            targets=self.targets,
            wheels=self.wheels,
            checks=[],
            steps=[],
            recipe=recipe,
            until=self.until,
            env=machine.environment,
            resolved=self.resolved,
            slot=str(builds.slot),
            links=builds.links() if builds.builds else {},
            downloads=[bazel.download for bazel in self.needs.bazels.values() if bazel.download],
            builds=builds.builds,
            is_full_build=any(change.level == "warning" for change in changes),
            is_provisional=machine.is_provisional,
            memory_limits=self.memory_limits,
        )
        if machine.python_download:
            plan.downloads.append(machine.python_download)
        self._add_rocm(plan)
        self._add_workload(plan)
        if recipe.backend == "cpu":
            self.checks.append(ok("backend", "CPU backend: the results say nothing about a GPU."))
        self.checks += check_unused_offline_keys(recipe)
        plan.checks = overruled(self.checks, recipe.skip_check)
        plan.steps = [step for step in listed_steps(machine, plan) if step.stage in self.stages]
        return plan

    def _build_changes(self) -> list[Check]:
        if self.machine.is_provisional:
            return []
        slot = Slot(self.builds.slot)
        return [slot.changes(self.vault, build) for build in self.builds.builds if build.output_base]

    def _add_rocm(self, plan: Plan) -> None:
        machine, needs = self.machine, self.needs
        installs_plugin = needs.installs and self.recipe.backend == "rocm"
        if installs_plugin or needs.builds_for_rocm or needs.names_rocm_wheels or needs.compiles_offline:
            plan.rocm = machine.rocm
            plan.rocm_fingerprint = machine.rocm_fingerprint
        if self.recipe.rocm and machine.rocm_choice.is_pending:
            plan.rocm_to_set_up = str(machine.rocm_choice.folder)
        if needs.runs_on_gpu:
            plan.gpus = machine.gpus

    def _add_workload(self, plan: Plan) -> None:
        machine, recipe, resolved = self.machine, self.recipe, self.resolved
        jax_version = self.needs.jax_version
        if "smoke" in self.stages:
            plan.smoke = smoke_step(machine, self.jax_tree)
        if recipe.maxtext and self.needs.installs:
            plan.maxtext, command = plan_maxtext(machine, resolved.maxtext, jax_version, self.checks, self.progress)
            plan.command = command if "test" in self.stages else None
        elif recipe.command and "test" in self.stages:
            plan.command = plan_command(machine, self.checks)
        elif self.runs_tests and resolved.jax and self.jax_tree:
            plan.tests = plan_tests(machine, resolved.jax, self.jax_tree, jax_version)


def _leading_wheel(wheels: list[PlannedWheel]) -> PlannedWheel | None:
    from_source = {wheel.kind: wheel for wheel in wheels if wheel.sources}
    return next((from_source[kind] for kind in ("pjrt", "jaxlib", "plugin") if kind in from_source), None)


def _sources(resolved: Resolved, leading: PlannedWheel | None) -> dict[str, Source | None]:
    sources = {
        "jax": resolved.jax,
        "xla": leading.sources.get("xla") if leading else resolved.plugin_xla or resolved.xla,
    }
    return sources | ({"plugin_repo": resolved.plugin_repo} if resolved.plugin_repo else {})
