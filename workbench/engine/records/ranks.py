"""The ranks of a command that runs as several processes, as its record has them."""

from collections.abc import Sequence
from enum import StrEnum

import msgspec

from workbench.base.process import describe_exit


class RankState(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    # We ended it, because the run was ending.
    STOPPED = "stopped"
    LOST = "lost"


class Rank(msgspec.Struct):
    rank: int
    node: str = ""
    state: RankState = RankState.STARTING
    devices: int = 0
    # The last training step that it printed.
    step: int | None = None
    # Negative for a signal, and None unless it ended by itself.
    exit_code: int | None = None
    # The exception that ended it, or why it is lost or could not start.
    reason: str = ""
    # The line of Python that it stood at when the run had stalled.
    stalled_at: str = ""

    @property
    def is_live(self) -> bool:
        return self.state in (RankState.STARTING, RankState.RUNNING)

    @property
    def title(self) -> str:
        return f"Rank {self.rank} on {self.node}" if self.node else f"Rank {self.rank}"

    def ending(self) -> str:
        """Return words such as "signal SIGKILL" or "exit code 1, ValueError: bad batch"."""
        code = "" if self.exit_code is None else describe_exit(self.exit_code)
        return ", ".join(filter(None, [code, self.reason]))


def name_ranks(numbers: Sequence[int]) -> str:
    """Return words such as "rank 3" or "ranks 0-2, 5"."""
    spans: list[list[int]] = []
    for number in sorted(numbers):
        if spans and spans[-1][-1] == number - 1:
            spans[-1].append(number)
        else:
            spans.append([number])
    listed = ", ".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)
    return f"rank {listed}" if len(numbers) == 1 else f"ranks {listed}"
