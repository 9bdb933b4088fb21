"""XLA's build folder while a run has it."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from workbench.adapters.bazel.failure import build_failure
from workbench.base.errors import WorkbenchError
from workbench.base.process import Step
from workbench.base.settings import Home
from workbench.base.storage import Stored, digest, load, remove_tree, save
from workbench.engine.records.plan import Plan
from workbench.engine.runs.context import RunContext
from workbench.engine.runs.parts import ProviderStages
from workbench.engine.runs.replanning import replan_on_node
from workbench.features.wheels.build_stage import changed_inputs, prepare_slot, run_build
from workbench.features.wheels.model import WheelsPlan
from workbench.features.wheels.stages import WheelsStages
from workbench.features.xla_tests.model import WorkspacePlan
from workbench.features.xla_tests.workspace.events import Events
from workbench.features.xla_tests.workspace.planning import WRAPPER


class WorkspaceStages(ProviderStages):
    """The workload says what to build, and so opens the workspace itself."""

    def fetch(self) -> None:
        return

    def build(self) -> None:
        return

    def install(self) -> None:
        return

    def smoke(self, warm_up: Callable[[], None]) -> None:
        return

    @staticmethod
    def clean_up_lost_run(home: Home, plan: Plan) -> None:
        WheelsStages.clean_up_lost_run(home, plan)


class _Contents(Stored, kw_only=True):
    identity: str


class Starts:
    """The folder in which each test notes how Bazel started it. It holds only tests of one build."""

    def __init__(self, plan: Plan) -> None:
        self.wrapper = Path(plan[WheelsPlan].slot, WRAPPER)
        self.folder = self.wrapper.with_name("started")
        build, identity = plan[WheelsPlan].builds[0], plan[WorkspacePlan].workspace.identity
        self._is_certain = bool(identity)
        self._identity = identity or digest(build.checkouts, build.settings)

    @property
    def are_current(self) -> bool:
        return self._is_certain and self.may_be_current

    @property
    def may_be_current(self) -> bool:
        """Whether they are of the same tree and options, whatever else the build has read."""
        contents = load(self.folder / "contents.json", _Contents)
        return contents is not None and contents.identity == self._identity

    def forget_others(self) -> None:
        """Call this before the build folder changes."""
        if not self.may_be_current:
            self.forget()
            save(self.folder / "contents.json", _Contents(identity=self._identity))

    def forget(self) -> None:
        remove_tree(self.folder)


class OpenWorkspace:
    """Waits for the build folder. Nothing in it changes until Bazel is first called."""

    def __init__(self, context: RunContext) -> None:
        if context.plan.is_provisional:
            # This is a scheduler's second job, which has no stage that fetches.
            replan_on_node(context)
        self._context = context
        self._is_checked_out = False
        self._log_start = 0
        slot = Path(context.plan[WheelsPlan].slot)
        context.lease(slot / "lease", "XLA's build folder")
        # The file lists Bazel's variables, which may hold secrets, so it never lies among the run's own.
        self.events = Events(slot / "events.json")

    def check_out(self) -> None:
        if not self._is_checked_out:
            Starts(self._context.plan).forget_others()
            prepare_slot(self._context)
            # The run may have been planned again meanwhile.
            Starts(self._context.plan).forget_others()
            self._is_checked_out = True

    def run_bazel(self, step: Step) -> int:
        """Run one of the plan's commands, with its build events going to `events`. Return its exit code."""
        context = self._context
        self._log_start = context.console.written
        dashes = step.argv.index("--")
        argv = [*step.argv[:dashes], *self.events.options, *step.argv[dashes:]]
        step = msgspec.structs.replace(step, argv=argv).in_run(context.folder.path)
        build = msgspec.structs.replace(context.plan[WheelsPlan].builds[0], step=step)
        with self.events.recording():
            code = run_build(context, build) or 0
        if changed := changed_inputs(context.plan, build):
            Starts(context.plan).forget()
            raise WorkbenchError(f"{changed[0]} changed while Bazel ran.", "Run it again.")
        return code

    def failure(self, code: int) -> WorkbenchError:
        """Return the error for the last command, which ended with `code`."""
        context = self._context
        return build_failure(context.plan[WheelsPlan].builds[0], code, context.folder.log, self._log_start)

    def build(self, step: Step) -> None:
        if code := self.run_bazel(step):
            raise self.failure(code)
