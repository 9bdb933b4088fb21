"""Installing MaxText and its requirements beside the wheels under test."""

from workbench.envs.install import Installer
from workbench.envs.verify import find_damage
from workbench.errors import WorkbenchError
from workbench.runs.plan import MaxTextPlan
from workbench.runs.session import Session
from workbench.wheels.metadata import applicable, parse_name


def install_maxtext(session: Session, installer: Installer, maxtext: MaxTextPlan) -> None:
    environment = installer.environment
    needs = applicable(maxtext.requirements, environment.spec.base.version)
    # Its lists are a lock file written as floors, and its own setup takes the lowest too.
    installer.satisfy(needs, essential=False, options=["--resolution=lowest-direct"])
    if source := session.plan.resolved.maxtext:
        session.vault.check_out(source, environment.maxtext)
    else:
        found = environment.packages().get("maxtext")
        if found is None or found.version != str(parse_name(maxtext.wheel).version):
            installer.add_wheel(maxtext.wheel)
    if damage := find_damage(environment, quickly=True):
        raise WorkbenchError(f"Installing {maxtext.title} changed {damage[0]}.", "workbench verify --restore")
