"""The words that records, JSON and screens use for a state. Each is stored as its value."""

from enum import StrEnum


class Status(StrEnum):
    """The status of a run, of one of its stages, or of a study."""

    PENDING = "pending"
    QUEUED = "queued"
    RUNNING = "running"
    # A study that needs the user's verdict.
    WAITING = "waiting"
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    LOST = "lost"


class StageName(StrEnum):
    """A run's stages, in order. TEST is the stage of any workload, whether it has tests or not."""

    SOURCES = "sources"
    BUILD = "build"
    INSTALL = "install"
    SMOKE = "smoke"
    TEST = "test"


class Backend(StrEnum):
    """Where JAX runs. OFFLINE compiles for an AMD GPU and executes nothing on one."""

    ROCM = "rocm"
    CPU = "cpu"
    OFFLINE = "offline"


class WheelKind(StrEnum):
    """The four wheels that make up JAX on ROCm."""

    JAX = "jax"
    JAXLIB = "jaxlib"
    PLUGIN = "plugin"
    PJRT = "pjrt"


class Origin(StrEnum):
    """Where a run gets a wheel."""

    BUILT = "built"
    STORED = "stored"
    PREBUILT = "prebuilt"


class Outcome(StrEnum):
    """How one test ended."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    FLAKY = "flaky"
    ERROR = "error"
    KNOWN_FAILED = "known_failed"
    NOT_RUN = "not_run"


class Level(StrEnum):
    """How serious a check's finding is, worst first."""

    ERROR = "error"
    WARNING = "warning"
    OK = "ok"


# The two wheels that make up the ROCm plugin.
PLUGIN_KINDS = (WheelKind.PLUGIN, WheelKind.PJRT)


def stages_until(last: StageName) -> list[StageName]:
    """Return the stages from the first up to and including `last`."""
    stages = list(StageName)
    return stages[: stages.index(last) + 1]
