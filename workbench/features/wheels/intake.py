"""Taking a wheel into a run, once it has been built or downloaded."""

from pathlib import Path

from workbench.adapters.wheels.metadata import Wheel
from workbench.base.vocabulary import WheelKind
from workbench.engine.runs.context import RunContext
from workbench.features.wheels import wheel_checks


def take_wheel(context: RunContext, wheel: Wheel) -> None:
    context.record.wheels.append(wheel)
    context.record.wheels.sort(key=lambda added: list(WheelKind).index(added.kind))
    context.console.say(f"{wheel.kind}: {Path(wheel.file).name} ({wheel.origin})")
    wheel_checks.check_targets(context.plan, wheel, context.console)
    wheel_checks.check_platform_tag(context.plan, wheel, context.console)
