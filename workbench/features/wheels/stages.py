"""The stages that fetch, build, install and try a run's wheels."""

import os
from collections.abc import Callable

from workbench.adapters.bazel.slot import Slot
from workbench.adapters.envs.environment import Environment
from workbench.adapters.host.containers import remove_containers
from workbench.adapters.store.prebuilt import obtain
from workbench.adapters.store.wheels import Store
from workbench.base.settings import Home
from workbench.base.storage import try_lock
from workbench.base.vocabulary import Origin, StageName, stages_until
from workbench.engine.records.plan import Plan
from workbench.engine.records.record import EnvName
from workbench.engine.runs.parts import ProviderStages
from workbench.engine.runs.replanning import replan_on_node
from workbench.engine.runs.switch import remember_recipe
from workbench.features.wheels import wheel_checks
from workbench.features.wheels.build_stage import build_wheels, prepare_slot
from workbench.features.wheels.intake import patched_copy, take_wheel
from workbench.features.wheels.model import WheelsPlan
from workbench.features.wheels.service import installer_for
from workbench.features.wheels.smoke_stage import run_smoke_test


class WheelsStages(ProviderStages):
    def fetch(self) -> None:
        context, plan = self.context, self.context.plan
        if StageName.INSTALL in stages_until(plan.until):
            self._fetch_prebuilt_wheels()
        wheel_checks.check_set(plan, context.record.wheels)
        wheel_checks.check_against_rocm(plan, context.record.wheels)
        if plan[WheelsPlan].builds:
            prepare_slot(context)

    def _fetch_prebuilt_wheels(self) -> None:
        context = self.context
        store = Store(context.home)
        for planned in context.plan[WheelsPlan].wheels:
            if planned.prebuilt:
                entry = obtain(store, planned.prebuilt, context.console)
                entry = patched_copy(store, entry, planned)
                take_wheel(context, store.use(entry, Origin.PREBUILT))

    def build(self) -> None:
        build_wheels(self.context)

    def install(self) -> None:
        context, wheels = self.context, self.context.record.wheels
        kept = context.plan[WheelsPlan].kept
        if context.plan.is_provisional:
            replan_on_node(context)
            for wheel in wheels:
                wheel_checks.check_targets(context.plan, wheel, context.console)
        plan, environment = context.plan, context.environment
        wheel_checks.check_set(plan, wheels)
        wheel_checks.check_against_rocm(plan, wheels)
        context.lease(environment.lock, f"the environment '{plan.env.name}'")
        _remove_leftover_containers(plan)
        if not plan.recipe.installed:
            self._install_wheels([wheel.package for wheel in kept])
        context.record.env = EnvName(plan.env.name, plan.env.python)

    def _install_wheels(self, kept: list[str]) -> None:
        context, environment, wheels = self.context, self.context.environment, self.context.record.wheels
        if [wheel.sha256 for wheel in wheels] != [wheel.sha256 for wheel in environment.state.wheels]:
            context.lease(environment.visitors, f"a command to leave the environment '{environment.spec.name}'")
        installer_for(context).install(wheels, context.record.id, kept)
        remember_recipe(environment, context.plan.recipe)
        context.release(environment.visitors)

    def smoke(self, warm_up: Callable[[], None]) -> None:
        run_smoke_test(self.context, warm_up)

    @staticmethod
    def clean_up_lost_run(home: Home, plan: Plan) -> None:
        slot = Slot(plan[WheelsPlan].slot)
        if (lease := try_lock(slot.lock)) is not None:
            slot.stop_abandoned_build()
            os.close(lease)
        if plan.env.container and (lease := try_lock(Environment(home, plan.env).lock)) is not None:
            _remove_leftover_containers(plan)
            os.close(lease)


def _remove_leftover_containers(plan: Plan) -> None:
    smoke = plan[WheelsPlan].smoke
    if smoke and smoke.container:
        remove_containers(smoke.container)
