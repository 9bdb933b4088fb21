"""What was found on this machine, and how the trials of a self-test ended."""

from typing import NamedTuple

from workbench.adapters.host.detect import Detection
from workbench.adapters.host.rocm import Rocm
from workbench.adapters.host.tools import Download
from workbench.base.checks import Check
from workbench.base.vocabulary import Outcome


class Hardware(NamedTuple):
    detection: Detection
    rocm: Rocm | None = None
    # Those that are installed beside the one in use.
    other_rocms: tuple[Rocm, ...] = ()
    # False for rocminfo's saved output, which says nothing about this machine's ROCm.
    is_this_machine: bool = True


class Examination(NamedTuple):
    checks: list[Check]
    # The missing programs that can be fetched without root.
    downloads: list[Download]


class SelfTestResult(NamedTuple):
    """How one trial ended. A trial that was left out is skipped, and has no time."""

    title: str
    outcome: Outcome
    note: str = ""
    seconds: float | None = None

    def describe(self) -> str:
        return self.note or self.outcome
