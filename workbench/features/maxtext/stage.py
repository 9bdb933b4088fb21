"""Running MaxText's training, which is a command that must print its steps."""

from workbench.base.errors import FailureKind, WorkbenchError
from workbench.features.command.stage import CommandRunner
from workbench.features.maxtext.install import install_maxtext
from workbench.features.maxtext.model import MaxTextPlan
from workbench.features.wheels.service import installer_for


class MaxTextRunner(CommandRunner):
    def install(self) -> None:
        if maxtext := self.context.plan[MaxTextPlan].maxtext:
            install_maxtext(self.context, installer_for(self.context), maxtext)
        super().install()

    def run(self) -> None:
        super().run()
        result = self.context.record.command
        if result and not result.training:
            message = "MaxText ended without a training step."
            raise WorkbenchError(message, "Check the steps setting.", kind=FailureKind.TEST)
