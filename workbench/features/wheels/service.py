"""What a workload can ask of the environment that holds the wheels."""

from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement

from workbench.adapters.envs.environment import Packages
from workbench.adapters.envs.install import Installer, is_met
from workbench.base.errors import NotReady
from workbench.engine.runs.context import RunContext
from workbench.features.wheels.options import WheelOptions


class _NothingInstaller(Installer):
    """For --installed. What a workload lacks is named, and never added."""

    def install_missing(self, needs: list[Requirement], *, essential: bool, options: Sequence[str] = ()) -> None:
        packages = self.environment.packages()
        unmet = [need for need in needs if not is_met(need, packages)]
        if any(need.name == "pytest" for need in unmet) and "pytest" not in packages:
            raise self._refusal("pytest")
        if unmet:
            self.console.say(
                f"warning: --installed does not add these, which may be needed: {', '.join(map(str, unmet))}"
            )

    def resolve_again(
        self, names: Sequence[str], needs: list[Requirement], before: Packages, options: Sequence[str]
    ) -> None:
        return

    def add_wheel(self, file: str) -> None:
        raise self._refusal(Path(file).name)

    def _refusal(self, what: str) -> NotReady:
        message = f"{self.spec.python} lacks {what}, and --installed installs nothing."
        return NotReady(message, "Install it yourself, and run again.")


def installer_for(context: RunContext) -> Installer:
    """Return the installer of the run's environment. What it adds never replaces the wheels."""
    recipe = context.plan.recipe
    kind = _NothingInstaller if recipe.installed else Installer
    return kind(context.environment, context.console, recipe[WheelOptions].find_links)
