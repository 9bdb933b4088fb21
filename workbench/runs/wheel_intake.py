"""Taking a wheel into a run, once it has been built or downloaded."""

from pathlib import Path

from workbench.recipe.model import WHEEL_KINDS
from workbench.runs import wheel_checks
from workbench.runs.session import Session
from workbench.wheels.metadata import Wheel


def take_wheel(session: Session, wheel: Wheel) -> None:
    session.record.wheels.append(wheel)
    session.record.wheels.sort(key=lambda added: WHEEL_KINDS.index(added.kind))
    session.console.say(f"{wheel.kind}: {Path(wheel.file).name} ({wheel.origin})")
    wheel_checks.check_targets(session.plan, wheel, session.console)
    wheel_checks.check_platform_tag(session.plan, wheel, session.console)
