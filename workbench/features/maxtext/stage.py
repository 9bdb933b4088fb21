"""Running MaxText's training, which is a command that must print its steps."""

from workbench.base.errors import FailureKind, WorkbenchError
from workbench.features.command.stage import CommandRunner
from workbench.features.maxtext import transformer_engine
from workbench.features.maxtext.install import install_maxtext
from workbench.features.maxtext.model import MaxTextPlan


class MaxTextRunner(CommandRunner):
    def install(self) -> None:
        install_maxtext(self.context)
        super().install()

    def run(self) -> None:
        if trial := self.context.plan[MaxTextPlan].transformer_engine:
            transformer_engine.try_it(self.context, trial)
        super().run()
        result = self.context.record.command
        if result and not result.training:
            message = "MaxText ended without a training step."
            raise WorkbenchError(message, "Check the steps setting.", kind=FailureKind.TEST)
