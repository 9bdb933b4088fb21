"""What the test runner is asked to do."""

import msgspec

from workbench.adapters.testing.lanes import Lane
from workbench.adapters.testing.selection import Selection
from workbench.base.process import Step


class TestJob(msgspec.Struct, frozen=True):
    """All that the test stage needs. `step` is the pytest command, still without its files."""

    # Without this, pytest takes the class for a test case wherever a test imports it.
    __test__ = False

    selection: Selection
    step: Step
    backend: str
    lanes: list[Lane]
    # The seconds that one test may take.
    timeout: int
    retries: int
    requirements: list[str] = []
    # By pattern of test ids, the reason that those tests are known to fail.
    known_failures: dict[str, str] = {}
    # With several GPUs, `multi_gpu_files` and the tests that are marked so run last, in this lane.
    multi_gpu_lane: Lane | None = None
    multi_gpu_files: list[str] = []
    # The command for pytest without the workbench, with which a user repeats a test.
    plain_pytest: list[str] = []
    # Whether what a passing test prints goes into the run's log too, as it must when XLA's logs were asked for.
    shows_all_output: bool = False

    def step_in(self, lane: Lane, argv: list[str]) -> Step:
        """Return the step that runs `argv` with the job's variables, on the GPUs of `lane`."""
        return msgspec.structs.replace(self.step, argv=argv, env=self.step.env | lane.variables)
