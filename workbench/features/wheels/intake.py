"""Taking a wheel into a run, once it has been built or downloaded."""

from pathlib import Path

from workbench.adapters.wheels.metadata import Wheel
from workbench.engine.recipe.model import WHEEL_KINDS
from workbench.engine.runs.context import Session
from workbench.features.wheels import wheel_checks


def take_wheel(session: Session, wheel: Wheel) -> None:
    session.record.wheels.append(wheel)
    session.record.wheels.sort(key=lambda added: WHEEL_KINDS.index(added.kind))
    session.console.say(f"{wheel.kind}: {Path(wheel.file).name} ({wheel.origin})")
    wheel_checks.check_targets(session.plan, wheel, session.console)
    wheel_checks.check_platform_tag(session.plan, wheel, session.console)
