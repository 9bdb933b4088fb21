"""The parts of a plan that say how XLA's own workspace is built, and which of its tests or tools run."""

import msgspec

from workbench.base.process import Step
from workbench.features.xla_tests.targets.macros import XlaTest


class Workspace(msgspec.Struct, frozen=True):
    # Bazel with its startup options. Every command gets the same `options`, so that none discards the analysis.
    bazel: Step
    options: list[str]
    # A digest of all that goes into the programs. It is empty if the build reads something that can change unseen.
    identity: str

    def call(self, command: str, options: list[str], targets: list[str]) -> Step:
        argv = [*self.bazel.argv, command, *self.options, *options, "--", *targets]
        return msgspec.structs.replace(self.bazel, argv=argv)


class WorkspacePlan(msgspec.Struct):
    workspace: Workspace


class Chosen(msgspec.Struct, frozen=True):
    test: XlaTest
    # The names or patterns of its cases that were asked for. None of them means all.
    cases: list[str] = []
    # For an affected test, how each changed file led to it.
    reasons: list[str] = []
    # Only a pattern led to it, so Bazel has the last word on whether it exists.
    is_from_pattern: bool = False


class XlaTestJob(msgspec.Struct, frozen=True):
    tests: list[Chosen]
    # Bazel's commands. `test` is None for a run that only builds, and both are None when no test was chosen.
    build: Step | None
    test: Step | None
    # What each test process gets: `env` on top of Bazel's, `argv` before its own, and its container.
    process: Step
    # -k as a condition of awk's.
    condition: str
    timeout: int
    retries: int
    # By pattern of test ids, the reason that those tests are known to fail.
    known_failures: dict[str, str]
    # Why there is no test, if there is none.
    why_none: str = ""


class XlaTestPlan(msgspec.Struct):
    bazel_tests: list[str] | None = None
    bazel_job: XlaTestJob | None = None


class ToolJob(msgspec.Struct, frozen=True):
    label: str
    # Where it is stored, with its runfiles.
    folder: str
    build: Step
    run: Step


class ToolPlan(msgspec.Struct):
    xla_tool: ToolJob | None = None
