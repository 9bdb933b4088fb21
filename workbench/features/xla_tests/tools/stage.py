"""The stages that build one of XLA's tools, and run it."""

import os
from pathlib import Path

from workbench.base.errors import BadInput
from workbench.engine.records.record import CommandResult
from workbench.engine.runs.gpus import take_gpus
from workbench.engine.runs.parts import WorkloadRunner
from workbench.engine.runs.replanning import replan_on_node
from workbench.features.command.options import CommandOptions
from workbench.features.command.stage import check_ending
from workbench.features.wheels.model import WheelsPlan
from workbench.features.xla_tests.model import ToolJob, ToolPlan
from workbench.features.xla_tests.options import XlaToolOptions
from workbench.features.xla_tests.tools.store import store_tool
from workbench.features.xla_tests.workspace.stages import OpenWorkspace


class ToolRunner(WorkloadRunner):
    @property
    def _job(self) -> ToolJob:
        job = self.context.plan[ToolPlan].xla_tool
        assert job is not None
        return job

    def install(self) -> None:
        return

    def build(self) -> None:
        context = self.context
        if not os.path.exists(self._job.folder):
            workspace = OpenWorkspace(context)
            # The run that this one queued behind may have built just this.
            if not os.path.exists(self._job.folder):
                self._build_and_store(workspace)
            context.release()
        context.console.say(f"{self._job.label} is stored in {self._job.folder}")

    def _build_and_store(self, workspace: OpenWorkspace) -> None:
        workspace.check_out()
        job = self._job
        workspace.build(job.build)
        programs = [file for file in workspace.events.outputs() if Path(f"{file}.runfiles").is_dir()]
        if not programs:
            raise BadInput(f"{job.label} was built, and is no program.", "Name a binary, such as hlo-opt.")
        store_tool(programs[0], Path(job.folder), Path(self.context.plan[WheelsPlan].slot))

    def run(self) -> None:
        context = self.context
        if context.plan.is_provisional:
            # This is a scheduler's second job, and its node may differ from the one that built.
            replan_on_node(context)
            self.build()
        take_gpus(context)
        recipe = context.plan.recipe
        result = CommandResult([recipe[XlaToolOptions].xla_tool, *recipe[XlaToolOptions].tool_arg])
        context.record.command = result
        context.save()
        step = self._job.run.in_run(context.folder.path)
        result.exit_code = context.console.run(step, recipe[CommandOptions].command_timeout)
        result.timed_out = result.exit_code is None
        check_ending(context.plan, result)
